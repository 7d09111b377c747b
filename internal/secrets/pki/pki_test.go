package pki

import (
	"crypto/x509"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

const year = 365 * 24 * time.Hour

func verify(leaf *Pair, ca *Authority, host string, usage x509.ExtKeyUsage, at time.Time) error {
	roots := x509.NewCertPool()
	roots.AddCert(ca.Cert)
	_, err := leaf.Cert.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{usage}})
	return err
}

func TestRenewalKeepsTheKeySoOldAndNewPodsTrustEachOther(t *testing.T) {
	start := time.Now()
	old, err := NewAuthority(ClusterCAName, start, 3*year)
	assert.NilError(t, err)
	same, err := old.Renewed(start.Add(year), 3*year)
	assert.NilError(t, err)
	assert.Assert(t, same == old)

	late := start.Add(2*year + time.Hour)
	renewed, err := old.Renewed(late, 3*year)
	assert.NilError(t, err)
	assert.Equal(t, renewed.KeyID(), old.KeyID())
	assert.Assert(t, renewed.Cert.NotAfter.After(start.Add(5*year)))
	for _, pair := range [][2]*Authority{{old, renewed}, {renewed, old}} {
		leaf, err := pair[0].Issue(Request{Hosts: []string{"head", "10.0.0.1"}}, late)
		assert.NilError(t, err)
		assert.NilError(t, verify(leaf, pair[1], "10.0.0.1", x509.ExtKeyUsageServerAuth, late))
	}

	shortened, err := old.Renewed(start, year)
	assert.NilError(t, err)
	assert.Assert(t, shortened.Cert.NotAfter.Before(start.Add(year+time.Second)))
	_, err = old.Issue(Request{}, start.Add(4*year))
	assert.ErrorContains(t, err, "the CA expired")
}

func TestClientCertificateCannotServeOrOutliveItsRequest(t *testing.T) {
	now := time.Now()
	ca, err := NewAuthority(ClusterCAName, now, year)
	assert.NilError(t, err)
	leaf, err := ca.Issue(Request{CommonName: "alice", Validity: time.Hour}, now)
	assert.NilError(t, err)
	assert.NilError(t, verify(leaf, ca, "", x509.ExtKeyUsageClientAuth, now))
	assert.ErrorContains(t, verify(leaf, ca, "", x509.ExtKeyUsageServerAuth, now), "usage")
	assert.ErrorContains(t, verify(leaf, ca, "", x509.ExtKeyUsageClientAuth, now.Add(2*time.Hour)), "expired")

	_, err = ParseAuthority(leaf.CertPEM, leaf.KeyPEM)
	assert.ErrorContains(t, err, "not a self-signed CA")
	_, err = ParseAuthority(ca.CertPEM, leaf.KeyPEM)
	assert.ErrorContains(t, err, "does not match")
}

func TestIdentityChangesOnlyWithItsInputs(t *testing.T) {
	ca, err := NewAuthority(ClusterCAName, time.Now(), time.Hour)
	assert.NilError(t, err)
	key, err := KeepKey(nil)
	assert.NilError(t, err)
	first, err := ca.Identity(key, []string{"a.example"})
	assert.NilError(t, err)
	ca.CertPEM = append(ca.CertPEM, 0xff) // As a tenant may leave it in the Secret.
	again, err := ca.Identity(key, []string{"a.example"})
	assert.Assert(t, err == nil && again == first, err)
	moved, err := ca.Identity(key, []string{"b.example"})
	assert.Assert(t, err == nil && moved != first, err)
}

func TestRelayTakesUsersCertificatesOnly(t *testing.T) {
	now := time.Now()
	ca, err := NewAuthority(ClusterCAName, now, 24*time.Hour)
	assert.NilError(t, err)
	for _, c := range []struct {
		request Request
		refusal string
	}{
		{Request{CommonName: "local"}, ""}, {Request{CommonName: PodName, Organization: []string{PluginName}}, ""},
		{Request{CommonName: PodName, Hosts: []string{"localhost"}}, "Ray pod's"}, {Request{CommonName: "alice", Validity: time.Minute}, "expired"},
	} {
		leaf, err := ca.Issue(c.request, now)
		assert.NilError(t, err)
		if err := (Identity{CA: string(ca.CertPEM)}).CheckUser(leaf.Cert, now.Add(time.Hour)); c.refusal == "" {
			assert.Check(t, err)
		} else {
			assert.ErrorContains(t, err, c.refusal)
		}
	}
}
