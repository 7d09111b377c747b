package proxy

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"

	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
)

// sessionCost is the memory that one ray:// connection is charged for at its start.
func sessionCost(backend directory.Backend) int64 {
	if backend.RayToken == "" {
		return limits.SessionCost
	}
	return limits.SessionCost + 2*limits.NarrowWindow
}

// carrySession carries ray:// between a caller who has the right to run code and the head, until either ends.
func carrySession(ctx context.Context, caller, head net.Conn, backend directory.Backend, ticket *limits.Ticket) {
	if backend.RayToken == "" {
		tunnel.Pipe(ctx, caller, head)
	} else {
		addRayToken(ctx, caller, head, backend, ticket)
	}
}

// addRayToken is for Ray's token mode, where each call must carry a token that callers are not given.
func addRayToken(ctx context.Context, caller, head net.Conn, backend directory.Backend, ticket *limits.Ticket) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer caller.Close()
	transport := &http.Transport{
		Protocols:              tunnel.PlainHTTP2(),
		HTTP2:                  tunnel.HTTP2Limits(limits.NarrowWindow), // Latency to the head is low.
		DisableCompression:     true,
		MaxResponseHeaderBytes: limits.ResponseHeaderBytes,
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return head, nil },
	}
	toHead, err := transport.NewClientConn(ctx, "http", backend.Client.Address)
	if err != nil {
		return
	}
	defer toHead.Close()
	toHead.SetStateHook(func(conn *http.ClientConn) {
		if conn.Err() != nil {
			cancel()
		}
	})
	forward := &httputil.ReverseProxy{
		Transport:  toHead,
		BufferPool: &buffers,
		ErrorLog:   quiet,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = backend.Client.Address
			r.Out.Header.Set("Authorization", "Bearer "+backend.RayToken)
		},
	}
	window := limits.NarrowWindow
	if ticket.GrowIfPlenty(limits.WideWindow - limits.NarrowWindow) {
		window = limits.WideWindow
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !ticket.Grow(limits.CallCost) {
			w.WriteHeader(http.StatusServiceUnavailable) // Ray's client tries again.
			return
		}
		defer ticket.Shrink(limits.CallCost)
		forward.ServeHTTP(w, r)
	})
	tunnel.ServeGRPC(ctx, struct{ net.Conn }{caller}, handler, window, 0) // The server must not see the relay's TLS.
}
