// Package connector serves a Ray cluster on this machine in plain HTTP and plain gRPC, so that Ray's
// clients need no token, CA or TLS setting. It adds the caller's current token and speaks TLS to the
// proxy. The plugin and the sidecar both use it.
//
// It sends ray:// through the tunnel at /.rayguard/client, and Serve's gRPC as gRPC-Web, so no router needs HTTP/2. The proxy copies
// the tunnel's bytes, and reads them only to add Ray's token. Ray reports every failed connection as a timeout, so the connector
// itself answers a refused caller with the reason.
package connector

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/rayguard/rayguard/internal/shared/inuse"
)

// Remote leads to a cluster.
type Remote struct {
	// URL is the dashboard's. Transport adds the credentials.
	URL       *url.URL
	Transport http.RoundTripper
	// DialClient opens a connection to the head's client port. If it is nil, the proxy's tunnel is used.
	DialClient func(context.Context) (net.Conn, error)
}

// Refusal is a failure that trying again will not mend. Its text is a sentence for the user, with the remedy.
type Refusal struct {
	Status int
	Text   string
}

func (r *Refusal) Error() string { return r.Text }

// Connector serves one cluster.
type Connector struct {
	// Locate is called for each request and connection, since the cluster may come, go or be replaced.
	Locate func(context.Context) (Remote, error)
	// Hosts are the names under which the HTTP port answers. PathPrefix, if not empty, starts every path there.
	Hosts      []string
	PathPrefix string
	// App names a published port that takes the dashboard's place, or is empty.
	App string
	// Report gets the reason why a connection failed, unless that is the same as the last one.
	Report func(error)
	// RenewEvery is how often the proxy is shown the current credential while a stream is open. Zero means the default.
	RenewEvery time.Duration

	lastReported atomic.Pointer[string]
	// renewing is shared by all open streams.
	renewing inuse.Map[string, *time.Timer]
}

// report passes on a failure that differs from the last one. A success, which is nil, makes it forget that.
func (c *Connector) report(err error) {
	if err == nil {
		c.lastReported.Store(nil)
		return
	}
	text := err.Error()
	last := c.lastReported.Swap(new(text))
	isNew := last == nil || *last != text
	if isNew && !errors.Is(err, context.Canceled) {
		c.Report(err)
	}
}
