// Package tunnel moves the bytes of a connection: ray:// in the proxy and the connector, and HTTP in a head's sidecar.
package tunnel

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// BufferSize is the most that one direction of a session holds, whatever the size of Ray's messages.
const BufferSize = 64 << 10

// Pipe copies both ways until either end closes or ctx ends. It closes both.
func Pipe(ctx context.Context, a, b net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var copying sync.WaitGroup
	forward := func(to, from net.Conn) {
		copying.Go(func() {
			defer cancel()
			// The wrappers keep io.CopyBuffer from choosing a smaller buffer of its own.
			_, _ = io.CopyBuffer(struct{ io.Writer }{Writer: to}, struct{ io.Reader }{Reader: from}, make([]byte, BufferSize))
		})
		// Each end is closed in a goroutine of its own, since closing one may wait for its peer.
		copying.Go(func() {
			<-ctx.Done()
			_ = to.Close()
		})
	}
	forward(a, b)
	forward(b, a)
	copying.Wait()
}

// PlainHTTP2 returns the protocol of gRPC without TLS.
func PlainHTTP2() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return protocols
}

// HTTP2Limits is for either end of such a connection. window is the most that its peer can make it hold.
func HTTP2Limits(window int) *http.HTTP2Config {
	return &http.HTTP2Config{MaxReadFrameSize: BufferSize, MaxReceiveBufferPerConnection: window, MaxReceiveBufferPerStream: window}
}

// ServeGRPC answers the calls on conn until it closes or ctx ends. An idle time of zero is no limit.
func ServeGRPC(ctx context.Context, conn net.Conn, handler http.Handler, window int, idle time.Duration) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server := &http.Server{
		Handler:           handler,
		Protocols:         PlainHTTP2(),
		HTTP2:             HTTP2Limits(window),
		ErrorLog:          log.New(io.Discard, "", 0),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       idle,
		MaxHeaderBytes:    16 << 10,
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				cancel()
			}
		},
	}
	_ = server.Serve(&singleListener{conn: conn, address: conn.LocalAddr(), done: ctx.Done()})
	_ = server.Close()
}

type singleListener struct {
	conn    net.Conn
	address net.Addr
	done    <-chan struct{}
}

func (l *singleListener) Accept() (net.Conn, error) {
	if conn := l.conn; conn != nil {
		l.conn = nil
		return conn, nil
	}
	<-l.done
	return nil, net.ErrClosed
}

func (l *singleListener) Close() error   { return nil }
func (l *singleListener) Addr() net.Addr { return l.address }

// Accept hands each connection to handle in a goroutine of its own, until the listener is closed or ctx ends.
func Accept(ctx context.Context, listener net.Listener, handle func(net.Conn)) {
	stop := context.AfterFunc(ctx, func() { _ = listener.Close() })
	defer stop()
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // Such as a lack of file descriptors.
			time.Sleep(100 * time.Millisecond)
		default:
			go handle(conn)
		}
	}
}
