// Package dashboardtls is `rayguard dashboard-tls`, the sidecar that puts mutual TLS in front of
// a head's dashboard, which speaks only plain HTTP. It passes bytes on, and reads none of them.
package dashboardtls

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
)

const connectTimeout = 10 * time.Second

// Run serves until ctx ends.
func Run(ctx context.Context, args []string, log *slog.Logger) error {
	flags := flag.NewFlagSet("rayguard dashboard-tls", flag.ContinueOnError)
	listen := flags.String("listen", fmt.Sprint(":", names.DashboardTLSPort), "address for the proxy")
	port := flags.Int("dashboard-port", rayspec.DefaultDashboardPort, "the port of Ray's dashboard, at the address in "+names.EnvPodIP)
	dir := flags.String("cert-dir", names.TLSMountPath, "folder with the pod's tls.crt, tls.key and ca.crt")
	if err := flags.Parse(args); err != nil {
		return err
	}
	// Not loopback, since the dashboard may listen on the pod's address alone. Such a connection does not leave the pod either.
	address, err := netip.ParseAddr(os.Getenv(names.EnvPodIP))
	if err != nil {
		return fmt.Errorf("set %s from the pod's status.podIP: %w", names.EnvPodIP, err)
	}
	config, err := serverTLSConfig(*dir)
	if err != nil {
		return fmt.Errorf("reading the pod's certificate in %s: %w", *dir, err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *listen)
	if err != nil {
		return err
	}
	dashboard := net.JoinHostPort(address.String(), strconv.Itoa(*port))
	log.Info("serving", "address", *listen, "dashboard", dashboard)
	reports := rate.Sometimes{Interval: time.Minute}
	tunnel.Accept(ctx, listener, func(conn net.Conn) {
		if err := serve(ctx, tls.Server(conn, config), dashboard); err != nil {
			reports.Do(func() { log.Warn("a connection failed", "peer", conn.RemoteAddr().String(), "error", err) })
		}
	})
	return nil
}

// serverTLSConfig accepts only the proxy's certificate, and not those of pods and users, which the same CA signs.
func serverTLSConfig(dir string) (*tls.Config, error) {
	certificate, certificateErr := tls.LoadX509KeyPair(filepath.Join(dir, pki.CertFile), filepath.Join(dir, pki.KeyFile))
	ca, caErr := os.ReadFile(filepath.Join(dir, pki.CACertFile))
	return &tls.Config{
		Certificates:           []tls.Certificate{certificate},
		ClientCAs:              pki.Pool(string(ca)),
		ClientAuth:             tls.RequireAndVerifyClientCert,
		MinVersion:             tls.VersionTLS13,
		SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			caller := state.PeerCertificates[0]
			if caller.Subject.CommonName != pki.ProxyName || pki.IsFromPlugin(caller) {
				return errors.New("the certificate is not the proxy's")
			}
			return nil
		},
	}, errors.Join(certificateErr, caErr)
}

func serve(ctx context.Context, proxy *tls.Conn, dashboard string) error {
	defer proxy.Close()
	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := proxy.HandshakeContext(connecting); err != nil {
		return err
	}
	ray, err := new(net.Dialer).DialContext(connecting, "tcp", dashboard)
	if err != nil {
		return err
	}
	tunnel.Pipe(ctx, proxy, ray)
	return nil
}
