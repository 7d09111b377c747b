package connector

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/wire/grpcwire"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// ServeGRPC serves the published port serve-grpc until ctx ends.
func (c *Connector) ServeGRPC(ctx context.Context, listener net.Listener) {
	serve(ctx, listener, c.forwardGRPC)
}

// forwardGRPC speaks gRPC-Web to the proxy, so that no router between us needs HTTP/2 or trailers.
func (c *Connector) forwardGRPC(w http.ResponseWriter, r *http.Request) {
	if !grpcwire.IsCall(r.Header) {
		http.Error(w, "This address takes HTTP/2 only for gRPC.", http.StatusUnsupportedMediaType)
		return
	}
	remote, err := c.Locate(r.Context())
	if err != nil {
		c.fail(w, r, err)
		return
	}
	forward := &httputil.ReverseProxy{
		Transport: remote.Transport,
		ErrorLog:  log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			port := *remote.URL
			port.Path += proxyconfig.AppsPrefix + rayspec.ServeGRPCApp
			r.SetURL(&port)
			removeCredentials(r.Out.Header)
			grpcwire.AsWeb(r.Out.Header)
		},
		ModifyResponse: func(response *http.Response) error {
			if !grpcwire.IsWeb(response.Header) {
				return fmt.Errorf("the answer is %s, and not gRPC", response.Status)
			}
			grpcwire.FromWeb(response)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { c.fail(w, r, err) },
	}
	defer c.keepRenewing()()
	forward.ServeHTTP(w, r)
}
