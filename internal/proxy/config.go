package proxy

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	clientconfig "sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// newConfig connects the chain to the API server, and returns once it knows what it serves.
func newConfig(ctx context.Context, flags proxyconfig.Config, place placement, log *slog.Logger) (Config, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	config := Config{
		Budget:      limits.NewBudget(limits.Divide(flags.MemoryLimit).Requests),
		Audit:       audit.New(log, clock.RealClock{}, registry),
		Usage:       audit.NewUsage(clock.RealClock{}, registry),
		Metrics:     registry,
		Clock:       clock.RealClock{},
		Certificate: directory.Mounted(flags, pki.CertFile).Read,
		PingAfter:   limits.PingAfter,
	}
	api, err := clientconfig.GetConfig()
	if err != nil {
		return config, fmt.Errorf("finding the API server: %w", err)
	}
	config.Reviewer, err = auth.New(api, config.Clock, place.reviewOptions())
	if err != nil {
		return config, err
	}
	ownKinds, err := lenient.NewOwnKindsClient(api)
	if err != nil {
		return config, err
	}
	config.Revocations = ReadRevocations(ownKinds, config.Clock, flags.OutageGrace)
	if err := place.connect(ctx, &config, api, ownKinds); err != nil || flags.SignIn == "" {
		return config, err
	}
	config.SignIn = newFlow(flags, api, config)
	config.SignIn.Sessions = place.sessions(ctx, config, ownKinds)
	return config, nil
}

// awaitAPIServer says why the proxy does not start, which the watches would keep to themselves.
func awaitAPIServer(ctx context.Context, api rest.Interface) error {
	complaints := rate.Sometimes{Interval: 10 * time.Second}
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		_, err := api.Get().AbsPath("/version").Timeout(limits.DialTimeout).DoRaw(ctx)
		if err != nil {
			complaints.Do(func() { slog.Warn("waiting for the API server, without which the proxy cannot start", "error", err) })
		}
		return err == nil, nil
	})
}

func newFlow(flags proxyconfig.Config, api *rest.Config, config Config) *signin.Flow {
	flow := &signin.Flow{
		Provider:     &signin.OpenShift{API: api, ClientID: flags.ClientID, SecretsDir: flags.SecretsDir, Reviewer: config.Reviewer},
		Parameters:   flags.OIDC.AuthorizationParameters,
		Box:          directory.MountedBox(flags),
		Clock:        config.Clock,
		CallbackHost: flags.CallbackHost,
		PublicPort:   flags.PublicPort,
		SignOutURL:   flags.SignOutURL,
		Problem:      config.Audit.Problem,
	}
	if flags.SignIn == proxyconfig.SignInOIDC {
		flow.Provider = &signin.OIDC{Config: flags.OIDC, ClientID: flags.ClientID, SecretsDir: flags.SecretsDir}
	}
	return flow
}
