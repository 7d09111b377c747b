package proxy

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/rayspec"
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
		Status: http.StatusForbidden, Title: "This request must start from this site",
		Message: "Other pages cannot use your session, and a request that changes something cannot come from a link or the address bar.",
		Button:  Button{Text: "Go to the first page", URL: "/"},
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
	tooLargeForAppPage = Page{Status: http.StatusRequestEntityTooLarge, Title: "The request is too large", Message: "The limit is 1 GiB."}
	appBusyPage        = Page{
		Status: http.StatusServiceUnavailable, RetryAfter: 1, Title: "This application is busy",
		Message: "Its namespace has too many requests open. An admin can raise the limit by giving the proxy more memory, in the policy's dashboard.resources.",
	}
	needsSharedPage = Page{
		Status: http.StatusNotFound, Title: "Published ports need the Shared proxy", Message: "Ask an admin to set the policy's dashboard.proxy to Shared.",
	}
	notFoundPage     = Page{Status: http.StatusNotFound, Title: "Not found", Message: "The proxy has no such page here.", Button: Button{Text: "Go to the first page", URL: "/"}}
	notWebSocketPage = Page{
		Status: http.StatusBadRequest, Title: "This address takes a WebSocket", Message: "It carries ray:// for kubectl rayguard connect and for the sidecar.",
	}
	ownTLSPage = Page{
		Status: http.StatusNotImplemented, Title: "The proxy cannot carry ray:// to this cluster",
		Message: "The cluster has TLS settings of its own or from OpenShift AI, and the proxy has no certificate that its head accepts. Remove those settings to get rayguard's, or submit a job instead.",
	}
)

func forbiddenPage(c *call) Page {
	what, target := "look at", c.backend.Target
	if c.backend.App != nil {
		what = "use the published ports of"
	} else if c.verb == verbWrite {
		what = "run or change anything on"
	}
	// An owner's name outlasts the generated names of its clusters.
	resource, name, _ := strings.Cut(c.backend.Right.Objects[len(c.backend.Right.Objects)-1], "/")
	page := Page{
		Status: http.StatusForbidden, Title: "You do not have access",
		Message: fmt.Sprintf("You are %s, and may not %s the %s. Ask an admin of the namespace %s for a Role with this rule:", c.user.Username, what, describe(target), target.Namespace),
		Detail:  fmt.Sprintf("- apiGroups: [ray.io]\n  resources: [%s/%s]\n  resourceNames: [%s]\n  verbs: [%s]", resource, c.backend.Right.Subresource, name, c.verb),
	}
	if !slices.Contains(c.backend.Right.Objects, target.Object()) { // The caller may not know which cluster a RayJob selects.
		page.Detail = fmt.Sprintf("- apiGroups: [ray.io]\n  resources: [%s/%s]\n  verbs: [%s]", names.RayClusters, c.backend.Right.Subresource, c.verb)
	}
	if c.session != nil {
		page.Button = signOutButton
		page.Message = strings.TrimSpace(c.session.GroupsProblem.Explain() + " " + page.Message)
	}
	return page
}

func describe(target names.Target) string {
	if target.Resource == names.RayClusters {
		return "Ray cluster " + target.Name
	}
	return target.Kind() + " " + target.Name
}

// pluginCommand is safe to paste, since the API server allows only plain names.
func pluginCommand(verb string, target names.Target) string {
	return fmt.Sprintf("kubectl rayguard %s %s -n %s", verb, target.Argument(), target.Namespace)
}

// downPage says why nothing answers.
func downPage(backend Backend) Page {
	page := Page{
		Status: http.StatusServiceUnavailable, RetryAfter: retrySeconds, Title: "This Ray cluster is starting",
		Message: fmt.Sprintf("The head of %s is not answering yet. If that lasts, find out why:", backend.Target.Argument()),
		Detail:  pluginCommand("status", backend.Target),
	}
	switch {
	case backend.JobEnd != nil:
		backend.Address = ""
		return endedPage(backend)
	case backend.Suspended:
		page.Title, page.Detail = "This Ray cluster is suspended", ""
		page.Message = fmt.Sprintf("%s has no pods until its owner or its queue resumes it.", backend.Target.Argument())
	case backend.App != nil:
		page.Title = "This application is not answering"
		page.Message = fmt.Sprintf("No pod of the %s answers on its port %s. It may be starting. If that lasts, check that it listens on 0.0.0.0, and see:", describe(backend.Target), backend.App.Name)
	}
	return page
}

func endedPage(backend Backend) Page {
	target := backend.Target
	page := Page{Status: http.StatusGone, Title: "This job has ended", Message: fmt.Sprintf("The %s ended with the result %s. ", describe(target), backend.JobEnd.Outcome)}
	if backend.Address != "" { // Ray ignores the query.
		page.Status, page.Button = http.StatusOK, Button{Text: "Open the dashboard", URL: "/?dashboard"}
		page.Message += "Its cluster is still running, and the dashboard has its logs. "
	}
	if backend.JobEnd.HasSubmitter {
		page.Message += "Its output is in the log of the pod that submitted it, for as long as that pod is kept:"
		page.Detail = fmt.Sprintf("kubectl logs job/%s -n %s", target.Name, target.Namespace)
	} else {
		page.Message += "No pod outside its cluster keeps its logs. Once that is gone, they are only in a log store that your platform may have. Its last message is in:"
		page.Detail = fmt.Sprintf("kubectl describe %s -n %s", target.Argument(), target.Namespace)
	}
	return page
}

func unpublishedPage(backend Backend) Page {
	return Page{
		Status: http.StatusNotFound, Title: "This port is not published", Detail: pluginCommand("status", backend.Target),
		Message: fmt.Sprintf("The %s publishes: %s. A port must be declared on a container, and named in the annotation %s. To see what is wrong:",
			describe(backend.Target), cmp.Or(strings.Join(backend.App.Published, ", "), "nothing"), rayspec.AnnotationPublish),
	}
}

func staleHeadPage(backend Backend) Page {
	return Page{
		Status: http.StatusBadGateway, Title: "This Ray cluster needs a restart", Detail: pluginCommand("status", backend.Target),
		Message: "Its head's certificate has expired, or is from a CA that was replaced. Find out how to restart it:",
	}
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
