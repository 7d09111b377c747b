package proxy

import (
	"crypto/tls"
	"errors"
	"sync"

	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// mountedCertificate follows one that may arrive or be renewed at any time.
type mountedCertificate struct {
	certFile, keyFile *directory.File

	mu              sync.Mutex
	certPEM, keyPEM string
	// lastGood stays in use when the files no longer fit together.
	lastGood *tls.Certificate
}

func followCertificate(flags proxyconfig.Config, certFile, keyFile string) *mountedCertificate {
	return &mountedCertificate{certFile: directory.Mounted(flags, certFile), keyFile: directory.Mounted(flags, keyFile)}
}

func (c *mountedCertificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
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
		return nil, errors.New("no certificate with its key is mounted")
	}
	return c.lastGood, nil
}
