package proxy

import (
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/wire/webguard"
)

// What an application is told of its caller. Names are percent-encoded as in a URL's path.
const (
	headerUser   = "X-Forwarded-User"
	headerGroups = "X-Forwarded-Groups"
	// headerOmitted counts the groups for which headerGroups had no room.
	headerOmitted = "X-Forwarded-Groups-Omitted"
	headerKey     = "X-Forwarded-Key"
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
	removeKeyProtocol(out.Header)
	call.removeFrom(out.Header)
	if !isWebSocket(out) { // Over h2c, a caller could send further requests with any headers.
		delete(out.Header, "Upgrade")
		delete(out.Header, "Connection")
	}

	out.Header[headerUser] = []string{url.PathEscape(caller.Username)}
	setGroups(out.Header, caller.Groups)
	if call.key != nil {
		out.Header[headerKey] = []string{call.key.Name}
	}
	out.Header["X-Forwarded-Host"] = []string{request.In.Host}
	out.Header["X-Forwarded-Proto"] = []string{"https"}
}

// setGroups keeps whole names, in their order.
func setGroups(header http.Header, groups []string) {
	var kept []string
	size := 0
	for _, group := range groups {
		escaped := url.PathEscape(group)
		if size += len(escaped) + len(","); size > limits.GroupsHeaderBytes {
			header[headerOmitted] = []string{strconv.Itoa(len(groups) - len(kept))}
			break
		}
		kept = append(kept, escaped)
	}
	header[headerGroups] = []string{strings.Join(kept, ",")}
}
