package proxy

import (
	"io"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/wire/grpcwire"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
	"github.com/rayguard/rayguard/internal/wire/webguard"
)

// grpcWindow is how far a pod's answer may run ahead of its caller. It can be small, since latency to the pod is low.
const grpcWindow = tunnel.BufferSize

// passGRPC sends a call to Serve over HTTP/2. It may have come over either version of HTTP, and as gRPC-Web.
func (a app) passGRPC(w http.ResponseWriter, call authorized) {
	if !grpcwire.IsCall(call.r.Header) {
		call.refuse(w, audit.BadRequest, page.NotGRPC)
		return
	}
	if !call.ticket.Grow(limits.CallCost + grpcWindow) {
		call.refuseBusy(w)
		return
	}
	request := outgoing(w, call, limits.BodyBytes)
	releaseCallCost := sync.OnceFunc(func() { call.ticket.Shrink(limits.CallCost) })
	request.Body = watchedBody{ReadCloser: request.Body, afterRead: func(_ int, err error) {
		if err != nil {
			releaseCallCost()
		}
	}}

	to := upstream{
		transport: anyEndpoint{next: a.grpcTransport, endpoints: call.backend.App.Endpoints},
		tooLarge:  page.TooLargeForApp,
		rewrite: func(r *httputil.ProxyRequest) {
			rewriteForApp(r, call.identified)
			grpcwire.AsNative(r.Out.Header)
			r.Out.Header.Set("Te", "trailers")
		},
	}
	if grpcwire.IsWeb(call.r.Header) {
		to.transport = webTransport{next: to.transport}
	}
	a.forward(w, call, request, call.entry(), to)
}

func newGRPCTransport() http.RoundTripper {
	transport := newAppTransport()
	transport.Protocols = tunnel.PlainHTTP2()
	transport.IdleConnTimeout = time.Minute
	// The connection's own window stays wide, so that one stalled caller holds up no other.
	transport.HTTP2 = &http.HTTP2Config{MaxReadFrameSize: tunnel.BufferSize, MaxReceiveBufferPerStream: grpcWindow}
	return webguard.AppTransport{Next: interruptingTransport{next: transport}, KeepTrailers: true}
}

// webTransport answers in gRPC-Web.
type webTransport struct{ next http.RoundTripper }

func (t webTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	return grpcwire.ToWeb(response), nil
}

// interruptingTransport lets a server end a call while its client has more to send.
// Go's HTTP/2 client finishes such a call only when closing the request's body ends a read of it.
type interruptingTransport struct{ next http.RoundTripper }

func (t interruptingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body == nil {
		return t.next.RoundTrip(request)
	}
	reader, writer := io.Pipe()
	startCopying := sync.OnceFunc(func() {
		go func() {
			_, err := io.Copy(writer, request.Body)
			writer.CloseWithError(err)
		}()
	})
	piped := *request
	piped.Body = pipedBody{PipeReader: reader, start: startCopying}
	return t.next.RoundTrip(&piped)
}

// pipedBody takes nothing before its first read, so that another pod can be tried after a failed dial.
type pipedBody struct {
	*io.PipeReader
	start func()
}

func (b pipedBody) Read(buffer []byte) (int, error) {
	b.start()
	return b.PipeReader.Read(buffer)
}
