package connector

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"time"
)

// Transport calls the proxy. It keeps to HTTP/1.1, over which alone routers carry WebSockets.
// It says so in every TLS handshake, because Traefik's Gateway drops a call to a wildcard host that names no protocol.
type Transport struct{ *http.Transport }

// NewTransport verifies the proxy with roots.
func NewTransport(roots *x509.CertPool) *Transport {
	const connectTimeout = 10 * time.Second
	return &Transport{Transport: &http.Transport{
		Proxy:       http.ProxyFromEnvironment,
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig: &tls.Config{
			RootCAs:    roots,
			MinVersion: tls.VersionTLS12,
			NextProtos: []string{"http/1.1"},
		},
		TLSHandshakeTimeout:    connectTimeout,
		DisableCompression:     true,
		IdleConnTimeout:        time.Minute,
		MaxIdleConnsPerHost:    16,
		MaxResponseHeaderBytes: 64 << 10,
	}}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if upgrade := r.Header.Values("Upgrade"); upgrade != nil {
		// net/http names no protocol for a WebSocket. In lower case it overlooks the header, and servers do not.
		r = r.Clone(r.Context())
		r.Header.Del("Upgrade")
		r.Header["upgrade"] = upgrade
	}
	return t.Transport.RoundTrip(r)
}

// Get follows no redirect, since transport may add a credential to every request.
func Get(ctx context.Context, transport http.RoundTripper, address *url.URL) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	return transport.RoundTrip(request)
}
