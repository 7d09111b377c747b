package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	clientconfig "sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/rayguard/rayguard/internal/kubeauth"
	"github.com/rayguard/rayguard/internal/limits"
	"github.com/rayguard/rayguard/internal/pki"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/home"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/seal"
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
	if flags.MemoryLimit > 0 && flags.Routes != "" { // A Shared proxy carries models' traffic with a small heap, so it would collect all the time.
		debug.SetGCPercent(400)
	}
	certificate, err := certwatcher.New(filepath.Join(flags.SecretsDir, pki.CertFile), filepath.Join(flags.SecretsDir, pki.KeyFile))
	if err != nil {
		return fmt.Errorf("reading the serving certificate: %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A stopping proxy still has to follow pods and rights, until its last answer has ended.
	running, stopRunning := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRunning()
	started := context.AfterFunc(ctx, stopRunning)
	config, err := newConfig(running, flags, limits.NewBudget(memory.Requests), audit.New(log, clock.RealClock{}, registry))
	if err != nil {
		return err
	}
	started()
	defer config.Audit.Summarize()
	go wait.UntilWithContext(running, func(context.Context) { config.Audit.Summarize() }, audit.SummaryEvery)

	admin := http.NewServeMux()
	admin.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
	admin.Handle("GET /metrics", config.Reviewer.GuardMetrics(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), metricsRights(flags)...))
	tlsConfig := &tls.Config{GetCertificate: certificate.GetCertificate, MinVersion: tls.VersionTLS12}
	flags.TLS.Apply(tlsConfig)

	listeners := &servers{budget: config.Budget, failed: make(chan error, 1)}
	go func() { listeners.fail(certificate.Start(running)) }()
	err = errors.Join(
		listeners.serveHTTPS(running, newServer(running, NewHandler(config), tlsConfig, log), flags.Listen, memory.Connections),
		listeners.serveHTTPS(running, newServer(running, admin, tlsConfig, log), flags.AdminListen, memory.AdminConnections))
	if flags.RelayListen != "" {
		err = errors.Join(err, listeners.serveRelay(running, relay{Config: config, profile: flags.TLS}, flags.RelayListen, memory.RelayConnections))
	}
	if err != nil {
		return err
	}
	log.Info("serving", "address", flags.Listen, "hosts", len(config.Directory.Hosts()))
	select {
	case err := <-listeners.failed:
		return err
	case <-ctx.Done():
	}
	time.Sleep(flags.Drain) // Routers go on sending until they have seen the pod leave.
	listeners.shutDown(flags.ShutdownTimeout, stopRunning)
	return nil
}

// metricsRights lets a namespace's own monitoring read a Dedicated proxy, without a right across the cluster.
func metricsRights(config proxyconfig.Config) []kubeauth.Action {
	namespace, name, dedicated := strings.Cut(config.Cluster, "/")
	if !dedicated {
		return nil
	}
	return []kubeauth.Action{{Verb: directory.VerbRead, Group: directory.RayGroup, Resource: "rayclusters", Subresource: "metrics", Namespace: namespace, Name: name}}
}

func newConfig(ctx context.Context, flags proxyconfig.Config, budget *limits.Budget, log *audit.Log) (Config, error) {
	config := Config{Budget: budget, Audit: log, Clock: clock.RealClock{}, HideSecrets: flags.HideSecrets, PingAfter: limits.PingAfter}
	api, err := clientconfig.GetConfig()
	if err != nil {
		return config, fmt.Errorf("finding the API server: %w", err)
	}
	config.Reviewer, err = kubeauth.New(api, config.Clock, kubeauth.Options{OutageGrace: flags.OutageGrace})
	if err != nil {
		return config, err
	}
	key := directory.Mounted(flags, proxyconfig.CookieKeyFile)
	box := func() (*seal.Box, error) { return seal.New([]byte(key.Read())) }
	if flags.SignIn != "" {
		config.SignIn, err = newFlow(ctx, flags, api, config, box)
		if err != nil {
			return config, err
		}
	}
	if flags.Routes == "" {
		config.Directory = directory.NewDedicated(flags)
		return config, nil
	}
	shared, err := directory.NewShared(ctx, flags, api, box)
	config.Directory = shared
	config.InternalHosts = flags.Hosts
	if err == nil && flags.HomeHost != "" {
		config.Home, err = home.New(ctx, flags, api, shared)
	}
	return config, err
}

func newFlow(ctx context.Context, flags proxyconfig.Config, api *rest.Config, config Config, box func() (*seal.Box, error)) (_ *signin.Flow, err error) {
	flow := &signin.Flow{
		Provider:     &signin.OpenShift{API: api, ClientID: flags.ClientID, SecretsDir: flags.SecretsDir, Reviewer: config.Reviewer},
		Parameters:   flags.OIDC.Parameters,
		Box:          box,
		Clock:        config.Clock,
		CallbackHost: flags.CallbackHost,
		PublicPort:   flags.PublicPort,
		Problem:      config.Audit.Problem,
	}
	if flags.SignIn == proxyconfig.SignInOIDC {
		flow.Provider = &signin.OIDC{Config: flags.OIDC, ClientID: flags.ClientID, SecretsDir: flags.SecretsDir}
	}
	if flags.Routes != "" {
		flow.Store, err = signin.NewStore(ctx, api, signin.StoreConfig{Namespace: flags.Namespace, Proxy: flags.Name, Box: box, Clock: config.Clock})
	}
	return flow, err
}
