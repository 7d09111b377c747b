package proxy

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	clientconfig "sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/home"
	"github.com/rayguard/rayguard/internal/proxy/keys"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// newConfig connects the chain to the API server, and returns once it knows what it serves.
func newConfig(ctx context.Context, flags proxyconfig.Config, budget *limits.Budget, log *audit.Log) (Config, error) {
	config := Config{
		Budget:      budget,
		Audit:       log,
		Clock:       clock.RealClock{},
		Certificate: directory.Mounted(flags, pki.CertFile).Read,
		HideSecrets: flags.HideSecrets,
		PingAfter:   limits.PingAfter,
	}
	api, err := clientconfig.GetConfig()
	if err != nil {
		return config, fmt.Errorf("finding the API server: %w", err)
	}
	config.Reviewer, err = auth.New(api, config.Clock, auth.Options{OutageGrace: flags.OutageGrace, OneNamespace: !isShared(flags)})
	if err != nil {
		return config, err
	}
	ownKinds, err := lenient.NewOwnKindsClient(api)
	if err != nil {
		return config, err
	}
	config.Revocations = ReadRevocations(ownKinds, config.Clock, flags.OutageGrace)

	key := directory.Mounted(flags, proxyconfig.CookieKeyFile)
	box := func() (*seal.Box, error) { return seal.New([]byte(key.Read())) }
	if flags.SignIn != "" {
		config.SignIn, err = newFlow(ctx, flags, api, ownKinds, config, box)
		if err != nil {
			return config, err
		}
	}
	if !isShared(flags) {
		config.Directory = directory.NewDedicated(flags)
		config.Keys = keys.NewStore(ownKinds, nil, config.Clock, flags.OutageGrace)
		return config, nil
	}
	watched, err := keys.Watch(ctx, ownKinds)
	if err != nil {
		return config, err
	}
	config.Keys = keys.NewStore(ownKinds, watched, config.Clock, flags.OutageGrace)
	shared, err := directory.NewShared(ctx, flags, api, box)
	config.Directory = shared
	config.InternalHosts = flags.Hosts
	if err == nil && flags.HomeHost != "" {
		config.Home, err = home.New(ctx, flags, api, shared)
	}
	return config, err
}

// isShared tells a Shared proxy from a Dedicated one, which watches no routes.
func isShared(flags proxyconfig.Config) bool { return flags.Routes != "" }

func newFlow(
	ctx context.Context,
	flags proxyconfig.Config,
	api *rest.Config,
	ownKinds rest.Interface,
	config Config,
	box func() (*seal.Box, error),
) (*signin.Flow, error) {
	flow := &signin.Flow{
		Provider:     &signin.OpenShift{API: api, ClientID: flags.ClientID, SecretsDir: flags.SecretsDir, Reviewer: config.Reviewer},
		Parameters:   flags.OIDC.Parameters,
		Box:          box,
		Clock:        config.Clock,
		CallbackHost: flags.CallbackHost,
		PublicPort:   flags.PublicPort,
		SignOutURL:   flags.SignOutURL,
		Problem:      config.Audit.Problem,
	}
	if flags.SignIn == proxyconfig.SignInOIDC {
		flow.Provider = &signin.OIDC{Config: flags.OIDC, ClientID: flags.ClientID, SecretsDir: flags.SecretsDir}
	}
	var err error
	if isShared(flags) {
		flow.Store, err = signin.NewStore(ctx, ownKinds, signin.StoreConfig{
			Namespace:   flags.Namespace,
			Proxy:       flags.Name,
			Box:         box,
			Clock:       config.Clock,
			OutageGrace: flags.OutageGrace,
		})
	}
	return flow, err
}
