package proxy

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/home"
	"github.com/rayguard/rayguard/internal/proxy/keys"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/rates"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/internal/wire/webguard"
)

// destination is what serves a request once it is allowed.
type destination int

const (
	// nowhere is for a host name without a site.
	nowhere destination = iota
	toDashboard
	toTunnel
	toApp
	toHome
	// toLink is a link under the home page that leads to a dashboard.
	toLink
	toHistory
)

const goPrefix = "/go/"

// located is a request whose site is known.
type located struct {
	r        *http.Request
	presence *limits.Presence
	// unidentified is what an HTTP/2 request holds until it is charged to its caller. It is nil for any other.
	unidentified *limits.Ticket
	// site is what a browser's session is good for.
	site        signin.Site
	destination destination
	backend     directory.Backend
	// mount is what was taken off the start of the path, escaped.
	mount string
	// The caller needs verb on any one object of right.
	verb  string
	right directory.Right

	// home is nil for a proxy without a home page.
	home  *home.Home
	audit *audit.Log
	// user is empty until the caller is known.
	user string
	// key is nil unless the caller has shown a valid one.
	key *keys.Key
	// fromAllowedOrigin is set for a request by another site's page that the owner has allowed.
	fromAllowedOrigin bool
}

// takesCookies reports whether a session cookie may identify the caller.
// It may not where many sites share a host, for ray://, or for another site's page.
func (l located) takesCookies() bool {
	return l.mount == "" && l.destination != toTunnel && !l.fromAllowedOrigin
}

func (l located) keyName() string {
	if l.key == nil {
		return ""
	}
	return l.key.Name
}

func (l located) isOnHomeHost() bool { return l.site.UID == signin.HomeUID }

// homeURL is empty for a proxy without a home page.
func (l located) homeURL() string {
	if l.home == nil {
		return ""
	}
	return l.home.URLOf(l.home.Host)
}

func (l located) source() rates.Source { return rates.SourceOf(l.r, l.site.Host+l.mount) }

// stranger names a caller who is not known yet.
func (l located) stranger() string {
	source := l.source()
	return source.Peer.String() + source.Client.String()
}

// resolver is the step resolve.
type resolver struct {
	*Config
	// strangers bounds the requests of HTTP/2, of which the Listener sees only the compressed bytes.
	strangers *limits.Budget
	// ownPages serves the sign-in pages, which need no credentials.
	ownPages step[located]
	selfTest step[located]
	renew    step[located]
	next     step[located]
}

func (s resolver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == proxyconfig.HealthPath {
		w.WriteHeader(http.StatusOK)
		return
	}
	r, presence := limits.Watch(w, r)
	defer presence.Stop()
	call := s.findSite(located{
		r:        r,
		presence: presence,
		home:     s.Home,
		audit:    s.Audit,
		site:     signin.Site{Host: hostOf(r)},
	})
	if r.ProtoMajor > 1 {
		var hasRoom bool
		call.unidentified, hasRoom = s.strangers.Open(call.backend.Namespace, call.stranger(), limits.CostOf(r))
		defer call.unidentified.Close()
		if !hasRoom {
			call.refuseBusy(w)
			return
		}
	}
	s.dispatch(w, call)
}

func (s resolver) dispatch(w http.ResponseWriter, call located) {
	r := call.r
	path := r.URL.Path
	onDashboard := call.destination == toDashboard
	switch {
	case call.destination == nowhere:
		s.ownPages(w, call)
	case !strings.HasPrefix(path, "/"):
		call.refuse(w, audit.BadRequest, page.NoPath)
	case countFields(r.Header) > limits.HeaderFields:
		call.refuse(w, audit.BadRequest, page.TooManyHeaders)
	case webguard.RefusesServiceWorker(w, r):
		call.refuse(w, audit.BadRequest, page.ServiceWorker)
	case onDashboard && path == proxyconfig.TunnelPath:
		call.destination = toTunnel
		call.verb = directory.VerbWrite
		s.next(w, call)
	case onDashboard && strings.HasPrefix(call.r.URL.EscapedPath(), proxyconfig.AppsPrefix):
		s.enterApp(w, call)
	case path == proxyconfig.RenewPath:
		s.renew(w, call)
	case strings.HasPrefix(path, proxyconfig.SelfTestPrefix):
		s.selfTest(w, call)
	case strings.HasPrefix(path, ownPaths):
		s.ownPages(w, call)
	case call.destination == toHome:
		s.enterHome(w, call)
	default:
		s.next(w, call)
	}
}

