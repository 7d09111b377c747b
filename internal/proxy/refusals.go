package proxy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rayguard/rayguard/internal/limits"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/proxyconfig"
)

func forbiddenPage(c *call) page.Page {
	what, target := "look at", c.backend.Target
	if c.backend.App != nil {
		what = "use the published ports of"
	} else if c.verb == directory.VerbWrite {
		what = "run or change anything on"
	}
	// An owner's name outlasts the generated names of its clusters.
	resource, name, _ := strings.Cut(c.backend.Right.Objects[len(c.backend.Right.Objects)-1], "/")
	answer := page.Page{
		Status: http.StatusForbidden, Title: "You do not have access",
		Message: fmt.Sprintf("You are %s, and may not %s the %s. Ask an admin of the namespace %s for a Role with this rule:", c.user.Username, what, page.Describe(target), target.Namespace),
		Detail:  fmt.Sprintf("- apiGroups: [ray.io]\n  resources: [%s/%s]\n  resourceNames: [%s]\n  verbs: [%s]", resource, c.backend.Right.Subresource, name, c.verb),
	}
	if !slices.Contains(c.backend.Right.Objects, target.Object()) { // The caller may not know which cluster a RayJob selects.
		answer.Detail = fmt.Sprintf("- apiGroups: [ray.io]\n  resources: [%s/%s]\n  verbs: [%s]", names.RayClusters, c.backend.Right.Subresource, c.verb)
	}
	if c.session != nil {
		answer.Button = signOutButton
		answer.Message = strings.TrimSpace(c.session.GroupsProblem.Explain() + " " + answer.Message)
	}
	return answer
}

func (h *Handler) refuse(c *call, outcome result, answer page.Page) {
	if c.r.ContentLength != 0 {
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(limits.RefusedBodyTimeout))
	}
	answer.DropFragment = strings.HasPrefix(c.r.URL.Path, proxyconfig.CallbackPath)
	c.w.Header().Set(proxyconfig.HeaderResult, string(outcome))
	h.record(c, outcome, answer.Status)
	answer.Write(c.w, c.r)
}
