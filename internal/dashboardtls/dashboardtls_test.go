package dashboardtls

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"gotest.tools/v3/fs"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/tests/harness"
)

func TestOnlyTheProxysCertificateReachesTheDashboard(t *testing.T) {
	authority := func() *pki.Authority {
		ca, err := pki.NewAuthority(pki.ClusterCAName, time.Now(), time.Hour)
		assert.NilError(t, err)
		return ca
	}
	ca := authority()
	head, err := ca.Issue(pki.Request{CommonName: "head"}, time.Now())
	assert.NilError(t, err)
	dir := fs.NewDir(t, "tls", fs.WithFiles(map[string]string{pki.CertFile: string(head.CertPEM), pki.KeyFile: string(head.KeyPEM), pki.CACertFile: string(ca.CertPEM)}))
	config, err := serverTLSConfig(dir.Path())
	assert.NilError(t, err)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = config
	server.StartTLS()
	defer server.Close()
	for name, c := range map[string]struct {
		ca       *pki.Authority
		request  pki.Request
		isServed bool
	}{
		"the proxy":                {ca, pki.Request{CommonName: pki.ProxyName}, true},
		"a pod":                    {ca, pki.Request{CommonName: "worker"}, false},
		"a user of the same name":  {ca, pki.Request{CommonName: pki.ProxyName, Organization: []string{pki.PluginName}}, false},
		"another cluster's caller": {authority(), pki.Request{CommonName: pki.ProxyName}, false},
	} {
		leaf, err := c.ca.Issue(c.request, time.Now())
		assert.NilError(t, err)
		certificate, err := tls.X509KeyPair(leaf.CertPEM, leaf.KeyPEM)
		assert.NilError(t, err)
		caller := &http.Transport{TLSClientConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, InsecureSkipVerify: true}}
		_, err = harness.Fetch(t.Context(), &http.Client{Transport: caller}, http.MethodGet, server.URL, "", "")
		assert.Check(t, (err == nil) == c.isServed, name)
	}
}
