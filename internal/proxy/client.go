package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"

	"github.com/coder/websocket"

	"github.com/rayguard/rayguard/internal/limits"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/tunnel"
)

// What the buffers of a ray:// session take, in slots. Parsing HTTP/2 takes more, and Go holds up to 512 KiB for each call.
const sessionSlots, parsedSessionSlots, callSlots = 2, 3, 3

var errHeadCertificate = errors.New("the head's certificate is not from the cluster's CA")

// serveTunnel carries ray:// inside a WebSocket, for a caller who has the right to run code.
func (h *Handler) serveTunnel(ctx context.Context, c *call) {
	slots := sessionSlots
	if c.backend.RayToken != "" {
		slots = parsedSessionSlots
	}
	switch {
	case !isUpgrade(c.r):
		h.refuse(c, resultBadRequest, page.NotWebSocket)
		return
	case !c.backend.Client.Served:
		h.refuse(c, resultBadRequest, page.OwnTLS)
		return
	case !h.slots.acquire(c.backend, slots):
		h.refuse(c, resultThrottled, page.Busy)
		return
	}
	defer h.slots.release(c.backend, slots)
	limits.KeepOpen(ctx)
	head, err := dialHead(ctx, c.backend.Client)
	if errors.Is(err, errHeadCertificate) {
		h.refuse(c, resultHeadDown, page.StaleHead(c.backend))
		return
	} else if err != nil {
		h.refuse(c, resultHeadDown, page.Down(c.backend))
		return
	}
	defer head.Close()
	socket, err := websocket.Accept(c.w, c.r, nil)
	if err != nil {
		h.record(c, resultBadRequest, http.StatusBadRequest)
		return
	}
	ctx, closed := h.openSession(ctx, clientSession{user: c.user.Username, via: "tunnel", peer: c.r.RemoteAddr, backend: c.backend})
	defer closed()
	caller := websocket.NetConn(ctx, socket, websocket.MessageBinary)
	if c.backend.RayToken == "" {
		tunnel.Pipe(ctx, caller, head)
	} else {
		h.addRayToken(ctx, caller, head, c.backend)
	}
}

// dial never falls back from TLS, since another cluster's pod may have taken the address.
func dialHead(ctx context.Context, p directory.ClientPort) (net.Conn, error) {
	if p.Address == "" {
		return nil, errors.New("there is no head")
	}
	conn, err := (&net.Dialer{Timeout: limits.DialTimeout}).DialContext(ctx, "tcp", p.Address)
	if err != nil || !p.TLS {
		return conn, err
	}
	identity, key := p.Identity()
	config, err := identity.TLS(key)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	secured, err := handshake(ctx, conn, tls.Client, config)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, errHeadCertificate
	} else if err != nil {
		return nil, err
	}
	return secured, nil
}

// addRayToken is for Ray's token mode, where each call must carry a token that callers are not given.
func (h *Handler) addRayToken(ctx context.Context, caller, head net.Conn, backend directory.Backend) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer caller.Close()
	toHead, err := (&http.Transport{
		Protocols: tunnel.PlainHTTP2(), HTTP2: tunnel.HTTP2Limits(), DisableCompression: true, MaxResponseHeaderBytes: limits.ResponseHeaderBytes,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return head, nil },
	}).NewClientConn(ctx, "http", backend.Client.Address)
	if err != nil {
		return
	}
	defer toHead.Close()
	toHead.SetStateHook(func(conn *http.ClientConn) {
		if conn.Err() != nil {
			cancel()
		}
	})
	forward := &httputil.ReverseProxy{Transport: toHead, BufferPool: &h.buffers, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", backend.Client.Address
		r.Out.Header.Set("Authorization", "Bearer "+backend.RayToken)
	}}
	tunnel.ServeGRPC(ctx, caller, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !h.slots.acquire(backend, callSlots) {
			w.WriteHeader(http.StatusServiceUnavailable) // Ray's client tries again.
			return
		}
		defer h.slots.release(backend, callSlots)
		forward.ServeHTTP(w, r)
	}), 0)
}

// clientSession is one ray:// connection, through the tunnel or the relay.
type clientSession struct {
	user, via, peer string
	backend         directory.Backend
}

func (h *Handler) auditSession(s clientSession, outcome result, details ...slog.Attr) {
	h.Log.LogAttrs(context.Background(), slog.LevelInfo, "audit", append([]slog.Attr{
		slog.String("user", clip(s.user)), slog.String("cluster", s.backend.Cluster()), slog.String("verb", directory.VerbWrite),
		slog.String("via", s.via), slog.String("result", string(outcome)), slog.String("peer", s.peer),
	}, details...)...)
}

// openSession audits the start of a session, and the returned function its end. The context also ends with EndSessions.
func (h *Handler) openSession(ctx context.Context, s clientSession) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	unregister, opened := context.AfterFunc(h.running, cancel), h.Clock.Now()
	h.sessions.RLock()
	h.Metrics.count(directory.VerbWrite, resultAllowed, http.StatusSwitchingProtocols)
	h.auditSession(s, resultOpened)
	return ctx, func() {
		defer h.sessions.RUnlock()
		unregister()
		cancel()
		h.auditSession(s, resultClosed, slog.Int("seconds", int(h.Clock.Since(opened).Seconds())))
	}
}

// EndSessions closes the ray:// sessions, and waits for their last audit lines.
func (h *Handler) EndSessions() {
	h.stop()
	h.sessions.Lock()
	defer h.sessions.Unlock()
}
