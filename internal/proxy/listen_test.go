package proxy

import (
	"bufio"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/proxy/limits"
)

// pipeListener hands out one connection in memory, so that the server's timeouts follow the test's clock.
type pipeListener struct {
	net.Listener
	conns chan net.Conn
}

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error {
	close(l.conns)
	return nil
}

func TestServerCutsNoRequestShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pause, balancersIdleLimit = 3 * time.Hour, 600 * time.Second // On the bubble's clock.
		server := newServer(t.Context(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			for _, letter := range body {
				time.Sleep(pause)
				_, _ = w.Write([]byte{letter})
				_ = http.NewResponseController(w).Flush()
			}
		}), nil, slog.Default())
		defer server.Close()
		caller, accepted := net.Pipe()
		listener := pipeListener{conns: make(chan net.Conn, 1)}
		listener.conns <- accepted
		go func() { _ = server.Serve(limits.NewListener(listener, 0)) }()

		answers := bufio.NewReader(caller)
		for range 2 {
			for _, piece := range []string{"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\na", "b"} {
				_, err := io.WriteString(caller, piece)
				assert.NilError(t, err)
				time.Sleep(pause)
			}
			response, err := http.ReadResponse(answers, nil)
			assert.NilError(t, err)
			echo, err := io.ReadAll(response.Body)
			assert.NilError(t, errors.Join(err, response.Body.Close()))
			assert.Equal(t, string(echo), "ab")
			time.Sleep(balancersIdleLimit + time.Second)
		}
	})
}

func TestStoppingProxyWaitsForOpenSessionsUntilItsTimeout(t *testing.T) {
	for lasts, cutAt := range map[time.Duration]time.Duration{5 * time.Minute: 5 * time.Minute, time.Hour: 10 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			budget := limits.NewBudget(1 << 20)
			ticket, _ := budget.Open("team", "user", 1)
			defer time.AfterFunc(lasts, ticket.Close).Stop()
			start := time.Now()
			(&servers{budget: budget}).shutDown(10*time.Minute, ticket.Close)
			assert.Equal(t, time.Since(start).Round(time.Second), cutAt)
		})
	}
}
