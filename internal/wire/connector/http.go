package connector

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/wire/duplex"
	"github.com/rayguard/rayguard/internal/wire/grpcwire"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
	"github.com/rayguard/rayguard/internal/wire/webguard"
)

// ServeDashboard serves the dashboard and the job API until ctx ends. Without a PathPrefix, it also does what ServeGRPC does.
func (c *Connector) ServeDashboard(ctx context.Context, listener net.Listener) {
	forward := http.StripPrefix(c.PathPrefix, http.HandlerFunc(c.forward))
	serve(ctx, listener, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.ProtoMajor > 1 && c.PathPrefix == "": // No browser speaks HTTP/2 without TLS.
			c.forwardGRPC(w, r)
		case c.isCrossOrigin(r):
			http.Error(w, "This address carries your credentials, so pages from elsewhere may not use it. Type it into the address bar.",
				http.StatusForbidden)
		case webguard.RefusesServiceWorker(w, r):
			http.Error(w, "Service workers are not allowed at this address.", http.StatusForbidden)
		default:
			forward.ServeHTTP(w, r)
		}
	})
}

func serve(ctx context.Context, listener net.Listener, handler http.HandlerFunc) {
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: handler, Protocols: tunnel.PlainHTTP2()}
	server.Protocols.SetHTTP1(true)
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()
	_ = server.Serve(listener) // It ends only with Close.
}

func (c *Connector) forward(w http.ResponseWriter, r *http.Request) {
	remote, err := c.Locate(r.Context())
	if err != nil {
		c.fail(w, r, err)
		return
	}
	forward := &httputil.ReverseProxy{
		Transport: webguard.Transport{Next: remote.Transport, CacheControl: "no-store"}, // Another program may have this port next.
		ErrorLog:  log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(remote.URL)
			removeCredentials(r.Out.Header)
		},
		ErrorHandler: c.fail,
	}
	rest, isApp := strings.CutPrefix(r.URL.EscapedPath(), proxyconfig.AppsPrefix)
	if c.App != "" {
		remote.URL = new(*remote.URL)
		remote.URL.Path += proxyconfig.AppsPrefix + c.App
		adaptToApp(forward, remote, c.PathPrefix)
	} else if isApp {
		name, _, _ := strings.Cut(rest, "/")
		adaptToApp(forward, remote, c.PathPrefix+proxyconfig.AppsPrefix+name)
	}
	defer c.keepRenewing()()
	duplex.Forward(forward, w, r)
}

// removeCredentials leaves only those that the Remote adds.
func removeCredentials(header http.Header) {
	header.Del("Cookie") // Browsers share cookies among all ports of a host, so those are other local programs'.
	header.Del("Authorization")
	if accesskey.InOwnHeader(header) != "" { // It would outrank the credential that we add.
		header.Del(accesskey.Header)
	}
}

// adaptToApp lets an application's own headers pass. It believes that it is at the root of the proxy's host, but is at mount here.
func adaptToApp(forward *httputil.ReverseProxy, remote Remote, mount string) {
	rewrite := forward.Rewrite
	forward.Transport = webguard.AppTransport{Next: remote.Transport}
	forward.Rewrite = func(r *httputil.ProxyRequest) {
		rewrite(r)
		r.Out.URL.RawQuery = r.In.URL.RawQuery
		if r.In.Header.Get("Origin") != "" { // isCrossOrigin has passed it.
			r.Out.Header.Set("Origin", remote.URL.Scheme+"://"+remote.URL.Host)
		}
	}
	forward.ModifyResponse = func(response *http.Response) error {
		response.Header.Del("Set-Cookie")
		response.Header.Set("Cache-Control", "no-store")
		if to, err := url.Parse(response.Header.Get("Location")); err == nil && isOnHost(to, remote.URL.Host) {
			to.Scheme = ""
			to.Host = ""
			to.User = nil
			response.Header.Set("Location", mount+"/"+strings.TrimLeft(to.String(), "/"))
		}
		return nil
	}
}

// isOnHost reports whether a redirect names host, or is an absolute path without a host.
func isOnHost(to *url.URL, host string) bool {
	return to.Host == host || (to.Host == "" && strings.HasPrefix(to.Path, "/"))
}

func (c *Connector) fail(w http.ResponseWriter, r *http.Request, err error) {
	c.report(err)
	refusal, isRefusal := errors.AsType[*Refusal](err)
	if !isRefusal {
		refusal = &Refusal{Status: http.StatusBadGateway, Text: "rayguard cannot reach the cluster: " + err.Error()}
	}
	if grpcwire.IsCall(r.Header) {
		grpcwire.Refuse(w, r, refusal.Status, refusal.Text)
	} else {
		http.Error(w, refusal.Text, refusal.Status)
	}
}

// isCrossOrigin reports a request that another web page caused, directly or by pointing its own name at loopback.
func (c *Connector) isCrossOrigin(r *http.Request) bool {
	host, _, _ := strings.Cut(r.Host, ":")
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if !slices.Contains(c.Hosts, host) {
		return true
	}
	self := "http://" + r.Host
	site := r.Header.Get("Sec-Fetch-Site")
	origin := r.Header.Get("Origin")
	referer := r.Referer()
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
