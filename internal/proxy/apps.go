package proxy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"github.com/rayguard/rayguard/internal/limits"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/webguard"
)

// A body up to this size is read first, so that it leaves in one packet with its headers.
const smallBodyBytes = 32 << 10

// What an application is told of its caller. Names are percent-encoded as in a URL's path.
const (
	headerUser   = "X-Forwarded-User"
	headerGroups = "X-Forwarded-Groups"
)

// claimPrefixes start the request headers that carry a credential, or that an application might take for a proxy's word.
var claimPrefixes = []string{
	"authorization", "proxy-authorization", "x-ray-authorization", "forwarded", "x-forwarded-", "x-real-ip", "x-original-",
	"remote-user", "remote-groups", "x-remote-", "x-auth-request-", "impersonate-", "rayguard-",
}

// isClaim reads an underscore as a dash, as WSGI and CGI do.
func isClaim(header string) bool {
	header = strings.ReplaceAll(strings.ToLower(header), "_", "-")
	return slices.ContainsFunc(claimPrefixes, func(prefix string) bool { return strings.HasPrefix(header, prefix) })
}

func newAppTransport() http.RoundTripper {
	return webguard.AppTransport{Next: &http.Transport{
		DialContext:            (&net.Dialer{Timeout: limits.AppDialTimeout}).DialContext,
		ResponseHeaderTimeout:  limits.AppAnswerTimeout,
		MaxResponseHeaderBytes: limits.ResponseHeaderBytes,
		MaxIdleConns:           1024,
		MaxIdleConnsPerHost:    256,
		IdleConnTimeout:        limits.AppIdleTimeout,
		DisableCompression:     true,
	}}
}

// anyEndpoint starts at a random pod, and goes on to the next only if nothing was sent.
type anyEndpoint struct {
	next      http.RoundTripper
	endpoints []string
}

func (a anyEndpoint) RoundTrip(request *http.Request) (response *http.Response, err error) {
	first := rand.IntN(len(a.endpoints)) //nolint:gosec // It only spreads load.
	for i := range min(limits.AppAttempts, len(a.endpoints)) {
		attempt := *request
		attempt.URL = new(*request.URL)
		attempt.URL.Host = a.endpoints[(first+i)%len(a.endpoints)]
		if request.Body != nil && request.GetBody != nil {
			attempt.Body, _ = request.GetBody() // It is in memory.
		} else if request.Body != nil {
			attempt.Body = io.NopCloser(request.Body) // A failed dial closes it.
		}
		response, err = a.next.RoundTrip(&attempt)
		if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != "dial" {
			break
		}
	}
	return response, err
}

// enterApp takes a published port's name off a path under AppsPrefix, by which a connector needs no second host.
func (h *Handler) enterApp(c *call) {
	name, rest, _ := strings.Cut(strings.TrimPrefix(c.r.URL.EscapedPath(), proxyconfig.AppsPrefix), "/")
	backend, found := h.Directory.LookupApp(c.backend.Target, name)
	if !found {
		h.refuse(c, resultBadRequest, page.NeedsShared)
		return
	}
	c.backend, c.verb = backend, directory.VerbWrite
	c.enter(rest)
	h.serveRay(c, h.forwardToApp)
}

func (h *Handler) forwardToApp(ctx context.Context, c *call) {
	switch app := c.backend.App; {
	case app.Name == "":
		h.refuse(c, resultAllowed, page.Page{Status: http.StatusOK, Title: "Published ports", Detail: strings.Join(app.Published, "\n")})
		return
	case !slices.Contains(app.Published, app.Name):
		h.refuse(c, resultBadRequest, page.Unpublished(c.backend))
		return
	case c.r.ContentLength > limits.BodyBytes:
		h.refuse(c, resultBadRequest, page.TooLargeForApp)
		return
	case len(app.Endpoints) == 0:
		h.refuse(c, resultHeadDown, page.Down(c.backend))
		return
	case !h.slots.acquire(c.backend, 1):
		h.refuse(c, resultThrottled, page.AppBusy)
		return
	}
	defer h.slots.release(c.backend, 1)
	limits.KeepOpen(ctx)
	request := c.r.WithContext(ctx)
	if size := request.ContentLength; size < 0 {
		request.Body = http.MaxBytesReader(c.w, request.Body, limits.BodyBytes)
	} else if size > 0 && size <= smallBodyBytes {
		body := make([]byte, size)
		if _, err := io.ReadFull(request.Body, body); err != nil {
			h.refuse(c, resultInterrupted, page.Down(c.backend))
			return
		}
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	}
	h.pass(c, request, anyEndpoint{h.appTransport, c.backend.App.Endpoints}, c.rewriteForApp, nil)
}

func (c *call) rewriteForApp(request *httputil.ProxyRequest) {
	out := request.Out
	// ReverseProxy drops the parameters that Go cannot parse, but the application may.
	out.URL.Scheme, out.URL.User, out.URL.RawQuery, out.Trailer = "http", nil, request.In.URL.RawQuery, nil
	holdsToken := func(value string) bool { return c.token != "" && strings.Contains(value, c.token) }
	for name, values := range out.Header {
		if isClaim(name) || slices.ContainsFunc(values, holdsToken) {
			delete(out.Header, name)
		}
	}
	if !strings.EqualFold(out.Header.Get("Upgrade"), "websocket") { // Over h2c, a caller could send further requests with any headers.
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
	webguard.RemoveOwnCookies(out.Header)
	groups := make([]string, len(c.user.Groups))
	for i, group := range c.user.Groups {
		groups[i] = url.PathEscape(group)
	}
	out.Header[headerUser], out.Header[headerGroups] = []string{url.PathEscape(c.user.Username)}, []string{strings.Join(groups, ",")}
	out.Header["X-Forwarded-Host"], out.Header["X-Forwarded-Proto"] = []string{request.In.Host}, []string{"https"}
}
