package page

import (
	"fmt"
	"net/http"

	"github.com/rayguard/rayguard/internal/limits"
)

// RetrySeconds is how long a caller should wait for something that ends by itself.
const RetrySeconds = 5

// The refusals that are the same for every caller.
var (
	NeedsToken = Page{
		Status: http.StatusUnauthorized, Title: "Sign in to reach this Ray cluster",
		Message: "Send a valid Kubernetes token in the header Authorization: Bearer, or let the kubectl plugin do it:",
	}
	Throttled = Page{
		Status: http.StatusTooManyRequests, RetryAfter: 1, Title: "Too many attempts to sign in",
		Message: "The proxy is limiting how many new tokens and sign-ins it checks from your address. Try again in a moment.",
	}
	Unchecked = Page{
		Status: http.StatusServiceUnavailable, RetryAfter: RetrySeconds, Title: "Your access cannot be checked",
		Message: "The Kubernetes API server is not answering the proxy. Nobody new gets in until it does.",
	}
	CrossOrigin = Page{
		Status: http.StatusForbidden, Title: "This request must start from this site",
		Message: "Other pages cannot use your session, and a request that changes something cannot come from a link or the address bar.",
		Button:  Button{Text: "Go to the first page", URL: "/"},
	}
	UnknownHost = Page{
		Status: http.StatusMisdirectedRequest, Title: "No Ray cluster has this address",
		Message: "Look up the current one:", Detail: "kubectl get rayaccess",
	}
	Busy = Page{
		Status: http.StatusServiceUnavailable, RetryAfter: RetrySeconds, Title: "This Ray cluster is busy",
		Message: fmt.Sprintf("It has too many requests open. The limit is %d for one cluster, or less when the proxy is short of memory.", limits.OpenPerCluster),
	}
	TooManyHeaders = Page{
		Status: http.StatusRequestHeaderFieldsTooLarge, Title: "The request has too many headers", Message: fmt.Sprintf("The limit is %d.", limits.HeaderFields),
	}
	ServiceWorker = Page{
		Status: http.StatusForbidden, Title: "Service workers are not allowed", Message: "One could watch your sign-in, so the proxy serves none.",
	}
	TooLarge = Page{
		Status: http.StatusRequestEntityTooLarge, Title: "The upload is too large",
		Message: "The limit is 1 GiB. Leave data out of the working directory with runtime_env's excludes.",
	}
	TooLargeSubmission = Page{
		Status: http.StatusRequestEntityTooLarge, Title: "The job's description is too large",
		Message: "The limit is 2 MiB. Put scripts and data into the working directory, not into the entrypoint, runtime_env or metadata.",
	}
	TooLargeForApp = Page{Status: http.StatusRequestEntityTooLarge, Title: "The request is too large", Message: "The limit is 1 GiB."}
	AppBusy        = Page{
		Status: http.StatusServiceUnavailable, RetryAfter: 1, Title: "This application is busy",
		Message: "Its namespace has too many requests open. An admin can raise the limit by giving the proxy more memory, in the policy's dashboard.resources.",
	}
	NeedsShared = Page{
		Status: http.StatusNotFound, Title: "Published ports need the Shared proxy", Message: "Ask an admin to set the policy's dashboard.proxy to Shared.",
	}
	NotFound     = Page{Status: http.StatusNotFound, Title: "Not found", Message: "The proxy has no such page here.", Button: Button{Text: "Go to the first page", URL: "/"}}
	NotWebSocket = Page{
		Status: http.StatusBadRequest, Title: "This address takes a WebSocket", Message: "It carries ray:// for kubectl rayguard connect and for the sidecar.",
	}
	OwnTLS = Page{
		Status: http.StatusNotImplemented, Title: "The proxy cannot carry ray:// to this cluster",
		Message: "The cluster has TLS settings of its own or from OpenShift AI, and the proxy has no certificate that its head accepts. Remove those settings to get rayguard's, or submit a job instead.",
	}
)
