package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Request describes a certificate to issue.
type Request struct {
	CommonName   string
	Organization []string
	// Hosts are DNS names and IP addresses. A certificate without any is for a client only.
	Hosts []string
	// Validity is cut to the CA's remaining life. Zero means all of that.
	Validity time.Duration
}

// Issue makes a new key and a certificate for it.
func (a *Authority) Issue(request Request, now time.Time) (*Pair, error) {
	if !now.Before(a.Cert.NotAfter) {
		return nil, fmt.Errorf("the CA expired on %s: check that the rayguard operator is running, as it renews the CA",
			a.Cert.NotAfter.Format(time.RFC3339))
	}
	pair, err := newKey()
	if err != nil {
		return nil, err
	}
	if err := pair.certify(a.template(request, now), a.Cert, a.key); err != nil {
		return nil, err
	}
	return &pair, nil
}

func (a *Authority) template(request Request, now time.Time) *x509.Certificate {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: request.CommonName, Organization: request.Organization},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              a.Cert.NotAfter,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	if end := now.Add(request.Validity); request.Validity > 0 && end.Before(template.NotAfter) {
		template.NotAfter = end
	}
	if len(request.Hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range request.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}

// WriteFiles puts a certificate, its key and the CA's certificate into dir. It
// replaces earlier ones, whatever their mode.
func (a *Authority) WriteFiles(dir string, leaf *Pair, mode os.FileMode) error {
	for name, content := range map[string][]byte{CACertFile: a.CertPEM, CertFile: leaf.CertPEM, KeyFile: leaf.KeyPEM} {
		path := filepath.Join(dir, name)
		if err := os.Remove(path); err != nil && !os.IsNotExist(err) {
			return err
		}
		if err := os.WriteFile(path, content, mode); err != nil {
			return err
		}
		// The umask must not hide the files from a container with another UID.
		if err := os.Chmod(path, mode); err != nil {
			return err
		}
	}
	return nil
}

// RayEnv returns, as name and value, the variables that make Ray use the files in dir.
func RayEnv(dir string) [][2]string {
	return [][2]string{
		{"RAY_USE_TLS", "1"},
		{"RAY_TLS_SERVER_CERT", filepath.Join(dir, CertFile)},
		{"RAY_TLS_SERVER_KEY", filepath.Join(dir, KeyFile)},
		{"RAY_TLS_CA_CERT", filepath.Join(dir, CACertFile)},
	}
}

// Receipt is the termination message of the container that issues a pod's certificate.
// From it the operator learns which CA the pod trusts, and until when.
type Receipt struct {
	CAKeyID  string    `json:"caKeyID"`
	NotAfter time.Time `json:"notAfter"`
}
