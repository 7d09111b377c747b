package proxy

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/rayguard/rayguard/internal/kubeauth"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/proxyconfig"
)

const (
	// homeSite stands in for a UID in the home page's sessions.
	homeSite        = "home"
	homeSignInTitle = "Sign in to see your Ray clusters"
	goPrefix        = "/go/"
	entriesPerPage  = 100
	maxSearchLength = 200
)

//go:embed home.html
var homeSource string

var homeLayout = template.Must(template.New("home").Parse(homeSource))

// Home is a Shared proxy's page on which users find what they may open.
type Home struct {
	host, publicPort string
	directory        sharedDirectory
	grants           namedGrants
	// reviewer is the page's own, so that its many answers evict none that a model's callers need.
	reviewer *kubeauth.Reviewer
	visits   *lru.Cache
	jobs     jobReader
}

func newHome(ctx context.Context, config proxyconfig.Config, api *rest.Config, directory sharedDirectory) (*Home, error) {
	grants, grantsErr := watchNamedGrants(ctx, api)
	reviewer, err := kubeauth.New(api, clock.RealClock{})
	jobs, jobsErr := newJobReader(api)
	return &Home{config.HomeHost, config.PublicPort, directory, grants, reviewer, lru.New(rememberedVisitors), jobs}, errors.Join(grantsErr, err, jobsErr)
}

func (h *Handler) isHome(c *call) bool { return h.Home != nil && c.host == h.Home.host }

func (h *Handler) serveHome(c *call) {
	link, isLink := strings.CutPrefix(c.r.URL.Path, goPrefix)
	if (!isLink && c.r.URL.Path != "/") || (c.r.Method != http.MethodGet && c.r.Method != http.MethodHead) {
		notFoundPage.Write(c.w, c.r)
		return
	}
	c.verb = verbRead
	h.readCredentials(c)
	var err error
	c.user, err = h.identify(c.r.Context(), c, c.session)
	switch {
	case err != nil:
		h.refuseCaller(c, err)
	case c.session != nil && !sameOrigin(c.r) && !isNavigation(c.r):
		h.refuse(c, resultCrossOrigin, crossOriginPage)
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
		h.refuse(c, resultBadRequest, Page{
			Status: http.StatusNotFound, Title: "This link is not complete", Button: homeButton,
			Message: "Write it as below, where KIND is raycluster, rayjob or rayservice.", Detail: goPrefix + "NAMESPACE/KIND/NAME",
		})
		return
	}
	named := Backend{Namespace: target.Namespace, Name: target.Argument(), Target: target, Right: Right{subresourceDashboard, []string{target.Object()}}}
	backend, route := named, h.Home.directory.route(byDashboardOf, target.Path())
	if route != nil {
		backend, _ = h.Home.directory.follow(route)
	}
	c.backend = named
	err = h.authorize(c.r.Context(), c.user, backend, verbRead)
	if err == nil && route == nil {
		backend.JobEnd, err = h.Home.jobs.endOf(c.r.Context(), target)
	}
	switch {
	case err != nil:
		h.refuseCaller(c, err)
	case route == nil && backend.JobEnd != nil:
		h.refuse(c, resultAllowed, endedPage(backend))
	case route == nil:
		h.refuse(c, resultUnknownHost, Page{
			Status: http.StatusNotFound, Title: "There is no such dashboard", Button: homeButton, Detail: pluginCommand("status", target),
			Message: fmt.Sprintf("The %s in the namespace %s has not been created yet, has been deleted, or has no route to this proxy. To find out:", describe(target), target.Namespace),
		})
	default:
		h.record(c, resultAllowed, http.StatusFound)
		c.w.Header().Set("Cache-Control", "no-store")
		http.Redirect(c.w, c.r, h.Home.urlOf(route), http.StatusFound)
	}
}

var homeButton = Button{Text: "See what you can open", URL: "/"}

func (home *Home) urlOf(route *cachedRoute) string {
	return proxyconfig.Origin(route.address.Host, home.publicPort) + "/"
}

// homePage is what home.html shows.
type homePage struct {
	Nonce, User, Search string
	// SignOut is empty for a caller with a token.
	SignOut, GroupsProblem string
	Entries                []entry
	// First and Last count from 1. Previous and Next are links, or empty.
	First, Last, Total int
	Previous, Next     string
}

func (h *Handler) showEntries(c *call) {
	query := c.r.URL.Query()
	search := strings.TrimSpace(query.Get("q"))
	page := homePage{User: c.user.Username, Search: strings.ToValidUTF8(search[:min(len(search), maxSearchLength)], "")}
	if !h.Home.admitsVisit(c.user.Username, h.Clock.Now()) {
		h.refuse(c, resultThrottled, Page{Status: http.StatusTooManyRequests, RetryAfter: 1, Title: "Too many visits", Message: "You are loading this page faster than the proxy allows."})
		return
	}
	entries, err := h.Home.permitted(c.r.Context(), c.user, h.Home.entries())
	if err != nil {
		h.refuseCaller(c, err)
		return
	}
	entries = matching(entries, page.Search) // Only now, or the time of a search would show whether it matches a hidden name.
	if c.session != nil {
		page.SignOut, page.GroupsProblem = signOutPath, c.session.GroupsProblem.Explain()
	}
	number, _ := strconv.Atoi(query.Get("page"))
	number = max(1, min(number, (len(entries)+entriesPerPage-1)/entriesPerPage))
	linkTo := func(number int) string {
		return "/?" + url.Values{"q": {page.Search}, "page": {strconv.Itoa(number)}}.Encode()
	}
	page.First, page.Last, page.Total = (number-1)*entriesPerPage+1, min(number*entriesPerPage, len(entries)), len(entries)
	if page.Entries = entries[page.First-1 : page.Last]; number > 1 {
		page.Previous = linkTo(number - 1)
	}
	if page.Last < page.Total {
		page.Next = linkTo(number + 1)
	}
	h.record(c, resultAllowed, http.StatusOK)
	page.Nonce = startHTML(c.w, http.StatusOK)
	_ = homeLayout.Execute(c.w, page) // An error here means that the browser has gone.
}
