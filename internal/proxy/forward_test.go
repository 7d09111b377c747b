package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/pki"
	"github.com/rayguard/rayguard/internal/proxy/directory"
)

// The same address is given for two clusters, as after a pod's address was reused.
func TestConnectionToOneHeadServesNoOtherCluster(t *testing.T) {
	key, err := pki.KeepKey(nil)
	assert.NilError(t, err)
	backends, head := map[string]*directory.Backend{}, httptest.NewUnstartedServer(http.HandlerFunc(answers))
	for _, name := range []string{"other", "own"} {
		ca, err := pki.NewAuthority(pki.ClusterCAName, time.Now(), time.Hour)
		assert.NilError(t, err)
		leaf, leafErr := ca.Issue(pki.Request{CommonName: pki.PodName, Hosts: []string{"localhost"}}, time.Now())
		identity, identityErr := ca.Identity(key, nil)
		pair, pairErr := tls.X509KeyPair(leaf.CertPEM, leaf.KeyPEM)
		assert.NilError(t, errors.Join(leafErr, identityErr, pairErr))
		head.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{}}
		backends[name] = &directory.Backend{Name: name, Address: head.Listener.Addr().String(), Client: directory.ClientPort{Identity: func() (pki.Identity, []byte) { return identity, key }}}
	}
	head.StartTLS()
	defer head.Close()
	transport := newTransport(dialWithTLS)
	get := func(name string) error {
		request, _ := http.NewRequestWithContext(context.WithValue(t.Context(), backendKey{}, backends[name]), http.MethodGet, "http://"+poolName(*backends[name]), nil)
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	assert.NilError(t, get("own"))
	assert.ErrorIs(t, get("other"), errHeadCertificate)
}
