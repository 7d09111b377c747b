package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"time"
)

// Subjects of the certificates that a cluster's CA signs.
const (
	// PodName is the common name of every Ray pod's certificate, since release 0.1.
	PodName   = "ray"
	ProxyName = "rayguard-proxy"
	// PluginName is the organization in a user's certificate. Release 0.1 made it the common name.
	PluginName = "kubectl-rayguard"
)

// maxCASize bounds what a tenant, who may edit a CA's Secret, can put into the Shared proxy's memory.
const maxCASize = 2 << 10

// Identity is how a proxy proves itself to one cluster's head and clients. It is in PEM form, and holds nothing secret.
type Identity struct {
	Cert, CA string
}

// KeepKey returns keyPEM if it is a usable key, and otherwise a new one.
func KeepKey(keyPEM []byte) ([]byte, error) {
	if _, err := parseKey(keyPEM); err == nil {
		return keyPEM, nil
	}
	pair, err := newKey()
	return pair.KeyPEM, err
}

func parseKey(keyPEM []byte) (*ecdsa.PrivateKey, error) {
	block, _ := pem.Decode(keyPEM)
	if block == nil {
		return nil, errors.New("there is no key")
	}
	if len(keyPEM) > maxKeySize {
		return nil, errNotECDSA
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if key, ok := parsed.(*ecdsa.PrivateKey); ok {
		return key, nil
	}
	return nil, errors.Join(errNotECDSA, err)
}

// Identity certifies a proxy's key for hosts. The same inputs give the same bytes, so the result is written only when they change.
func (a *Authority) Identity(keyPEM []byte, hosts []string) (Identity, error) {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Cert.Raw}) // Without whatever else its Secret's entry holds.
	if len(ca) > maxCASize {
		return Identity{}, fmt.Errorf("the CA's certificate has more than %d bytes: delete its Secret to get a new one", maxCASize)
	}
	key, err := parseKey(keyPEM)
	if err != nil {
		return Identity{}, err
	}
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return Identity{}, err
	}
	template := a.template(Request{CommonName: ProxyName, Hosts: hosts}, a.Cert.NotBefore.Add(clockSkew))
	pair := Pair{key: key}
	serial := sha256.Sum256(fmt.Appendf(nil, "%x %q %x", public, hosts, a.Cert.Raw))
	template.SerialNumber = new(big.Int).SetBytes(serial[:16])
	if err := pair.certify(template, a.Cert, deterministic{PrivateKey: a.key}); err != nil {
		return Identity{}, err
	}
	return Identity{Cert: string(pair.CertPEM), CA: string(ca)}, nil
}

// deterministic signs as RFC 6979 says, which is what Go does when it is given no source of randomness.
type deterministic struct{ *ecdsa.PrivateKey }

func (d deterministic) Sign(_ io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	return d.PrivateKey.Sign(nil, digest, options)
}

// TLS returns a configuration for gRPC that presents the certificate. As a client, it accepts only the cluster's own pods.
func (i Identity) TLS(keyPEM []byte) (*tls.Config, error) {
	certificate, err := tls.X509KeyPair([]byte(i.Cert), keyPEM)
	return &tls.Config{
		Certificates: []tls.Certificate{certificate},
		RootCAs:      Pool(i.CA),
		ServerName:   "localhost", // Every pod's certificate holds this name, whatever address the pod is reached at.
		NextProtos:   []string{"h2"},
		MinVersion:   tls.VersionTLS12,
	}, err
}

// CheckUser accepts a certificate that a user signed with the cluster's CA. It builds no chain,
// because Go compares issuer names byte for byte, and the CodeFlare SDK encodes the CA's name in another way.
func (i Identity) CheckUser(cert *x509.Certificate, now time.Time) error {
	block, _ := pem.Decode([]byte(i.CA))
	if block == nil {
		return errors.New("the cluster has no CA")
	}
	ca, err := x509.ParseCertificate(block.Bytes)
	switch {
	case err != nil || cert.CheckSignatureFrom(ca) != nil:
		return errors.New("the certificate is not from this cluster's CA")
	case now.Before(cert.NotBefore) || now.After(cert.NotAfter) || now.After(ca.NotAfter):
		return errors.New("the certificate has expired, or is not valid yet")
	case cert.Subject.CommonName == PodName && !IsFromPlugin(cert):
		return errors.New("the certificate is a Ray pod's, which any job can read")
	default:
		return nil
	}
}

// IsFromPlugin reports whether a certificate says that kubectl rayguard wrote it.
func IsFromPlugin(cert *x509.Certificate) bool {
	return cert.Subject.CommonName == PluginName || slices.Contains(cert.Subject.Organization, PluginName)
}

// Pool returns the certificates in a bundle, which is in PEM form.
func Pool(bundle string) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(bundle))
	return pool
}
