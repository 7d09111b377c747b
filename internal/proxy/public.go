package proxy

import (
	"crypto/tls"
	"errors"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// withoutRouter is for callers that come straight through a load balancer.
// It drops their X-Forwarded headers, since no router has set those.
func withoutRouter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Forwarded-") })
		next.ServeHTTP(w, r)
	})
}

// publicCertificate follows the admin's certificate, which may arrive or be renewed at any time.
type publicCertificate struct {
	certFile, keyFile *directory.File

	mu              sync.Mutex
	certPEM, keyPEM string
	// lastGood stays in use when the files no longer fit together.
	lastGood *tls.Certificate
}

func newPublicCertificate(flags proxyconfig.Config) *publicCertificate {
	return &publicCertificate{
		certFile: directory.Mounted(flags, proxyconfig.PublicCertFile),
		keyFile:  directory.Mounted(flags, proxyconfig.PublicKeyFile),
	}
}

func (c *publicCertificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	certPEM := c.certFile.Read()
	keyPEM := c.keyFile.Read()
	if certPEM != c.certPEM || keyPEM != c.keyPEM {
		c.certPEM = certPEM
		c.keyPEM = keyPEM
		if pair, err := tls.X509KeyPair([]byte(certPEM), []byte(keyPEM)); err == nil {
			c.lastGood = &pair
		}
	}
	if c.lastGood == nil {
		return nil, errors.New("the load balancer has no usable certificate")
	}
	return c.lastGood, nil
}
