package page

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

// RetrySeconds is how long a caller should wait for something that ends by itself.
const RetrySeconds = 5

// The refusals that are the same for every caller.
var (
	NeedsToken = Page{
		Status:  http.StatusUnauthorized,
		Title:   "Sign in to reach this Ray cluster",
		Message: "Send a valid Kubernetes token or a key in the header Authorization: Bearer, or let the kubectl plugin do it:",
	}
	Throttled = Page{
		Status:     http.StatusTooManyRequests,
		RetryAfter: 1,
		Title:      "Too many attempts",
		Message:    "The proxy is limiting how many new tokens, wrong keys, sign-ins and refused requests it checks for you. Try again in a moment.",
	}
	Unchecked = Page{
		Status:     http.StatusServiceUnavailable,
		RetryAfter: RetrySeconds,
		Title:      "Your access cannot be checked",
		Message:    "The Kubernetes API server is not answering the proxy. Nobody new gets in until it does.",
	}
	CrossOrigin = Page{
		Status:  http.StatusForbidden,
		Title:   "This request must start from this site",
		Message: "Other pages cannot use your session, and a request that changes something cannot come from a link or the address bar.",
		Button:  Button{Text: "Go to the first page", URL: "/"},
	}
	UnknownHost = Page{
		Status:  http.StatusMisdirectedRequest,
		Title:   "No Ray cluster has this address",
		Message: "Its cluster may have been deleted. Look up the current addresses:",
		Detail:  "kubectl get rayaccess",
	}
	Busy = Page{
		Status:     http.StatusServiceUnavailable,
		RetryAfter: 1,
		Title:      "The proxy is busy",
		Message: "You, or this namespace, have too many requests open. " +
			"Close some, or ask an admin to give the proxy more memory in the policy's dashboard.resources.",
	}
	PastShare = Page{
		Status:     http.StatusServiceUnavailable,
		RetryAfter: RetrySeconds,
		Title:      "This namespace has too many Ray pods for the proxy",
		Message: "The proxy follows only some of them, and this cluster's may be among the others. " +
			"Delete Ray pods that have ended, or ask an admin to give the proxy more memory in the policy's dashboard.resources.",
	}
	Unrecorded = Page{
		Status:     http.StatusServiceUnavailable,
		RetryAfter: RetrySeconds,
		Title:      "This run cannot be recorded",
		Message: "It was not sent to Ray, because the Kubernetes API server did not store its RayRun. " +
			"Try again in a moment. If this lasts, the proxy's log tells an admin why.",
	}
	TooManyRuns = Page{
		Status:     http.StatusTooManyRequests,
		RetryAfter: 1,
		Title:      "This namespace starts too many jobs",
		Message:    "This one was not sent to Ray. A namespace may start 2,000 at once, and then 20 a second.",
	}
	NoLog = Page{
		Status:  http.StatusNotFound,
		Title:   "There is no such log",
		Message: "The run does not exist, you may not read its cluster's dashboard, or its log is not in the archive.",
		Button:  Button{Text: "See the history", URL: history.PagePath},
	}
	ArchiveDown = Page{
		Status:     http.StatusServiceUnavailable,
		RetryAfter: RetrySeconds,
		Title:      "The archive does not give this log",
		Message:    "The bucket does not answer, or the file has been removed. The proxy's log tells an admin which.",
	}
	Unaudited = Page{
		Status:     http.StatusServiceUnavailable,
		RetryAfter: RetrySeconds,
		Title:      "The audit log cannot be written",
		Message:    "Your request was not sent to Ray. Try again in a moment. If this lasts, ask an admin to check the logging on the proxy's node.",
	}
	TooManyVisits = Page{
		Status:     http.StatusTooManyRequests,
		RetryAfter: 1,
		Title:      "Too many visits",
		Message:    "You are loading this page faster than the proxy allows.",
	}
	NoPath         = Page{Status: http.StatusBadRequest, Title: "Bad request", Message: "The request has no path."}
	IncompleteLink = Page{
		Status:  http.StatusNotFound,
		Title:   "This link is not complete",
		Button:  homeButton,
		Message: "Write it as below, where KIND is raycluster, rayjob or rayservice.",
		Detail:  "/go/NAMESPACE/KIND/NAME",
	}
	HiddenLog = Page{
		Status: http.StatusForbidden,
		Title:  "This log is hidden from viewers",
		Message: "Ray writes each job's runtime_env, with its secrets, into its own logs. " +
			"You can read the logs of jobs, tasks, actors and Serve's replicas. The others need the right to run code.",
	}
	AnswerHeadersTooLarge = Page{
		Status: http.StatusBadGateway,
		Title:  "The answer's headers are too large",
		Message: fmt.Sprintf("The application answered, but with more than %d KiB of headers, which the proxy does not pass on. "+
			"Its owner should move that data into the body, or set fewer cookies.", limits.ResponseHeaderBytes>>10),
	}
	NotHTTP = Page{
		Status:  http.StatusBadGateway,
		Title:   "The answer is not valid HTTP",
		Message: "The application answered, but not in plain HTTP/1.1. Its owner should check that this port uses neither TLS nor gRPC.",
	}
	TooManyHeaders = Page{
		Status:  http.StatusRequestHeaderFieldsTooLarge,
		Title:   "The request has too many headers",
		Message: fmt.Sprintf("The limit is %d.", limits.HeaderFields),
	}
	ServiceWorker = Page{
		Status:  http.StatusForbidden,
		Title:   "Service workers are not allowed",
		Message: "One could watch your sign-in, so the proxy serves none.",
	}
	TooLarge = Page{
		Status:  http.StatusRequestEntityTooLarge,
		Title:   "The upload is too large",
		Message: "The limit is 1 GiB. Leave data out of the working directory with runtime_env's excludes.",
	}
	TooLargeSubmission = Page{
		Status:  http.StatusRequestEntityTooLarge,
		Title:   "The job's description is too large",
		Message: "The limit is 2 MiB. Put scripts and data into the working directory, not into the entrypoint, runtime_env or metadata.",
	}
	TooLargeForApp = Page{Status: http.StatusRequestEntityTooLarge, Title: "The request is too large", Message: "The limit is 1 GiB."}
	NeedsShared    = Page{
		Status:  http.StatusNotFound,
		Title:   "Published ports need the Shared proxy",
		Message: "Ask an admin to set the policy's dashboard.proxy to Shared.",
	}
	NotFound = Page{
		Status:  http.StatusNotFound,
		Title:   "Not found",
		Message: "The proxy has no such page here.",
		Button:  Button{Text: "Go to the first page", URL: "/"},
	}
	NotGRPC = Page{
		Status:  http.StatusUnsupportedMediaType,
		Title:   "This port takes gRPC",
		Message: "Call it with a gRPC or a binary gRPC-Web client. Serve's HTTP port is published as serve.",
	}
	NotWebSocket = Page{
		Status:  http.StatusBadRequest,
		Title:   "This address takes a WebSocket",
		Message: "It carries ray:// for kubectl rayguard connect and for the sidecar.",
	}
	OwnTLS = Page{
		Status: http.StatusNotImplemented,
		Title:  "The proxy cannot carry ray:// to this cluster",
		Message: "The cluster has TLS settings of its own or from OpenShift AI, and the proxy has no certificate that its head accepts. " +
			"Remove those settings to get rayguard's, or submit a job instead.",
	}
)