// findSite goes by the host name or, on a Shared proxy's own Service, by the start of the path.
func (s resolver) findSite(call located) located {
	call.verb = verbFor(call.r)
	host := call.site.Host
	if s.Home != nil && host == s.Home.Host {
		call.destination = toHome
		call.site.UID = signin.HomeUID
		return call
	}
	if !slices.Contains(s.InternalHosts, host) {
		if backend, known := s.Directory.Lookup(host); known {
			return call.at(backend)
		}
		return call
	}
	target, rest := proxyconfig.CutInternalPath(call.r.URL.EscapedPath())
	if backend, known := s.Directory.LookupTarget(target); known {
		return call.below(proxyconfig.InternalPath(target), rest).at(backend)
	}
	return call
}

// at returns the request for a dashboard or a published port.
func (l located) at(backend directory.Backend) located {
	l.backend = backend
	l.right = backend.Right
	l.site.UID = backend.UID
	if backend.App != nil {
		l.destination = toApp
		l.verb = directory.VerbWrite
	} else {
		l.destination = toDashboard
		l.verb = verbFor(l.r)
	}
	return l
}

// below returns the request for the rest of its escaped path, after prefix.
func (l located) below(prefix, rest string) located {
	inner := *l.r.URL
	inner.RawPath = "/" + rest
	inner.Path, _ = url.PathUnescape(inner.RawPath) // It came from EscapedPath.
	l.r = l.r.WithContext(l.r.Context())
	l.r.URL = &inner
	l.mount += prefix
	return l
}

// enterApp takes a published port's name off a path under AppsPrefix.
// Such paths let a connector reach the port through the dashboard's host.
func (s resolver) enterApp(w http.ResponseWriter, call located) {
	appPath := strings.TrimPrefix(call.r.URL.EscapedPath(), proxyconfig.AppsPrefix)
	name, rest, _ := strings.Cut(appPath, "/")
	backend, found := s.Directory.LookupApp(call.backend.Target, name)
	if !found {
		call.refuse(w, audit.BadRequest, page.NeedsShared)
		return
	}
	s.next(w, call.below(proxyconfig.AppsPrefix+name, rest).at(backend))
}

func (s resolver) enterHome(w http.ResponseWriter, call located) {
	call.verb = directory.VerbRead
	link, isLink := strings.CutPrefix(call.r.URL.Path, goPrefix)
	link = strings.TrimSuffix(link, "/")
	target, err := names.ParseTarget(link, "")
	switch {
	case isRead(call.r) && (call.r.URL.Path == history.PagePath || strings.HasPrefix(call.r.URL.Path, history.PagePath+"/")):
		call.destination = toHistory
		s.next(w, call)
	case !isRead(call.r) || (!isLink && call.r.URL.Path != "/"):
		call.refuse(w, audit.BadRequest, page.NotFound)
	case !isLink:
		s.next(w, call)
	case err != nil || strings.Count(link, "/") != 2:
		call.refuse(w, audit.BadRequest, page.IncompleteLink)
	default:
		s.next(w, s.linkTo(call, target))
	}
}

// linkTo makes its backend from the name alone, so that a refusal has the same words whether or not the object exists.
func (s resolver) linkTo(call located, target names.Target) located {
	call.destination = toLink
	call.right = directory.Right{Subresource: directory.SubresourceDashboard, Objects: []string{target.Object()}}
	call.backend = directory.Backend{Namespace: target.Namespace, Name: target.Argument(), Target: target, Right: call.right}
	if listing, hasSite := s.Home.Directory.Find(target); hasSite {
		call.right.Objects = listing.Objects
	}
	return call
}
