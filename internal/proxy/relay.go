package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/pki"
)

const viaRelay = "relay"

// relay takes the connections of the TLS passthrough routes. Ray accepts any certificate from a cluster's
// CA, also a pod's, which job code can read. The relay accepts only those that users sign.
// It finds its cluster by the TLS server name. Each cluster's CA certifies the proxy's one private key.
type relay struct {
	Config
	profile pki.TLSProfile
}

// serve carries one connection of a limits.Listener until it or ctx ends.
func (r relay) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	session := audit.Session{Via: viaRelay, Peer: conn.RemoteAddr().String()}
	var backend directory.Backend
	caller, err := handshake(ctx, conn, tls.Server, &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			var known bool
			backend, known = r.Directory.LookupRelay(strings.ToLower(hello.ServerName))
			if !known {
				return nil, errors.New("no cluster has this host name")
			}
			session.Cluster = backend.Cluster()
			return r.requireUserCertificate(backend, session)
		},
	})
	if err != nil {
		return
	}
	session.User = caller.ConnectionState().PeerCertificates[0].Subject.CommonName
	// Whoever has the CA's key can choose any name, so all of a cluster's certificates count as one caller.
	ticket, hasRoom := r.Budget.Open(backend.Namespace, "certificates of "+session.Cluster, sessionCost(backend))
	if !hasRoom {
		r.Audit.Refuse(session, audit.Throttled, errNoRoom)
		return
	}
	defer ticket.Close()
	release := limits.KeepOpen(conn)
	defer release()
	head, err := dialHead(ctx, backend.Client)
	if err != nil {
		r.Audit.Refuse(session, audit.HeadDown, err)
		return
	}
	defer head.Close()
	recordEnd, err := recordSession(ctx, r.Runs, backend, session)
	if err != nil {
		r.Audit.Refuse(session, audit.Unrecorded, err)
		return
	}
	defer recordEnd()
	if logEnd := r.Audit.Open(session); logEnd != nil {
		defer logEnd()
		carrySession(ctx, caller, head, backend, ticket)
	}
}

// requireUserCertificate returns a server's configuration that accepts only a user's certificate from the cluster's CA.
func (r relay) requireUserCertificate(backend directory.Backend, session audit.Session) (*tls.Config, error) {
	identity, key := backend.Client.Identity()
	config, err := identity.TLS(key)
	r.profile.Apply(config)
	config.ClientAuth = tls.RequestClientCert
	config.SessionTicketsDisabled = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		err := errors.New("the caller has no certificate")
		if len(state.PeerCertificates) > 0 {
			err = identity.CheckUser(state.PeerCertificates[0], r.Clock.Now())
		}
		if err != nil {
			r.Audit.Refuse(session, audit.Unauthenticated, err)
		}
		return err
	}
	return config, err
}
