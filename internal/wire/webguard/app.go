package webguard

import (
	"net/http"
	"slices"
	"strings"
)

// CookiePrefix starts the names of the proxy's own cookies.
const CookiePrefix = "__Host-rayguard-"

// An application may send any header but those that outlast its answer, or that steer a router or a shared cache.
var (
	lastingHeaders = NewHeaders(`
		Alt-Svc Clear-Site-Data Nel Report-To Reporting-Endpoints Strict-Transport-Security Expect-Ct Public-Key-Pins
		Surrogate-Control Cdn-Cache-Control X-Sendfile`)
	steeringPrefixes = []string{"X-Accel-", "X-Envoy-", "Rayguard-"}
)

// AppTransport is Transport for a published port, which may use headers and cookies of its own.
type AppTransport struct {
	Next http.RoundTripper
	// KeepTrailers is for gRPC, whose status is in them.
	KeepTrailers bool
}

// RoundTrip implements http.RoundTripper.
func (t AppTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := receive(t.Next, request)
	if err != nil {
		return nil, err
	}
	if !t.KeepTrailers {
		response = withoutTrailers(response)
	}
	header := response.Header
	for name := range header {
		if lastingHeaders[name] || isSteering(name) {
			delete(header, name)
		}
	}
	cookies := header["Set-Cookie"]
	delete(header, "Set-Cookie")
	for _, cookie := range cookies {
		if !isReserved(cookie) {
			header.Add("Set-Cookie", hostOnly(cookie))
		}
	}
	if !strings.Contains(header.Get("Cache-Control"), "no-store") {
		header.Set("Cache-Control", "private, no-cache") // No copy outlives the user's right to see it.
	}
	if header.Get("X-Frame-Options") == "" {
		header.Set("X-Frame-Options", "SAMEORIGIN")
	}
	if response.ContentLength < 0 {
		header.Set("X-Accel-Buffering", "no") // nginx would hold a stream back.
	}
	return response, nil
}

func isSteering(header string) bool {
	return slices.ContainsFunc(steeringPrefixes, func(prefix string) bool { return strings.HasPrefix(header, prefix) })
}

// isReserved also covers a cookie without a name, whose value a browser sends as if it were one.
func isReserved(cookie string) bool {
	cookie = strings.TrimLeft(cookie, "= \t\r\n")
	return len(cookie) >= len(CookiePrefix) && strings.EqualFold(cookie[:len(CookiePrefix)], CookiePrefix)
}

// hostOnly removes the attribute that would send a cookie to other tenants' hosts.
func hostOnly(cookie string) string {
	parts := strings.Split(cookie, ";")
	attributes := slices.DeleteFunc(parts[1:], func(attribute string) bool {
		name, _, _ := strings.Cut(attribute, "=")
		return strings.EqualFold(strings.TrimSpace(name), "Domain")
	})
	return strings.Join(parts[:1+len(attributes)], ";")
}

// RemoveOwnCookies leaves the other cookies of a request as they were written.
func RemoveOwnCookies(header http.Header) {
	lines := header["Cookie"]
	delete(header, "Cookie")
	cookies := strings.Split(strings.Join(lines, "; "), ";")
	kept := slices.DeleteFunc(cookies, isReserved)
	if len(lines) > 0 && len(kept) > 0 {
		header.Set("Cookie", strings.TrimSpace(strings.Join(kept, ";")))
	}
}
