package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	clientconfig "sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/rayguard/rayguard/internal/kubeauth"
	"github.com/rayguard/rayguard/internal/limits"
	"github.com/rayguard/rayguard/internal/pki"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/home"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/seal"
)

const (
	shutdownTimeout = 20 * time.Second
	// assumedMemory is divided up when the container has no limit.
	assumedMemory = 512 << 20
)

// Run serves until ctx ends.
func Run(ctx context.Context, args []string, log *slog.Logger) error {
	config, err := proxyconfig.Parse(args)
	if err != nil {
		return err
	}
	if config.MemoryLimit > 0 {
		debug.SetMemoryLimit(config.MemoryLimit * 3 / 4) // The program's own pages count against the container too.
	}
	config.MemoryLimit = cmp.Or(config.MemoryLimit, assumedMemory)
	api, err := clientconfig.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the API server: %w", err)
	}
	certificate, err := certwatcher.New(filepath.Join(config.SecretsDir, pki.CertFile), filepath.Join(config.SecretsDir, pki.KeyFile))
	if err != nil {
		return fmt.Errorf("reading the serving certificate: %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	handler, err := newHandler(ctx, config, api, log, NewMetrics(registry))
	if err != nil {
		return err
	}
	admin := http.NewServeMux()
	admin.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
	admin.Handle("GET /metrics", handler.Reviewer.GuardMetrics(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), metricsRights(config)...))

	tlsConfig := &tls.Config{GetCertificate: certificate.GetCertificate, MinVersion: tls.VersionTLS12}
	config.TLS.Apply(tlsConfig)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return certificate.Start(ctx) })
	group.Go(func() error {
		return serve(ctx, newServer(config.Listen, handler, tlsConfig, log), config.MemoryLimit/4, config.Drain)
	})
	group.Go(func() error {
		return serve(ctx, newServer(config.AdminListen, admin, tlsConfig, log), config.MemoryLimit/32, config.Drain)
	})
	if config.RelayListen != "" {
		group.Go(func() error { return serveRelay(ctx, handler, config) })
	}
	defer handler.EndSessions()
	log.Info("serving", "address", config.Listen, "hosts", len(handler.Directory.Hosts()))
	return group.Wait()
}

// metricsRights lets a namespace's own monitoring read a Dedicated proxy, without a right across the cluster.
func metricsRights(config proxyconfig.Config) []kubeauth.Action {
	namespace, name, dedicated := strings.Cut(config.Cluster, "/")
	if !dedicated {
		return nil
	}
	return []kubeauth.Action{{Verb: directory.VerbRead, Group: directory.RayGroup, Resource: "rayclusters", Subresource: "metrics", Namespace: namespace, Name: name}}
}

func newHandler(ctx context.Context, config proxyconfig.Config, api *rest.Config, log *slog.Logger, metrics *Metrics) (*Handler, error) {
	reviewer, err := kubeauth.New(api, clock.RealClock{})
	if err != nil {
		return nil, err
	}
	handler := NewHandler(config.MemoryLimit/2, config.Routes != "")
	handler.Reviewer, handler.Clock, handler.Log, handler.Metrics = reviewer, clock.RealClock{}, log, metrics
	handler.HideSecrets = config.HideSecrets
	key := directory.Mounted(config, proxyconfig.CookieKeyFile)
	box := func() (*seal.Box, error) { return seal.New([]byte(key.Read())) }
	if config.SignIn != "" {
		var provider signin.Provider = &signin.OpenShift{API: api, ClientID: config.ClientID, SecretsDir: config.SecretsDir}
		if config.SignIn == proxyconfig.SignInOIDC {
			provider = &signin.OIDC{Config: config.OIDC, ClientID: config.ClientID, SecretsDir: config.SecretsDir}
		}
		handler.SignIn = &signin.Flow{Provider: provider, Box: box, Clock: handler.Clock, CallbackHost: config.CallbackHost, PublicPort: config.PublicPort}
	}
	if config.Routes == "" {
		handler.Directory = directory.NewDedicated(config)
		return handler, nil
	}
	shared, err := directory.NewShared(ctx, config, api, box)
	if handler.InternalHosts, handler.Directory = config.Hosts, shared; err == nil && config.HomeHost != "" {
		handler.Home, err = home.New(ctx, config, api, shared)
	}
	return handler, err
}

func serveRelay(ctx context.Context, handler *Handler, config proxyconfig.Config) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.RelayListen)
	if err != nil {
		return err
	}
	draining, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(config.Drain, stop) })
	handler.ServeRelay(draining, limits.NewListener(listener, config.MemoryLimit/16), config.TLS)
	return nil
}

// newServer sets no limit on how long a request takes: uploads are large, and log streams quiet.
func newServer(address string, handler http.Handler, tlsConfig *tls.Config, log *slog.Logger) *http.Server {
	server := &http.Server{
		Addr: address, Handler: handler, TLSConfig: tlsConfig.Clone(), Protocols: new(http.Protocols),
		ReadHeaderTimeout: limits.ReadHeaderTimeout, IdleTimeout: limits.IdleTimeout, MaxHeaderBytes: limits.HeaderBytes,
		ConnContext: limits.WithConnection, ConnState: limits.TrackState,
		// Routers' health checks would fill the log with failed handshakes.
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	server.Protocols.SetHTTP1(true) // Routers carry WebSockets over nothing else.
	return server
}

// serve lets callers without a right hold at most memory bytes.
func serve(ctx context.Context, server *http.Server, memory int64, drain time.Duration) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", server.Addr)
	if err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(limits.NewListener(listener, memory), "", "") }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	time.Sleep(drain) // Routers go on sending until they have seen the pod leave.
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(deadline); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
