package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/coder/websocket"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/shared/limits"
	"github.com/rayguard/rayguard/internal/shared/tunnel"
)

// tunnelServer carries ray:// inside a WebSocket, for a caller who has the right to run code.
type tunnelServer struct{ pingAfter time.Duration }

func (t tunnelServer) serve(w http.ResponseWriter, call authorized) {
	cost := int64(limits.SessionCost)
	if call.backend.RayToken != "" {
		cost += 2 * limits.NarrowWindow
	}
	switch {
	case !isUpgrade(call.r):
		call.refuse(w, audit.BadRequest, page.NotWebSocket)
	case !call.backend.Client.Served:
		call.refuse(w, audit.BadRequest, page.OwnTLS)
	case !call.ticket.Grow(cost):
		call.refuseBusy(w)
	default:
		t.carry(w, call)
	}
}

func (t tunnelServer) carry(w http.ResponseWriter, call authorized) {
	ctx := call.r.Context()
	head, err := dialHead(ctx, call.backend.Client)
	if err != nil {
		answer := page.Down(call.backend)
		if errors.Is(err, errHeadCertificate) {
			answer = page.StaleHead(call.backend)
		}
		call.refuse(w, audit.HeadDown, answer)
		return
	}
	defer head.Close()
	socket, err := websocket.Accept(w, call.r, nil)
	if err != nil {
		call.record(audit.BadRequest, http.StatusBadRequest)
		return
	}
	logEnd := call.audit.Open(audit.Session{
		User:    call.user,
		Key:     call.keyName(),
		Cluster: call.backend.Cluster(),
		Via:     "tunnel",
		Peer:    call.r.RemoteAddr,
	})
	defer logEnd()
	go t.keepAlive(ctx, socket)
	caller := websocket.NetConn(ctx, socket, websocket.MessageBinary)
	if call.backend.RayToken == "" {
		tunnel.Pipe(ctx, caller, head)
	} else {
		addRayToken(ctx, caller, head, call)
	}
}

func (t tunnelServer) keepAlive(ctx context.Context, socket *websocket.Conn) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(t.pingAfter):
		}
		if err := socket.Ping(ctx); err != nil {
			return
		}
	}
}

// addRayToken is for Ray's token mode, where each call must carry a token that callers are not given.
func addRayToken(ctx context.Context, caller, head net.Conn, call authorized) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer caller.Close()
	backend := call.backend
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
	if call.ticket.GrowIfPlenty(limits.WideWindow - limits.NarrowWindow) {
		window = limits.WideWindow
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !call.ticket.Grow(limits.CallCost) {
			w.WriteHeader(http.StatusServiceUnavailable) // Ray's client tries again.
			return
		}
		defer call.ticket.Shrink(limits.CallCost)
		forward.ServeHTTP(w, r)
	})
	tunnel.ServeGRPC(ctx, caller, handler, window, 0)
}
