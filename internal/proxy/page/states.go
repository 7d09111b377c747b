package page

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// Describe names a target in a sentence.
func Describe(target names.Target) string {
	if target.Resource == names.RayClusters {
		return "Ray cluster " + target.Name
	}
	return target.Kind() + " " + target.Name
}

// PluginCommand is safe to paste, since the API server allows only plain names.
func PluginCommand(verb string, target names.Target) string {
	return fmt.Sprintf("kubectl rayguard %s %s -n %s", verb, target.Argument(), target.Namespace)
}

// Down says why nothing answers.
func Down(backend directory.Backend) Page {
	page := Page{
		Status: http.StatusServiceUnavailable, RetryAfter: RetrySeconds, Title: "This Ray cluster is starting",
		Message: fmt.Sprintf("The head of %s is not answering yet. If that lasts, find out why:", backend.Target.Argument()),
		Detail:  PluginCommand("status", backend.Target),
	}
	switch {
	case backend.JobEnd != nil:
		backend.Address = ""
		return Ended(backend)
	case backend.Suspended:
		page.Title, page.Detail = "This Ray cluster is suspended", ""
		page.Message = fmt.Sprintf("%s has no pods until its owner or its queue resumes it.", backend.Target.Argument())
	case backend.App != nil:
		page.Title = "This application is not answering"
		page.Message = fmt.Sprintf("No pod of the %s answers on its port %s. It may be starting. If that lasts, check that it listens on 0.0.0.0, and see:", Describe(backend.Target), backend.App.Name)
	}
	return page
}

// Ended is for a backend with a JobEnd.
func Ended(backend directory.Backend) Page {
	target := backend.Target
	page := Page{Status: http.StatusGone, Title: "This job has ended", Message: fmt.Sprintf("The %s ended with the result %s. ", Describe(target), backend.JobEnd.Outcome)}
	if backend.Address != "" { // Ray ignores the query.
		page.Status, page.Button = http.StatusOK, Button{Text: "Open the dashboard", URL: "/?dashboard"}
		page.Message += "Its cluster is still running, and the dashboard has its logs. "
	}
	if backend.JobEnd.HasSubmitter {
		page.Message += "Its output is in the log of the pod that submitted it, for as long as that pod is kept:"
		page.Detail = fmt.Sprintf("kubectl logs job/%s -n %s", target.Name, target.Namespace)
	} else {
		page.Message += "No pod outside its cluster keeps its logs. Once that is gone, they are only in a log store that your platform may have. Its last message is in:"
		page.Detail = fmt.Sprintf("kubectl Describe %s -n %s", target.Argument(), target.Namespace)
	}
	return page
}

// Unpublished is for a port that a cluster does not publish.
func Unpublished(backend directory.Backend) Page {
	return Page{
		Status: http.StatusNotFound, Title: "This port is not published", Detail: PluginCommand("status", backend.Target),
		Message: fmt.Sprintf("The %s publishes: %s. A port must be declared on a container, and named in the annotation %s. To see what is wrong:",
			Describe(backend.Target), cmp.Or(strings.Join(backend.App.Published, ", "), "nothing"), rayspec.AnnotationPublish),
	}
}

// StaleHead is for a head whose certificate the proxy cannot accept.
func StaleHead(backend directory.Backend) Page {
	return Page{
		Status: http.StatusBadGateway, Title: "This Ray cluster needs a restart", Detail: PluginCommand("status", backend.Target),
		Message: "Its head's certificate has expired, or is from a CA that was replaced. Find out how to restart it:",
	}
}
