package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// Run serves until ctx ends.
func Run(ctx context.Context, args []string, log *slog.Logger) error {
	flags, err := proxyconfig.Parse(args)
	if err != nil {
		return err
	}
	memory := limits.Divide(flags.MemoryLimit)
	if flags.MemoryLimit > 0 {
		debug.SetMemoryLimit(memory.Heap)
	}
	certificate := followCertificate(flags, pki.CertFile, pki.KeyFile)
	if _, err := certificate.get(nil); err != nil {
		return fmt.Errorf("reading the serving certificate: %w", err)
	}
	// A stopping proxy still has to follow pods and rights, until its last answer has ended.
	running, stopRunning := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRunning()
	// Only during startup does the end of ctx stop it at once.
	started := context.AfterFunc(ctx, stopRunning)
	place := placementOf(flags)
	config, err := newConfig(running, flags, place, log)
	if err != nil {
		return err
	}
	started()
	defer config.flush(ctx)
	go wait.UntilWithContext(running, func(context.Context) { config.Audit.Summarize() }, audit.SummaryEvery)

	admin := newAdminHandler(place, config)
	tlsConfig := &tls.Config{GetCertificate: certificate.get, MinVersion: tls.VersionTLS12}
	flags.TLS.Apply(tlsConfig)

	listeners := &servers{budget: config.Budget, failed: make(chan error, 3)}
	usersErr := listeners.serveUsers(running, flags, config, tlsConfig, log)
	adminServer := newServer(running, admin, tlsConfig, log)
	adminErr := listeners.serveHTTPS(running, adminServer, flags.AdminListen, memory.AdminConnections, nil)
	if err := errors.Join(usersErr, adminErr); err != nil {
		return err
	}
	log.Info("serving", "address", flags.Listen)
	select {
	case err := <-listeners.failed:
		return err
	case <-ctx.Done():
	}
	time.Sleep(flags.Drain) // Routers go on sending until they have seen the pod leave.
	listeners.shutDown(flags.ShutdownTimeout, stopRunning)
	return nil
}

// flush writes what a stopping proxy has counted and buffered, in the time that the kubelet leaves it.
func (c Config) flush(ctx context.Context) {
	const left = 3 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), left)
	defer cancel()
	c.Audit.Summarize()
	if c.Runs == nil {
		return
	}
	var flushing sync.WaitGroup
	flushing.Go(func() { c.KeyUsage.Flush(ctx) })
	if c.Runs.Archive != nil {
		c.Runs.Archive.Flush(ctx)
	}
	flushing.Wait()
}

// newAdminHandler serves the health check and the metrics.
func newAdminHandler(place placement, config Config) http.Handler {
	metrics := promhttp.HandlerFor(config.Metrics, promhttp.HandlerOpts{})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", config.ServeHealth)
	mux.Handle("GET /metrics", config.Reviewer.GuardMetrics(metrics, place.metricsRights()...))
	return mux
}

// ServeHealth fails once a watch has stalled or the log cannot be written, so that the proxy is restarted.
// An API server that is away does not make it fail.
func (c Config) ServeHealth(w http.ResponseWriter, _ *http.Request) {
	switch {
	case !c.Audit.Works():
		http.Error(w, "the audit log cannot be written", http.StatusServiceUnavailable)
	case c.Keys.IsStalled() || (c.SignIn != nil && c.SignIn.Sessions.IsStalled()):
		http.Error(w, "a watch of the API server no longer brings changes", http.StatusServiceUnavailable)
	}
}
