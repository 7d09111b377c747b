package endpoint

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/rayguard/rayguard/internal/webguard"
)

// Local is an Endpoint on a loopback address.
type Local struct {
	URL    string
	server *http.Server
}

// Serve listens on port, or on a free one for 0. Only paths under secretPath are served.
func Serve(ctx context.Context, endpoint Endpoint, port uint16, secretPath string) (*Local, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --port", err)
	}
	forward := http.StripPrefix(secretPath, &httputil.ReverseProxy{
		Transport: webguard.Transport{Next: endpoint.Transport, CacheControl: "no-store"}, // Another program may have this port next.
		ErrorLog:  log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(endpoint.URL)
			// Browsers share cookies among all ports of a host, so those are other local programs'.
			r.Out.Header.Del("Cookie")
			r.Out.Header.Del("Authorization")
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "kubectl rayguard cannot reach the cluster: "+err.Error(), http.StatusBadGateway)
		},
	})
	local := &Local{URL: "http://" + listener.Addr().String() + secretPath, server: &http.Server{
		ReadHeaderTimeout: 10 * time.Second,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isCrossOrigin(r) {
				http.Error(w, "This address carries your credentials, so pages from elsewhere may not use it. Type it into the address bar.", http.StatusForbidden)
				return
			}
			if webguard.RefusesServiceWorker(w, r) {
				http.Error(w, "Service workers are not allowed at this address.", http.StatusForbidden)
				return
			}
			forward.ServeHTTP(w, r)
		}),
	}}
	go func() { _ = local.server.Serve(listener) }() // It ends only with Close.
	return local, nil
}

// Close stops serving.
func (l *Local) Close() { _ = l.server.Close() }

// isCrossOrigin reports a request that another web page caused, directly or by pointing its own name at loopback.
func isCrossOrigin(r *http.Request) bool {
	if host, _, _ := strings.Cut(r.Host, ":"); host != "127.0.0.1" && host != "localhost" {
		return true
	}
	self := "http://" + r.Host
	site, origin, referer := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin"), r.Referer()
	switch {
	case site != "":
		return site != "same-origin" && site != "none"
	case origin != "":
		return origin != self
	case referer != "":
		return !strings.HasPrefix(referer, self+"/")
	default:
		// A browser that does not say where a request comes from may only open the first page.
		return strings.HasPrefix(r.UserAgent(), "Mozilla") && r.URL.Path != "/"
	}
}
