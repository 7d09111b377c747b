package proxy

import (
	"maps"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"github.com/rayguard/rayguard/internal/wire/webguard"
)

// What an application is told of its caller. Names are percent-encoded as in a URL's path.
const (
	headerUser   = "X-Forwarded-User"
	headerGroups = "X-Forwarded-Groups"
	headerKey    = "X-Forwarded-Key"
)

// claimPrefixes start the request headers that carry a credential, or that an application might trust as set by a proxy.
var claimPrefixes = []string{
	"authorization", "proxy-authorization", "x-ray-authorization", "forwarded", "x-forwarded-", "x-real-ip", "x-original-",
	"remote-user", "remote-groups", "x-remote-", "x-auth-request-", "impersonate-", "rayguard-",
}

// isClaim reads an underscore as a dash, as WSGI and CGI do.
func isClaim(header string) bool {
	header = strings.ReplaceAll(strings.ToLower(header), "_", "-")
	return slices.ContainsFunc(claimPrefixes, func(prefix string) bool { return strings.HasPrefix(header, prefix) })
}

// rewriteForApp tells an application who is calling, and nothing that the caller only claims.
func rewriteForApp(request *httputil.ProxyRequest, call identified) {
	out := request.Out
	caller := call.caller
	out.Trailer = nil
	out.URL.Scheme = "http"
	out.URL.User = nil
	// ReverseProxy drops the parameters that Go cannot parse, but the application may understand them.
	out.URL.RawQuery = request.In.URL.RawQuery
	maps.DeleteFunc(out.Header, func(name string, _ []string) bool {
		isForApp := name == "Authorization" && call.leavesAuthorization
		return isClaim(name) && !isForApp
	})
	webguard.RemoveOwnCookies(out.Header)
	call.removeFrom(out.Header)
	if !isWebSocket(out) { // Over h2c, a caller could send further requests with any headers.
		delete(out.Header, "Upgrade")
		delete(out.Header, "Connection")
	}

	groups := make([]string, len(caller.Groups))
	for i, group := range caller.Groups {
		groups[i] = url.PathEscape(group)
	}
	out.Header[headerUser] = []string{url.PathEscape(caller.Username)}
	out.Header[headerGroups] = []string{strings.Join(groups, ",")}
	if call.key != nil {
		out.Header[headerKey] = []string{call.key.Name}
	}
	out.Header["X-Forwarded-Host"] = []string{request.In.Host}
	out.Header["X-Forwarded-Proto"] = []string{"https"}
}
