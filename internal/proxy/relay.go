package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"strings"

	"github.com/rayguard/rayguard/internal/limits"
	"github.com/rayguard/rayguard/internal/pki"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/tunnel"
)

// ServeRelay takes the connections of the TLS passthrough routes. Ray accepts any certificate from a cluster's
// CA, also a pod's, which job code can read. The relay accepts only those that users sign.
func (h *Handler) ServeRelay(ctx context.Context, listener net.Listener, profile pki.TLSProfile) {
	// Sessions outlast the listener, until EndSessions.
	tunnel.Accept(ctx, listener, func(conn net.Conn) { h.relay(context.WithoutCancel(ctx), conn, profile) })
}

func (h *Handler) relay(ctx context.Context, conn net.Conn, profile pki.TLSProfile) {
	defer conn.Close()
	s := clientSession{via: "relay", peer: conn.RemoteAddr().String()}
	refuse := func(outcome result, reason error) error {
		h.Metrics.count(directory.VerbWrite, outcome, 0)
		h.auditSession(s, outcome, slog.String("reason", reason.Error()))
		return reason
	}
	caller, err := handshake(ctx, conn, tls.Server, &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		var known bool
		if s.backend, known = h.Directory.LookupRelay(strings.ToLower(hello.ServerName)); !known {
			return nil, errors.New("no cluster has this host name")
		}
		identity, key := s.backend.Client.Identity()
		config, err := identity.TLS(key)
		profile.Apply(config)
		config.ClientAuth, config.SessionTicketsDisabled = tls.RequestClientCert, true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return refuse(resultUnauthenticated, errors.New("the caller has no certificate"))
			}
			if err := identity.CheckUser(state.PeerCertificates[0], h.Clock.Now()); err != nil {
				return refuse(resultUnauthenticated, err)
			}
			s.user = state.PeerCertificates[0].Subject.CommonName
			return nil
		}
		return config, err
	}})
	if err != nil {
		return
	}
	if !h.slots.acquire(s.backend, sessionSlots) {
		_ = refuse(resultThrottled, errors.New(page.Busy.Title))
		return
	}
	defer h.slots.release(s.backend, sessionSlots)
	limits.KeepOpen(limits.WithConnection(ctx, conn))
	head, err := dialHead(ctx, s.backend.Client)
	if err != nil {
		_ = refuse(resultHeadDown, err)
		return
	}
	ctx, closed := h.openSession(ctx, s)
	defer closed()
	tunnel.Pipe(ctx, caller, head)
}
