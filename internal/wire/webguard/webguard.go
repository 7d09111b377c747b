// Package webguard limits what Ray's answers can do in a browser. Ray runs its
// users' code, so the proxy and the plugin treat those answers as a tenant's.
package webguard

import (
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
)

// Headers is a set of header names in canonical form.
type Headers map[string]bool

// NewHeaders reads names that are separated by white space.
func NewHeaders(list string) Headers {
	set := Headers{}
	for name := range strings.FieldsSeq(list) {
		set[name] = true
	}
	return set
}

// Filter removes every header that is not in the set.
func (h Headers) Filter(header http.Header) {
	for name := range header {
		if !h[name] {
			delete(header, name)
		}
	}
}

// responseHeaders leaves out all that would outlast the answer or steer a router,
// such as Set-Cookie, Alt-Svc, NEL and X-Accel-Redirect.
var responseHeaders = NewHeaders(`
	Content-Type Content-Length Content-Encoding Content-Language Content-Range Content-Disposition
	Accept-Ranges Allow Date Etag Last-Modified Location Retry-After Vary
	Connection Upgrade Sec-Websocket-Accept Sec-Websocket-Extensions`)

// Transport is for an httputil.ReverseProxy. It passes on only the listed response headers.
type Transport struct {
	Next http.RoundTripper
	// CacheControl replaces Ray's, so that no page outlives its cluster or the user's right to see it.
	CacheControl string
}

// receive leaves out interim answers, whose headers would pass unfiltered.
func receive(next http.RoundTripper, request *http.Request) (*http.Response, error) {
	if trace := httptrace.ContextClientTrace(request.Context()); trace != nil {
		trace.Got1xxResponse = nil
	}
	// Go's transport repeats any request that has one of these, but only in this spelling.
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, given := request.Header[name]; given {
			delete(request.Header, name)
			request.Header[strings.ToLower(name)] = values
		}
	}
	return next.RoundTrip(request)
}

// withoutTrailers returns a copy, because trailers are added to the original when its body ends.
func withoutTrailers(received *http.Response) *http.Response {
	response := *received
	response.Trailer = nil
	return &response
}

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := receive(t.Next, request)
	if err != nil {
		return nil, err
	}
	response = withoutTrailers(response)
	header := response.Header
	responseHeaders.Filter(header)
	if header.Get("Content-Type") == "" && response.ContentLength != 0 && response.StatusCode >= http.StatusOK {
		header.Set("Content-Type", "application/octet-stream") // Go's server would guess one.
	}
	header.Set("Cache-Control", t.CacheControl)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "SAMEORIGIN")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	return response, nil
}

// RefusesServiceWorker reports whether r fetches a service worker's script, and then adds
// a header that removes any installed one. A worker would see the sign-in, and
// every later program at that address.
func RefusesServiceWorker(w http.ResponseWriter, r *http.Request) bool {
	if r.Header.Get("Service-Worker") == "" && r.Header.Get("Sec-Fetch-Dest") != "serviceworker" {
		return false
	}
	w.Header().Set("Clear-Site-Data", `"storage"`)
	return true
}

// ReplaceBody gives an answer other content, of unknown length. Closing that closes the original.
func ReplaceBody(response *http.Response, content io.Reader) {
	response.Header.Del("Content-Length")
	response.ContentLength = -1
	response.Body = struct {
		io.Reader
		io.Closer
	}{Reader: content, Closer: response.Body}
}
