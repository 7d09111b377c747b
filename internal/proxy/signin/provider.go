package signin

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	_ "golang.org/x/crypto/x509roots/fallback" // The image has no CA bundle.
	"golang.org/x/oauth2"

	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const (
	discoveryTTL = 10 * time.Minute
	failureTTL   = 2 * time.Second
)

// Provider is an OAuth server.
type Provider interface {
	// Client returns the server's endpoints with our credentials, and the HTTP client that trusts it.
	Client(ctx context.Context) (oauth2.Config, *http.Client, error)
	// Identify turns the server's answer into a session. nonce is empty for the answer to a refresh.
	// Its error is shown to the user, unless it is ErrUnavailable.
	Identify(ctx context.Context, token *oauth2.Token, nonce string) (Session, error)
	// EndSessionURL returns where a browser signs out of the server itself. It is empty if the server offers no such address.
	EndSessionURL(ctx context.Context) string
}

// discovered remembers a provider's metadata. Anyone can start a sign-in, so
// failures are remembered too, briefly.
type discovered[T oidcServer | openShiftServer] struct {
	mu    sync.Mutex
	value T
	err   error
	until time.Time
}

func (d *discovered[T]) get(ctx context.Context, discover func(context.Context) (T, error)) (T, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Now().After(d.until) {
		detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.ProviderTimeout)
		defer cancel()
		d.value, d.err = discover(detached)
		d.until = time.Now().Add(discoveryTTL)
		if d.err != nil {
			d.until = time.Now().Add(failureTTL)
		}
	}
	return d.value, d.err
}

// clientTrusting honours the cluster's proxy settings, and trusts the public CAs, that proxy's and those in bundles.
func clientTrusting(secretsDir string, bundles ...[]byte) *http.Client {
	system, _ := x509.SystemCertPool()
	roots := cmp.Or(system, x509.NewCertPool())
	httpProxyCA, _ := os.ReadFile(filepath.Join(secretsDir, proxyconfig.HTTPProxyCAFile)) // Most clusters have none.
	for _, bundle := range append(bundles, httpProxyCA) {
		roots.AppendCertsFromPEM(bundle)
	}
	return &http.Client{Timeout: limits.ProviderTimeout, Transport: &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		IdleConnTimeout: time.Minute,
	}}
}
