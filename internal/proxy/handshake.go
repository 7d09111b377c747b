package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"github.com/rayguard/rayguard/internal/limits"
)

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
