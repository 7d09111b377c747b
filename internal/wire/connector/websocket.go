package connector

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
)

// RoundTripperFunc makes a function an http.RoundTripper.
type RoundTripperFunc func(*http.Request) (*http.Response, error)

// RoundTrip implements http.RoundTripper.
func (f RoundTripperFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func dialTunnel(ctx context.Context, remote Remote) (net.Conn, error) {
	batch := &batchedStream{}
	httpClient := &http.Client{
		// The transport adds the token to every request, so a redirect would carry it elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: RoundTripperFunc(func(r *http.Request) (*http.Response, error) {
			response, err := remote.Transport.RoundTrip(r)
			if err != nil {
				return nil, err
			}
			if stream, upgraded := response.Body.(io.ReadWriteCloser); upgraded {
				batch.ReadCloser = stream
				batch.buffer = bufio.NewWriterSize(stream, tunnel.BufferSize+maxFrameHeader)
				response.Body = batch
			}
			return response, nil
		}),
	}
	address := remote.URL.JoinPath(proxyconfig.TunnelPath).String()
	socket, response, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: httpClient}) //nolint:bodyclose // Dial owns it.
	if err != nil {
		if response != nil && response.Body != nil {
			return nil, FailureOf(response)
		}
		return nil, err
	}
	conn := websocket.NetConn(context.WithoutCancel(ctx), socket, websocket.MessageBinary)
	return batchedConn{Conn: conn, stream: batch}, nil
}

// FailureOf turns an answer into an error, which is a Refusal if the proxy itself refused for good.
func FailureOf(response *http.Response) error {
	if response.Header.Get(proxyconfig.HeaderResult) == "" {
		return fmt.Errorf("something other than rayguard's proxy answered %s", response.Status)
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	refusal := &Refusal{Status: response.StatusCode, Text: strings.TrimSpace(string(body))}
	if response.Header.Get("Retry-After") != "" {
		return errors.New(refusal.Text)
	}
	return refusal
}

const maxFrameHeader = 14

// batchedStream gathers the pieces of a message. The WebSocket library masks a client's
// messages 4 KiB at a time, and a TLS record and a system call for each would cost most of the throughput.
type batchedStream struct {
	io.ReadCloser
	mu        sync.Mutex
	buffer    *bufio.Writer
	inMessage bool
}

func (b *batchedStream) Write(piece []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	count, err := b.buffer.Write(piece)
	if err == nil && !b.inMessage {
		err = b.buffer.Flush()
	}
	return count, err
}

func (b *batchedStream) setInMessage(inMessage bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inMessage = inMessage
	return b.buffer.Flush()
}

type batchedConn struct {
	net.Conn
	stream *batchedStream
}

func (c batchedConn) Write(message []byte) (int, error) {
	if err := c.stream.setInMessage(true); err != nil {
		return 0, err
	}
	count, err := c.Conn.Write(message)
	flushErr := c.stream.setInMessage(false)
	return count, cmp.Or(err, flushErr)
}
