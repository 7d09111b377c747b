package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"

	"golang.org/x/net/http2"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/pki"
)

// greeting opens HTTP/2, and so gRPC: the preface, and an empty SETTINGS frame.
const greeting = http2.ClientPreface + "\x00\x00\x00\x04\x00\x00\x00\x00\x00"

// NewTLS returns a tester that greets a head's client port without a certificate. It makes no call.
func NewTLS() *Tester[v1alpha1.HeadTestResult] { return newTester(0, tryWithoutCertificate) }

func tryWithoutCertificate(ctx context.Context, target Target) v1alpha1.HeadTestResult {
	if greet(ctx, new(net.Dialer).DialContext, target.Address) == nil {
		return v1alpha1.HeadAccepted
	}
	askedForCertificate := false
	isRay := false
	dialer := &tls.Dialer{Config: &tls.Config{
		InsecureSkipVerify: true, //nolint:gosec // Nothing secret is sent, and the question is whom the server accepts.
		NextProtos:         []string{http2.NextProtoTLS},
		// A mesh's sidecar asks for a certificate too, whatever Ray does behind it.
		VerifyConnection: func(state tls.ConnectionState) error {
			isRay = isIssuedBy(state.PeerCertificates[0], target.CA)
			return nil
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			askedForCertificate = true
			return &tls.Certificate{}, nil
		},
	}}
	err := greet(ctx, dialer.DialContext, target.Address)
	switch {
	case err == nil:
		return v1alpha1.HeadAccepted
	case askedForCertificate && isRay && ctx.Err() == nil: // Silence is no refusal.
		return v1alpha1.HeadRefused
	default:
		return ""
	}
}

// greet returns nil if the server answers in HTTP/2.
func greet(ctx context.Context, dial func(ctx context.Context, network, address string) (net.Conn, error), address string) error {
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	stopClosing := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stopClosing()
	if _, err := io.WriteString(conn, greeting); err != nil {
		return err
	}
	frame, err := http2.ReadFrameHeader(conn)
	if err == nil && frame.Type != http2.FrameSettings {
		return errors.New("the answer is not HTTP/2")
	}
	return err
}

func isIssuedBy(cert *x509.Certificate, caPEM string) bool {
	_, err := cert.Verify(x509.VerifyOptions{Roots: pki.Pool(caPEM)})
	return err == nil
}
