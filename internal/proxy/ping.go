package proxy

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// pingFrame is a WebSocket ping without a payload. The client's pong reaches the server, which must ignore it.
const pingFrame = "\x89\x00"

// pingingWriter keeps a load balancer from closing a quiet WebSocket.
type pingingWriter struct {
	http.ResponseWriter
	after time.Duration
}

func (w pingingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Hijack returns a connection without CloseWrite, so that ReverseProxy does not wait for a caller who never closes its half.
func (w pingingWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	pinging := &pingingConn{Conn: conn, after: w.after}
	pinging.mu.Lock()
	defer pinging.mu.Unlock()
	pinging.timer = time.AfterFunc(w.after, pinging.ping)
	return pinging, buffered, nil
}

type pingingConn struct {
	net.Conn
	after time.Duration
	timer *time.Timer

	mu     sync.Mutex
	frames frameTracker
}

func (c *pingingConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer.Reset(c.after)
	c.frames.pass(data)
	return c.Conn.Write(data)
}

// ping goes on until a write fails.
func (c *pingingConn) ping() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.frames.isBetweenFrames() {
		return // The rest of the frame starts the timer again.
	}
	if _, err := io.WriteString(c.Conn, pingFrame); err == nil {
		c.timer.Reset(c.after)
	}
}

func (c *pingingConn) Close() error {
	c.timer.Stop()
	return c.Conn.Close()
}

// frameTracker follows the frames of a WebSocket, and holds none of their content.
type frameTracker struct {
	// header holds the bytes of the current frame's header that were seen so far.
	header      []byte
	payloadLeft uint64
}

func (t *frameTracker) isBetweenFrames() bool { return len(t.header) == 0 && t.payloadLeft == 0 }

func (t *frameTracker) pass(data []byte) {
	for len(data) > 0 {
		if t.payloadLeft > 0 {
			count := min(t.payloadLeft, uint64(len(data)))
			t.payloadLeft -= count
			data = data[count:]
			continue
		}
		t.header = append(t.header, data[0])
		data = data[1:]
		if length, complete := payloadLength(t.header); complete {
			t.payloadLeft = length
			t.header = t.header[:0]
		}
	}
}

// payloadLength reads a header as in RFC 6455, section 5.2. A server's frames have no mask.
func payloadLength(header []byte) (length uint64, complete bool) {
	// These values of the 7-bit length mean that the real length follows.
	const (
		in2Bytes = 126
		in8Bytes = 127
	)
	if len(header) < 2 {
		return 0, false
	}
	short := header[1] & 0x7f
	switch {
	case short < in2Bytes:
		return uint64(short), true
	case short == in2Bytes && len(header) == 4:
		return uint64(binary.BigEndian.Uint16(header[2:])), true
	case short == in8Bytes && len(header) == 10:
		return binary.BigEndian.Uint64(header[2:]), true
	default:
		return 0, false
	}
}
