package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
)

// splitListener yields the connections that are not for the relay.
type splitListener struct {
	net.Listener
	others chan net.Conn
	closed context.Context
}

// splitOffRelay lets one port serve HTTPS and the relay, by the host name in each connection's ClientHello.
func splitOffRelay(ctx context.Context, inner net.Listener, r relay) net.Listener {
	closed, markClosed := context.WithCancel(ctx)
	split := splitListener{Listener: inner, others: make(chan net.Conn), closed: closed}
	go func() {
		defer markClosed()
		tunnel.Accept(ctx, inner, func(conn net.Conn) {
			host, conn := peekServerName(ctx, conn)
			if _, isRelayed := r.Directory.LookupRelay(strings.ToLower(host)); isRelayed {
				r.serve(ctx, conn)
				return
			}
			select {
			case split.others <- conn:
			case <-closed.Done():
				_ = conn.Close()
			}
		})
	}()
	return split
}

func (l splitListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.others:
		return conn, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

// peekServerName has crypto/tls parse the ClientHello, and returns a connection that replays it.
func peekServerName(ctx context.Context, conn net.Conn) (host string, rewound net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, limits.ReadHeaderTimeout)
	defer cancel()
	var consumed bytes.Buffer
	recorder := readerConn{Conn: conn, reader: io.TeeReader(conn, &consumed)}
	config := &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			host = hello.ServerName
			return nil, errors.New("only the name is wanted")
		},
	}
	_ = tls.Server(mutedConn{Conn: recorder}, config).HandshakeContext(ctx)
	return host, readerConn{Conn: conn, reader: io.MultiReader(&consumed, conn)}
}

type readerConn struct {
	net.Conn
	reader io.Reader
}

func (c readerConn) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }

// NetConn lets the package limits unwrap this to the connection that its listener accepted.
func (c readerConn) NetConn() net.Conn { return c.Conn }

// mutedConn discards writes, so that the caller gets no alert for the aborted handshake.
type mutedConn struct{ net.Conn }

func (mutedConn) Write(data []byte) (int, error) { return len(data), nil }
