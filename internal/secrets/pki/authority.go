// Package pki makes and reads the ECDSA P-256 authorities and certificates that
// rayguard hands out. It never talks to Kubernetes.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"time"
)

// Keys in Secrets, and file names in volumes.
const (
	CACertFile = "ca.crt"
	CAKeyFile  = "ca.key"
	CertFile   = "tls.crt"
	KeyFile    = "tls.key"
)

// ClusterCAName is the subject that the CodeFlare SDK writes as the issuer of its certificates.
const ClusterCAName = "root-ca"

// maxKeySize is above any ECDSA key in PEM. A tenant can edit its own Secrets, and a huge RSA key takes minutes to check.
const maxKeySize = 1 << 10

var errNotECDSA = errors.New("the key is not an ECDSA key")

const clockSkew = 5 * time.Minute

// Pair is a certificate with its key.
type Pair struct {
	Cert    *x509.Certificate
	CertPEM []byte
	KeyPEM  []byte
	key     *ecdsa.PrivateKey
}

// Authority is a Pair that can sign.
type Authority struct{ Pair }

// NewAuthority makes a self-signed CA with a new key.
func NewAuthority(commonName string, now time.Time, validity time.Duration) (*Authority, error) {
	pair, err := newKey()
	if err != nil {
		return nil, err
	}
	return selfSign(pair, commonName, now, validity)
}

// ParseAuthority reads a CA, expired or not, and checks that the key is its own.
func ParseAuthority(certPEM, keyPEM []byte) (*Authority, error) {
	pair, err := ParsePair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	if err := pair.Cert.CheckSignatureFrom(pair.Cert); err != nil {
		return nil, fmt.Errorf("the certificate is not a self-signed CA: %w", err)
	}
	return &Authority{Pair: *pair}, nil
}

// ParsePair reads a certificate and checks that the key is its own.
func ParsePair(certPEM, keyPEM []byte) (*Pair, error) {
	if len(keyPEM) > maxKeySize {
		return nil, errNotECDSA
	}
	parsed, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	key, ok := parsed.PrivateKey.(*ecdsa.PrivateKey)
	if !ok {
		return nil, errNotECDSA
	}
	return &Pair{Cert: parsed.Leaf, CertPEM: certPEM, KeyPEM: keyPEM, key: key}, nil
}

// RenewAt is when a certificate has a third of validity left.
func RenewAt(cert *x509.Certificate, validity time.Duration) time.Time {
	return cert.NotAfter.Add(-validity / 3)
}

// Renewed returns a itself while its remaining life suits validity, and otherwise
// a new certificate for the same key, which verifies all that a has signed.
func (a *Authority) Renewed(now time.Time, validity time.Duration) (*Authority, error) {
	outlivesPolicy := a.Cert.NotAfter.After(now.Add(validity + clockSkew))
	if now.Before(RenewAt(a.Cert, validity)) && !outlivesPolicy {
		return a, nil
	}
	return selfSign(a.Pair, a.Cert.Subject.CommonName, now, validity)
}

// KeyID identifies the CA's key. It stays the same across renewals and is not secret.
func (a *Authority) KeyID() string {
	sum := sha256.Sum256(a.Cert.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:8])
}

func selfSign(pair Pair, commonName string, now time.Time, validity time.Duration) (*Authority, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(validity),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	if err := pair.certify(template, template, pair.key); err != nil {
		return nil, err
	}
	return &Authority{Pair: pair}, nil
}

func newKey() (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, fmt.Errorf("generating a key: %w", err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return Pair{}, fmt.Errorf("encoding a key: %w", err)
	}
	return Pair{key: key, KeyPEM: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})}, nil
}

func (p *Pair) certify(template, issuer *x509.Certificate, issuerKey crypto.Signer) error {
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, p.key.Public(), issuerKey)
	if err != nil {
		return fmt.Errorf("signing a certificate: %w", err)
	}
	p.CertPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	p.Cert, err = x509.ParseCertificate(der)
	return err
}
