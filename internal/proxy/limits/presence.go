package limits

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A caller that closes only its sending half looks like one that has hung up, and does so as soon as its request is sent.
const (
	halfCloseWithin = time.Second
	// halfClosedSilence is how long such a caller is waited on. Any write shows sooner whether it has really gone.
	halfClosedSilence = 10 * time.Second
)

type connectionKey struct{}

// served is a connection with the context that its requests start from.
type served struct {
	*connection
	ctx context.Context
}

// WithConnection is for the ConnContext of an http.Server on a Listener.
func WithConnection(ctx context.Context, conn net.Conn) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	c := accepted(conn)
	context.AfterFunc(c.ended, cancel)
	return context.WithValue(ctx, connectionKey{}, &served{connection: c, ctx: ctx})
}

// Presence knows whether a request's caller is still there.
type Presence struct {
	conn   *connection
	ctx    context.Context
	cancel func()
	unhook func() bool
	// These are in Unix nanoseconds.
	lastSent, lastAnswered atomic.Int64

	// stream is nil unless the request shares its connection with others, by HTTP/2.
	stream *stream
}

// stream is one request of an HTTP/2 connection.
type stream struct {
	mu sync.Mutex
	// control is nil once the request is answered, since it must not be used after that.
	control *http.ResponseController
}

// Watch returns r with a context that ends when its caller has gone. Call Stop when it is answered.
func Watch(w http.ResponseWriter, r *http.Request) (*http.Request, *Presence) {
	conn := r.Context().Value(connectionKey{}).(*served)
	p := &Presence{conn: conn.connection}
	p.ctx, p.cancel = context.WithCancel(conn.ctx)
	if r.ProtoMajor > 1 {
		p.stream = &stream{control: http.NewResponseController(w)}
	}
	p.Sent()
	p.unhook = context.AfterFunc(r.Context(), p.sendingEnded)
	return r.WithContext(p.ctx), p
}

// Sent notes that some of the request has arrived.
func (p *Presence) Sent() { p.lastSent.Store(time.Now().UnixNano()) }

// Answered notes that some of the answer is on its way.
func (p *Presence) Answered() { p.lastAnswered.Store(time.Now().UnixNano()) }

func (p *Presence) sendingEnded() {
	defer p.cancel()
	if p.stream != nil || time.Since(time.Unix(0, p.lastSent.Load())) > halfCloseWithin {
		return
	}
	for {
		lastActive := time.Unix(0, max(p.lastSent.Load(), p.lastAnswered.Load()))
		left := halfClosedSilence - time.Since(lastActive)
		if left <= 0 {
			return
		}
		select {
		case <-p.ctx.Done():
			return
		case <-time.After(left):
		}
	}
}

// KeepOpen takes the caller's connection out of the Listener's budget, until done is called.
func (p *Presence) KeepOpen() (done func()) { return KeepOpen(p.conn) }

// Cut closes the caller's connection, or resets its HTTP/2 stream. Nothing else ends a read or a write that the caller stalls.
func (p *Presence) Cut() {
	if p.stream == nil {
		_ = p.conn.Close()
		return
	}
	p.stream.mu.Lock()
	defer p.stream.mu.Unlock()
	if p.stream.control != nil {
		_ = p.stream.control.SetWriteDeadline(time.Now().Add(-time.Second))
	}
}

// Stop ends the context.
func (p *Presence) Stop() {
	p.unhook()
	p.cancel()
	if p.stream != nil {
		p.stream.mu.Lock()
		defer p.stream.mu.Unlock()
		p.stream.control = nil
	}
}
