package proxy

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/rayguard/rayguard/internal/proxyconfig"
)

const (
	retrySeconds = 5
	// How long a refused caller may go on sending its body.
	refusedBodyTimeout = 10 * time.Second
)

var (
	tokenPage = Page{
		Status: http.StatusUnauthorized, Title: "Sign in to reach this Ray cluster",
		Message: "Send a valid Kubernetes token in the header Authorization: Bearer, or let the kubectl plugin do it:",
	}
	throttledPage = Page{
		Status: http.StatusTooManyRequests, RetryAfter: 1, Title: "Too many attempts to sign in",
		Message: "The proxy is limiting how many new tokens and sign-ins it checks from your address. Try again in a moment.",
	}
	uncheckedPage = Page{
		Status: http.StatusServiceUnavailable, RetryAfter: retrySeconds, Title: "Your access cannot be checked",
		Message: "The Kubernetes API server is not answering the proxy. Nobody new gets in until it does.",
	}
	crossOriginPage = Page{
		Status: http.StatusForbidden, Title: "This request must start from the dashboard",
		Message: "Other pages cannot use your session, and a request that changes something cannot come from a link or the address bar.",
		Button:  Button{Text: "Open the dashboard", URL: "/"},
	}
	unknownHostPage = Page{
		Status: http.StatusMisdirectedRequest, Title: "No Ray cluster has this address",
		Message: "Look up the current one:", Detail: "kubectl get rayaccess",
	}
	busyPage = Page{
		Status: http.StatusServiceUnavailable, RetryAfter: retrySeconds, Title: "This Ray cluster is busy",
		Message: fmt.Sprintf("It has too many requests open. The limit is %d for one cluster, or less when the proxy is short of memory.", maxOpenPerCluster),
	}
	tooManyHeadersPage = Page{
		Status: http.StatusRequestHeaderFieldsTooLarge, Title: "The request has too many headers", Message: fmt.Sprintf("The limit is %d.", maxHeaderFields),
	}
	serviceWorkerPage = Page{
		Status: http.StatusForbidden, Title: "Service workers are not allowed", Message: "One could watch your sign-in, so the proxy serves none.",
	}
	tooLargePage = Page{
		Status: http.StatusRequestEntityTooLarge, Title: "The upload is too large",
		Message: "The limit is 1 GiB. Leave data out of the working directory with runtime_env's excludes.",
	}
	tooLargeSubmissionPage = Page{
		Status: http.StatusRequestEntityTooLarge, Title: "The job's description is too large",
		Message: "The limit is 2 MiB. Put scripts and data into the working directory, not into the entrypoint, runtime_env or metadata.",
	}
	notWebSocketPage = Page{
		Status: http.StatusBadRequest, Title: "This address takes a WebSocket", Message: "It carries ray:// for kubectl rayguard connect and for the sidecar.",
	}
	ownTLSPage = Page{
		Status: http.StatusNotImplemented, Title: "The proxy cannot carry ray:// to this cluster",
		Message: "The cluster has TLS settings of its own or from OpenShift AI, and the proxy has no certificate that its head accepts. Remove those settings to get rayguard's, or submit a job instead.",
	}
)

func forbiddenPage(c *call) Page {
	what := "look at"
	if c.verb == verbWrite {
		what = "run or change anything on"
	}
	// An owner's name outlasts the generated names of its clusters.
	resource, name, _ := strings.Cut(c.backend.Right.Objects[len(c.backend.Right.Objects)-1], "/")
	page := Page{
		Status: http.StatusForbidden, Title: "You do not have access",
		Message: fmt.Sprintf("You are %s, and may not %s the Ray cluster %s. Ask an admin of the namespace %s for a Role with this rule:",
			c.user.Username, what, c.backend.Name, c.backend.Namespace),
		Detail: fmt.Sprintf("- apiGroups: [ray.io]\n  resources: [%s/dashboard]\n  resourceNames: [%s]\n  verbs: [%s]", resource, name, c.verb),
	}
	if c.session != nil {
		page.Button = signOutButton
		page.Message = strings.TrimSpace(c.session.GroupsProblem.Explain() + " " + page.Message)
	}
	return page
}

func headDownPage(backend Backend) Page {
	page := Page{
		Status: http.StatusServiceUnavailable, RetryAfter: retrySeconds, Title: "This Ray cluster is starting",
		Message: fmt.Sprintf("The head of %s is not answering yet. If that lasts, find out why:", backend.Name),
		Detail:  fmt.Sprintf("kubectl rayguard status %s -n %s", backend.Name, backend.Namespace),
	}
	if backend.Suspended {
		page.Title = "This Ray cluster is suspended"
		page.Message = fmt.Sprintf("%s has no pods until its owner or its queue resumes it.", backend.Name)
		page.Detail = ""
	}
	return page
}

func staleHeadPage(backend Backend) Page {
	page := headDownPage(backend)
	page.Status, page.RetryAfter = http.StatusBadGateway, 0
	page.Title, page.Message = "This Ray cluster needs a restart", "Its head's certificate has expired, or is from a CA that was replaced. Find out how to restart it:"
	return page
}

func (h *Handler) refuse(c *call, outcome result, page Page) {
	if c.r.ContentLength != 0 {
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(refusedBodyTimeout))
	}
	page.DropFragment = strings.HasPrefix(c.r.URL.Path, proxyconfig.CallbackPath)
	c.w.Header().Set(proxyconfig.HeaderResult, string(outcome))
	h.record(c, outcome, page.Status)
	page.Write(c.w, c.r)
}
