package proxy

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/home"
	"github.com/rayguard/rayguard/internal/proxy/page"
)

const (
	// homeSite stands in for a UID in the home page's sessions.
	homeSite        = "home"
	homeSignInTitle = "Sign in to see your Ray clusters"
	goPrefix        = "/go/"
)

func (h *Handler) isHome(c *call) bool { return h.Home != nil && c.host == h.Home.Host }

func (h *Handler) serveHome(c *call) {
	link, isLink := strings.CutPrefix(c.r.URL.Path, goPrefix)
	if (!isLink && c.r.URL.Path != "/") || (c.r.Method != http.MethodGet && c.r.Method != http.MethodHead) {
		page.NotFound.Write(c.w, c.r)
		return
	}
	c.verb = directory.VerbRead
	h.readCredentials(c)
	var err error
	c.user, err = h.identify(c.r.Context(), c, c.session)
	switch {
	case err != nil:
		h.refuseCaller(c, err)
	case c.session != nil && !sameOrigin(c.r) && !isNavigation(c.r):
		h.refuse(c, resultCrossOrigin, page.CrossOrigin)
	case isLink:
		h.followLink(c, strings.TrimSuffix(link, "/"))
	default:
		h.showEntries(c)
	}
}

// followLink refuses in the same words whether or not the object exists.
func (h *Handler) followLink(c *call, link string) {
	target, err := names.ParseTarget(link, "")
	if err != nil || strings.Count(link, "/") != 2 {
		h.refuse(c, resultBadRequest, page.Page{
			Status: http.StatusNotFound, Title: "This link is not complete", Button: homeButton,
			Message: "Write it as below, where KIND is raycluster, rayjob or rayservice.", Detail: goPrefix + "NAMESPACE/KIND/NAME",
		})
		return
	}
	named := directory.Backend{Namespace: target.Namespace, Name: target.Argument(), Target: target, Right: directory.Right{Subresource: directory.SubresourceDashboard, Objects: []string{target.Object()}}}
	backend := named
	listing, hasRoute := h.Home.Directory.Find(target)
	if hasRoute {
		backend.Right.Objects = listing.Objects
	}
	c.backend = named
	err = h.authorize(c.r.Context(), c.user, backend, directory.VerbRead)
	if err == nil && !hasRoute {
		backend.JobEnd, err = h.Home.Jobs.EndOf(c.r.Context(), target)
	}
	switch {
	case err != nil:
		h.refuseCaller(c, err)
	case !hasRoute && backend.JobEnd != nil:
		h.refuse(c, resultAllowed, page.Ended(backend))
	case !hasRoute:
		h.refuse(c, resultUnknownHost, page.Page{
			Status: http.StatusNotFound, Title: "There is no such dashboard", Button: homeButton, Detail: page.PluginCommand("status", target),
			Message: fmt.Sprintf("The %s in the namespace %s has not been created yet, has been deleted, or has no route to this proxy. To find out:", page.Describe(target), target.Namespace),
		})
	default:
		h.record(c, resultAllowed, http.StatusFound)
		c.w.Header().Set("Cache-Control", "no-store")
		http.Redirect(c.w, c.r, h.Home.URLOf(listing.Host), http.StatusFound)
	}
}

var homeButton = page.Button{Text: "See what you can open", URL: "/"}

func (h *Handler) showEntries(c *call) {
	if !h.Home.AdmitsVisit(c.user.Username, h.Clock.Now()) {
		h.refuse(c, resultThrottled, page.Page{Status: http.StatusTooManyRequests, RetryAfter: 1, Title: "Too many visits", Message: "You are loading this page faster than the proxy allows."})
		return
	}
	visitor := home.Visitor{User: c.user}
	if c.session != nil {
		visitor.SignOut = signOutPath
		visitor.GroupsProblem = c.session.GroupsProblem.Explain()
	}
	if err := h.Home.Show(c.w, c.r, visitor); err != nil {
		h.refuseCaller(c, err)
		return
	}
	h.record(c, resultAllowed, http.StatusOK)
}
