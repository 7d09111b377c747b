package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/secrets/pki"
)

func TestWhichCertificatesTheRelayAccepts(t *testing.T) {
	r := newRig(t, answers)
	now := r.clock.Now()
	ours, err := pki.NewAuthority("ours", now.Add(-2*time.Hour), 24*time.Hour)
	assert.NilError(t, err)
	theirs, err := pki.NewAuthority("theirs", now, time.Hour)
	assert.NilError(t, err)
	key, err := pki.KeepKey(nil)
	assert.NilError(t, err)
	identity, err := ours.Identity(key, []string{"demo"})
	assert.NilError(t, err)
	backend := directory.Backend{Client: directory.ClientPort{Identity: func() (pki.Identity, []byte) { return identity, key }}}
	config, err := relay{Config: r.config}.requireUserCertificate(backend, audit.Session{})
	assert.NilError(t, err)
	verify := func(ca *pki.Authority, name string, age time.Duration) error {
		pair, err := ca.Issue(pki.Request{CommonName: name, Validity: time.Minute}, now.Add(-age))
		assert.NilError(t, err)
		return config.VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{pair.Cert}})
	}

	assert.NilError(t, verify(ours, "alice", 0))
	assert.ErrorContains(t, verify(ours, pki.PodName, 0), "a Ray pod's")
	assert.ErrorContains(t, verify(ours, "alice", time.Hour), "expired")
	assert.ErrorContains(t, verify(theirs, "alice", 0), "not from this cluster's CA")
	assert.ErrorContains(t, config.VerifyConnection(tls.ConnectionState{}), "no certificate")
}
