package connector

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/rayguard/rayguard/internal/wire/tunnel"
)

const dialTimeout = 30 * time.Second

// ServeClient serves ray:// until ctx ends.
func (c *Connector) ServeClient(ctx context.Context, listener net.Listener) {
	tunnel.Accept(ctx, listener, func(local net.Conn) {
		defer local.Close() // After any failure but a refusal, this makes Ray's client try again.
		head, err := c.dial(ctx)
		c.report(err)
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			// The connection soon closes, so that a later attempt is judged anew.
			tunnel.ServeGRPC(ctx, local, explain(refusal.Text), tunnel.BufferSize, time.Second)
		} else if err == nil {
			defer c.keepRenewing()()
			tunnel.Pipe(ctx, local, head)
		}
	})
}

func (c *Connector) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	remote, err := c.Locate(ctx)
	switch {
	case err != nil:
		return nil, err
	case remote.DialClient != nil:
		return remote.DialClient(ctx)
	default:
		return dialTunnel(ctx, remote)
	}
}

// explain makes ray.init() raise an error with this text. Ray's client turns any failure of its first
// ping into a timeout, and tries again after most other errors. So the ping succeeds, and all else fails for good.
func explain(text string) http.HandlerFunc {
	const ping = "/ray.rpc.RayletDriver/ClusterInfo"
	const failedPrecondition = "9"
	// gRPC's prefix with the length, and a ClusterInfoResponse whose field json holds {}.
	const pong = "\x00\x00\x00\x00\x04" + "\x12\x02{}"
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		if r.URL.Path == ping {
			w.Header().Set("Trailer", "Grpc-Status")
			_, _ = io.WriteString(w, pong)
			w.Header().Set("Grpc-Status", "0")
			return
		}
		w.Header().Set("Grpc-Status", failedPrecondition)
		w.Header().Set("Grpc-Message", url.PathEscape(text))
	}
}