var homeButton = Button{Text: "See what you can open", URL: "/"}

// NoSuchDashboard is for a link that leads nowhere.
func NoSuchDashboard(target names.Target) Page {
	return Page{
		Status: http.StatusNotFound,
		Title:  "There is no such dashboard",
		Button: homeButton,
		Detail: PluginCommand("status", target),
		Message: fmt.Sprintf("The %s in the namespace %s has not been created yet, has been deleted, or has no route to this proxy. To find out:",
			Describe(target), target.Namespace),
	}
}

// NoAddress is for a RayJob that exists, has not ended and has no route.
func NoAddress(target names.Target) Page {
	return Page{
		Status:     http.StatusNotFound,
		RetryAfter: RetrySeconds,
		Title:      "This job has no address yet",
		Button:     homeButton,
		Detail:     describeCommand(target),
		Message:    fmt.Sprintf("The %s exists. It is new, or is past its namespace's limit on routes, which its events would say:", Describe(target)),
	}
}

// NotServed is for a RayJob in a namespace of which the proxy serves nothing.
func NotServed(target names.Target) Page {
	return Page{
		Status: http.StatusNotFound,
		Title:  "This job is not served here",
		Button: homeButton,
		Detail: PluginCommand("status", target),
		Message: fmt.Sprintf("The %s exists, but no RayGuardPolicy that uses this proxy covers the namespace %s. "+
			"This shows its address under another policy, or what to ask an admin for:", Describe(target), target.Namespace),
	}
}

// Forbidden gives the rule that user lacks.
func Forbidden(backend directory.Backend, user, verb string) Page {
	what := "look at"
	access := v1alpha1.KeyRead
	target := backend.Target
	right := backend.Right
	if backend.App != nil {
		what = "use the published ports of"
		access = v1alpha1.KeyApp
	} else if verb == directory.VerbWrite {
		what = "run or change anything on"
		access = v1alpha1.KeyRun
	}
	// A parent's name outlasts the generated names of its clusters.
	resource, name, _ := strings.Cut(right.Objects[len(right.Objects)-1], "/")
	rule := fmt.Sprintf("resources: [%s/%s]\n  resourceNames: [%s]", resource, right.Subresource, name)
	granted := names.Target{Namespace: target.Namespace, Resource: resource, Name: name}
	if !slices.Contains(right.Objects, target.Object()) { // The caller may not know which cluster a RayJob selects.
		rule = fmt.Sprintf("resources: [%s/%s]", names.RayClusters, right.Subresource)
		granted = names.Target{Namespace: target.Namespace, Resource: names.RayClusters, Name: "CLUSTER"}
	}
	return Page{
		Status: http.StatusForbidden,
		Title:  "You do not have access",
		Message: fmt.Sprintf("You are %s, and may not %s the %s. Ask an admin of the namespace %s to run this command, or for a Role with this rule:",
			user, what, Describe(target), target.Namespace),
		Detail: fmt.Sprintf("%s\n\n- apiGroups: [ray.io]\n  %s\n  verbs: [%s]", connector.GrantCommand(granted, user, access), rule, verb),
	}
}

// Unconfirmed is for a session that the identity provider must confirm first. The session is kept.
var Unconfirmed = Page{
	Status:     http.StatusServiceUnavailable,
	RetryAfter: 5,
	Title:      "Your sign-in cannot be confirmed now",
	Message:    "The identity provider did not answer the proxy. You stay signed in, and can go on when it is back.",
}
