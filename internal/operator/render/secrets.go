package render

import (
	"crypto/x509"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const servingValidity = 365 * 24 * time.Hour

// Keys is a Secret with key material, and when to look at it again.
type Keys struct {
	// Secret has the resource version of the stored one that it is based on, if there is one.
	Secret *corev1.Secret
	// CA is nil in a Secret without one.
	CA              *pki.Authority
	RenewAt, Expiry time.Time
}

// CA returns the cluster's CA. It keeps the key in current unless that is unusable.
func CA(cluster *rayv1.RayCluster, current map[string][]byte, now time.Time, validity time.Duration) (Keys, error) {
	ca, err := keepAuthority(current, pki.ClusterCAName, now, validity)
	if err != nil {
		return Keys{}, err
	}
	return Keys{CA: ca, RenewAt: pki.RenewAt(ca.Cert, validity), Expiry: ca.Cert.NotAfter, Secret: &corev1.Secret{
		ObjectMeta: ClusterMeta(cluster, names.Of(cluster).CASecret(cluster.UID)),
		Data:       map[string][]byte{pki.CACertFile: ca.CertPEM, pki.CAKeyFile: ca.KeyPEM},
	}}, nil
}

// Keys returns the proxy's cookie key, its key for heads and, unless service-ca issues it, its
// serving certificate. That has a CA of its own, so that whoever trusts the
// proxy notices nothing of a renewal. What is usable in current is kept.
func (p Proxy) Keys(current map[string][]byte, now time.Time) (Keys, error) {
	cookieKey := current[proxyconfig.CookieKeyFile]
	if len(cookieKey) != seal.KeySize {
		cookieKey = seal.NewKey()
	}
	identityKey, err := pki.KeepKey(current[proxyconfig.IdentityKeyFile])
	if err != nil {
		return Keys{}, err
	}
	data := map[string][]byte{proxyconfig.CookieKeyFile: cookieKey, proxyconfig.IdentityKeyFile: identityKey}
	keys := Keys{Secret: &corev1.Secret{ObjectMeta: p.meta(), Data: data}}
	if p.settings.ServiceCA {
		return keys, nil
	}
	ca, err := keepAuthority(current, "rayguard-proxy-ca", now, policy.DefaultValidity)
	if err != nil {
		return Keys{}, err
	}
	leaf, err := pki.ParsePair(current[pki.CertFile], current[pki.KeyFile])
	hosts := p.serviceNames()
	if err != nil || needsReissue(leaf.Cert, ca.Cert, hosts, now) {
		hosts = append(hosts, p.otherHosts()...)
		if leaf, err = ca.Issue(pki.Request{CommonName: pki.ProxyName, Hosts: hosts, Validity: servingValidity}, now); err != nil {
			return Keys{}, err
		}
	}
	data[pki.CACertFile] = ca.CertPEM
	data[pki.CAKeyFile] = ca.KeyPEM
	data[pki.CertFile] = leaf.CertPEM
	data[pki.KeyFile] = leaf.KeyPEM
	keys.CA = ca
	keys.RenewAt = pki.RenewAt(leaf.Cert, servingValidity)
	keys.Expiry = leaf.Cert.NotAfter
	return keys, nil
}

// needsReissue reports whether a serving certificate is due for renewal, is from another CA, or lacks one of hosts.
func needsReissue(cert, ca *x509.Certificate, hosts []string, now time.Time) bool {
	isDue := !now.Before(pki.RenewAt(cert, servingValidity))
	isMissing := func(host string) bool { return !slices.Contains(cert.DNSNames, host) }
	return isDue || cert.CheckSignatureFrom(ca) != nil || slices.ContainsFunc(hosts, isMissing)
}

// WithIdentity returns a Dedicated proxy's keys with its certificate from the cluster's CA, if it has one.
func (k Keys) WithIdentity(identity pki.Identity) Keys {
	if identity.Cert != "" {
		k.Secret = k.Secret.DeepCopy()
		k.Secret.Data[proxyconfig.IdentityCertFile] = []byte(identity.Cert)
		k.Secret.Data[proxyconfig.ClusterCAFile] = []byte(identity.CA)
	}
	return k
}

// KeysIn returns what a stored Secret holds, and renews nothing.
func KeysIn(secret *corev1.Secret) Keys {
	keys := Keys{Secret: secret}
	if ca, err := pki.ParseAuthority(secret.Data[pki.CACertFile], secret.Data[pki.CAKeyFile]); err == nil {
		keys.CA = ca
		keys.Expiry = ca.Cert.NotAfter
	}
	if leaf, err := pki.ParsePair(secret.Data[pki.CertFile], secret.Data[pki.KeyFile]); err == nil {
		keys.Expiry = leaf.Cert.NotAfter
	}
	return keys
}

func keepAuthority(current map[string][]byte, commonName string, now time.Time, validity time.Duration) (*pki.Authority, error) {
	if ca, err := pki.ParseAuthority(current[pki.CACertFile], current[pki.CAKeyFile]); err == nil {
		return ca.Renewed(now, validity)
	}
	return pki.NewAuthority(commonName, now, validity)
}
