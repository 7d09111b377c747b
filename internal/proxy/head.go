package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
)

var errHeadCertificate = errors.New("the head's certificate is not from the cluster's CA")

// dialHead never falls back from TLS, since another cluster's pod may have taken the address.
func dialHead(ctx context.Context, p directory.ClientPort) (net.Conn, error) {
	if p.Address == "" {
		return nil, errors.New("there is no head")
	}
	dialer := net.Dialer{Timeout: limits.DialTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", p.Address)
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
	}
	if err != nil {
		return nil, err
	}
	return secured, nil
}

// handshake starts TLS on conn, with tls.Client or tls.Server as role.
func handshake(ctx context.Context, conn net.Conn, role func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, limits.ReadHeaderTimeout)
	defer cancel()
	limited := &handshakeConn{Conn: conn, left: limits.HandshakeBytes}
	secured := role(limited, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	limited.done = true
	return secured, nil
}

// handshakeConn limits how many bytes a peer can send before the handshake is done.
type handshakeConn struct {
	net.Conn
	left int
	done bool
}

func (c *handshakeConn) Read(buffer []byte) (int, error) {
	if c.done {
		return c.Conn.Read(buffer)
	}
	if c.left == 0 {
		return 0, errors.New("the TLS handshake is larger than 8 KiB")
	}
	count, err := c.Conn.Read(buffer[:min(len(buffer), c.left)])
	c.left -= count
	return count, err
}
