// Package sameuser keeps other users of this machine away from a loopback port. It asks the
// system who owns the other end of each connection, so the address needs no secret in it.
package sameuser

import (
	"context"
	"io"
	"net"
	"time"

	"runtime"
)

const refusal = "HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n" +
	"This address carries the credentials of the user who opened it, so only that user's programs may use it.\n"

// refusalTimeout is how long a refused caller may take to read why.
const refusalTimeout = time.Second

// Only returns a listener that answers the connections of other users with HTTP 403.
func Only(ctx context.Context, listener net.Listener) net.Listener {
	isOurs := byLsof
	if runtime.GOOS == "linux" {
		isOurs = byProc
	}
	return filter{Listener: listener, admits: func(conn net.Conn) bool {
		return isOurs(ctx, conn.RemoteAddr().(*net.TCPAddr).AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort())
	}}
}

type filter struct {
	net.Listener
	admits func(net.Conn) bool
}

func (f filter) Accept() (net.Conn, error) {
	for {
		conn, err := f.Listener.Accept()
		if err != nil || f.admits(conn) {
			return conn, err
		}
		go refuse(conn.(*net.TCPConn))
	}
}

// refuse reads the request too, since closing with unread data would reset the connection before the answer is read.
func refuse(conn *net.TCPConn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(refusalTimeout))
	_, _ = conn.Read(make([]byte, 1)) // Clients drop an answer that comes before their request.
	_, _ = io.WriteString(conn, refusal)
	_ = conn.CloseWrite()
	_, _ = io.Copy(io.Discard, conn)
}
