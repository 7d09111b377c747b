package proxy

import (
	"bufio"
	"cmp"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/recorder"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/wire/grpcwire"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// meter counts a request by its target and its key, when it has ended.
func meter(usage *audit.Usage, keyUsage *recorder.KeyUsage, next step[identified]) step[identified] {
	return func(w http.ResponseWriter, call identified) {
		if call.isOnHomeHost() {
			next(w, call)
			return
		}
		start := time.Now()
		metered := &meteredWriter{ResponseWriter: w}
		if call.r.ContentLength != 0 {
			call.r = call.r.WithContext(call.r.Context())
			call.r.Body = watchedBody{ReadCloser: call.r.Body, afterRead: func(count int, _ error) { metered.received.Add(int64(count)) }}
		}
		// Deferred, because a broken stream ends in a panic.
		defer func() {
			// A caller without rights here is not counted, or it could use up another tenant's series.
			isStranger := call.key == nil && w.Header().Get(proxyconfig.HeaderResult) == string(audit.Forbidden)
			use := metered.use(time.Since(start))
			if !isStranger {
				usage.Count(call.subject(), use)
			}
			if call.key != nil {
				keyUsage.Count(call.key, use, start.Add(use.Duration))
			}
		}()
		next(metered, call)
	}
}

func (l located) subject() audit.Subject {
	subject := audit.Subject{Namespace: l.backend.Namespace, Target: l.backend.Target.String(), Key: l.keyName()}
	if strings.HasPrefix(subject.Key, accesskey.TemporaryPrefix) {
		subject.Key = "(plugin)"
	}
	// A caller can make up a port's name.
	if app := l.backend.App; app != nil && slices.Contains(app.Published, app.Name) {
		subject.App = strings.Clone(app.Name)
	}
	return subject
}

type meteredWriter struct {
	http.ResponseWriter
	status         int
	received, sent atomic.Int64
}

func (w *meteredWriter) use(duration time.Duration) audit.Use {
	return audit.Use{
		Status:   cmp.Or(grpcwire.StatusOf(w.Header()), w.status),
		Duration: duration,
		Received: w.received.Load(),
		Sent:     w.sent.Load(),
	}
}

func (w *meteredWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *meteredWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *meteredWriter) Write(data []byte) (int, error) {
	w.status = cmp.Or(w.status, http.StatusOK)
	count, err := w.ResponseWriter.Write(data)
	w.sent.Add(int64(count))
	return count, err
}

// Hijack goes on counting in a WebSocket.
func (w *meteredWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	w.status = http.StatusSwitchingProtocols
	metered := meteredConn{Conn: conn, totals: w}
	err = buffered.Flush()
	buffered.Writer.Reset(metered)
	return metered, buffered, err
}

type meteredConn struct {
	net.Conn
	totals *meteredWriter
}

func (c meteredConn) Read(buffer []byte) (int, error) {
	count, err := c.Conn.Read(buffer)
	c.totals.received.Add(int64(count))
	return count, err
}

func (c meteredConn) Write(data []byte) (int, error) {
	count, err := c.Conn.Write(data)
	c.totals.sent.Add(int64(count))
	return count, err
}
