package proxy

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/wire/webguard"
)

// app serves published ports.
type app struct {
	forwarder
	transport, grpcTransport http.RoundTripper
}

func newApp(out forwarder) app {
	return app{
		forwarder:     out,
		transport:     webguard.AppTransport{Next: newAppTransport()},
		grpcTransport: newGRPCTransport(),
	}
}

func (a app) serve(w http.ResponseWriter, call authorized) {
	port := call.backend.App
	switch {
	case port.Name == "":
		call.refuse(w, audit.Allowed, page.Page{
			Status: http.StatusOK,
			Title:  "Published ports",
			Detail: strings.Join(port.Published, "\n"),
		})
	case !slices.Contains(port.Published, port.Name):
		call.refuse(w, audit.BadRequest, page.Unpublished(call.backend))
	case call.r.ContentLength > limits.BodyBytes:
		call.refuse(w, audit.BadRequest, page.TooLargeForApp)
	case len(port.Endpoints) == 0:
		call.refuse(w, audit.HeadDown, page.Down(call.backend))
	case port.Name == rayspec.ServeGRPCApp:
		a.passGRPC(w, call)
	default:
		a.pass(w, call)
	}
}

func (a app) pass(w http.ResponseWriter, call authorized) {
	request := outgoing(w, call, limits.BodyBytes)
	if size := request.ContentLength; size > 0 && size <= limits.SmallBodyBytes {
		body := make([]byte, size)
		if _, err := io.ReadFull(request.Body, body); err != nil {
			call.record(audit.Interrupted, 0)
			call.presence.Cut()
			return
		}
		call.presence.Sent()
		setBody(request, body)
	}
	a.forward(w, call, request, call.entry(), upstream{
		transport: anyEndpoint{next: a.transport, endpoints: call.backend.App.Endpoints},
		rewrite:   func(r *httputil.ProxyRequest) { rewriteForApp(r, call.identified) },
		tooLarge:  page.TooLargeForApp,
	})
}

func newAppTransport() *http.Transport {
	return &http.Transport{
		DialContext:            (&net.Dialer{Timeout: limits.AppDialTimeout}).DialContext,
		ResponseHeaderTimeout:  limits.AppAnswerTimeout,
		MaxResponseHeaderBytes: limits.ResponseHeaderBytes,
		MaxIdleConns:           1024,
		MaxIdleConnsPerHost:    256,
		IdleConnTimeout:        limits.AppIdleTimeout,
		DisableCompression:     true,
	}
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
