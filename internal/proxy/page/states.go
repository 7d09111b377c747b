package page

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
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
	if backend.JobEnd != nil {
		backend.Address = ""
		return Ended(backend)
	}
	if backend.PastShare {
		return PastShare
	}
	target := backend.Target
	name := "The " + Describe(target)
	page := Page{Status: http.StatusServiceUnavailable, RetryAfter: RetrySeconds, Detail: describeCommand(target)}
	switch backend.Phase {
	case directory.Waiting:
		page.Title = "This Ray cluster has not started"
		page.Message = name + " has no head pod yet. If that lasts, check that KubeRay runs, and see its events:"
	case directory.Starting:
		page.Title = "This Ray cluster is starting"
		page.Message = name + " has a head pod, which is not ready yet. If that lasts, find out why:"
		page.Detail = headCommand(backend)
	case directory.Failing:
		page.Title = "This Ray cluster is not coming up"
		page.Message = fmt.Sprintf("%s is held up by %s. Find out more:", name, troubleOf(backend))
		if backend.HasHead {
			page.Detail = headCommand(backend)
		}
	case directory.Suspended:
		page.Title = "This Ray cluster is suspended"
		page.Message = name + " has no pods. If it waits in a queue, it resumes by itself. Otherwise, resume it with:"
		page.Detail = resumeCommand(backend)
	case directory.Elsewhere:
		page.Title = "This Ray cluster runs elsewhere"
		page.Message = name + " is managed by another controller, which runs its pods in another Kubernetes cluster. To see which:"
	default:
		return notAnswering(backend)
	}
	return page
}

// notAnswering is for a head that is ready, or of which nothing is known.
func notAnswering(backend directory.Backend) Page {
	page := Page{Status: http.StatusServiceUnavailable, RetryAfter: RetrySeconds, Detail: PluginCommand("status", backend.Target)}
	if backend.App != nil {
		page.Title = "This application is not answering"
		page.Message = fmt.Sprintf("No pod of the %s answers on its port %s. It may be starting. "+
			"If that lasts, check that it listens on 0.0.0.0, and see:", Describe(backend.Target), backend.App.Name)
	} else {
		page.Title = "This Ray cluster is not answering"
		page.Message = fmt.Sprintf("The head of the %s may be starting, or may have failed. If that lasts, find out why:", Describe(backend.Target))
	}
	return page
}

// troubleOf keeps KubeRay's message from an application's callers, who may have no right to read the spec that it quotes.
func troubleOf(backend directory.Backend) string {
	if backend.App != nil {
		return backend.Trouble.Reason
	}
	return strings.TrimSuffix(backend.Trouble.String(), ".")
}

func kubectlName(target names.Target) string {
	return fmt.Sprintf("%s/%s -n %s", strings.ToLower(target.Kind()), target.Name, target.Namespace)
}

func describeCommand(target names.Target) string { return "kubectl describe " + kubectlName(target) }

func headCommand(backend directory.Backend) string {
	return fmt.Sprintf("kubectl describe pod -n %s -l %s=%s,%s=%s",
		backend.Namespace, names.LabelRayCluster, backend.Name, names.LabelRayNodeType, names.NodeHead)
}

func resumeCommand(backend directory.Backend) string {
	return fmt.Sprintf(`kubectl patch %s --type=merge -p '{"spec":{"suspend":false}}'`, kubectlName(backend.ToResume))
}

// Ended is for a backend with a JobEnd.
func Ended(backend directory.Backend) Page {
	target := backend.Target
	end := backend.JobEnd
	sentences := []string{fmt.Sprintf("The %s ended with the result %s.", Describe(target), end.Outcome)}
	page := Page{Status: http.StatusGone, Title: "This job has ended", Detail: describeCommand(target)}
	if end.CreatedBy != "" && backend.App == nil {
		sentences = append(sentences, "It was created by "+end.CreatedBy+".")
	}
	if backend.App == nil {
		page.Quote = end.LastWords
	}
	if backend.Trouble.Reason != "" {
		sentences = append(sentences, "KubeRay's reason is "+troubleOf(backend)+".")
	}
	if backend.Address != "" {
		page.Status = http.StatusOK
		page.Button = Button{Text: "Open the dashboard", URL: "/?dashboard", FollowFragment: true} // Ray ignores the query.
		sentences = append(sentences, "Its cluster is still running.")
	}
	switch {
	case end.NeverRan:
		sentences = append(sentences, "It never ran, so it has no output. Correct it, and create it again. Its events are in:")
	case end.HasSubmitter:
		sentences = append(sentences, "Its output is in the log of the pod that submitted it, for as long as that pod is kept:")
		page.Detail = fmt.Sprintf("kubectl logs job/%s -n %s", target.Name, target.Namespace)
	default:
		sentences = append(sentences, "No pod outside its cluster keeps its logs. Its last message is in:")
	}
	if end.LogsURL != "" && !end.NeverRan {
		page.Links = []Link{{Text: "Its logs in the log store", URL: end.LogsURL}}
	}
	page.Message = strings.Join(sentences, " ")
	return page
}

// Unpublished is for a port that a cluster does not publish.
func Unpublished(backend directory.Backend) Page {
	published := cmp.Or(strings.Join(backend.App.Published, ", "), "nothing")
	return Page{
		Status: http.StatusNotFound,
		Title:  "This port is not published",
		Detail: PluginCommand("status", backend.Target),
		Message: fmt.Sprintf("The %s publishes: %s. A port must be declared on a container, and named in the annotation %s. To see what is wrong:",
			Describe(backend.Target), published, rayspec.AnnotationPublish),
	}
}

// StaleHead is for a head whose certificate the proxy cannot accept.
func StaleHead(backend directory.Backend) Page {
	return Page{
		Status:  http.StatusBadGateway,
		Title:   "This Ray cluster needs a restart",
		Detail:  PluginCommand("status", backend.Target),
		Message: "Its head's certificate has expired, or is from a CA that was replaced. Find out how to restart it:",
	}
}
