package proxy

import (
	"context"
	"log/slog"
	"runtime/debug"
	"strings"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/archive"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/home"
	"github.com/rayguard/rayguard/internal/proxy/keys"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/recorder"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// placement is all that differs between a Shared and a Dedicated proxy.
type placement interface {
	reviewOptions() auth.Options
	// metricsRights open the metrics, beside the right to get /metrics.
	metricsRights() []auth.Action
	// connect adds what the proxy serves, and where it finds keys.
	connect(ctx context.Context, config *Config, api *rest.Config, ownKinds rest.Interface) error
	sessions(ctx context.Context, config Config, ownKinds rest.Interface) signin.Sessions
}

func placementOf(flags proxyconfig.Config) placement {
	if flags.Cluster != "" {
		return dedicated{flags}
	}
	return shared{flags}
}

// shared serves many clusters, from the operator's namespace.
type shared struct{ flags proxyconfig.Config }

func (s shared) reviewOptions() auth.Options { return auth.Options{OutageGrace: s.flags.OutageGrace} }

func (shared) metricsRights() []auth.Action { return nil }

func (s shared) connect(ctx context.Context, config *Config, api *rest.Config, ownKinds rest.Interface) error {
	if s.flags.MemoryLimit > 0 {
		debug.SetGCPercent(400) // It carries models' traffic with a small heap, and would otherwise collect garbage all the time.
	}
	if err := awaitAPIServer(ctx, ownKinds); err != nil {
		return err
	}
	watched, err := keys.Watch(ctx, ownKinds, config.Budget)
	if err != nil {
		return err
	}
	sites, err := directory.NewShared(ctx, s.flags, api, ownKinds, config.Budget)
	config.Directory = sites
	config.Keys = keys.NewStore(ownKinds, watched, config.Clock, s.flags.OutageGrace)
	config.InternalHosts = s.flags.Hosts
	config.TakesGRPC = true
	if err == nil && s.flags.HomeHost != "" {
		config.Home, err = home.New(ctx, s.flags, api, sites, config.Budget)
	}
	if err != nil {
		return err
	}
	s.startRecording(ctx, config, ownKinds)
	return nil
}

func (s shared) startRecording(ctx context.Context, config *Config, ownKinds rest.Interface) {
	config.KeyUsage = recorder.NewKeyUsage(ownKinds)
	go wait.UntilWithContext(ctx, config.KeyUsage.Flush, limits.CountKeysEvery)
	config.Runs = &recorder.Follower{
		Recorder:  recorder.New(ownKinds, s.flags.Name),
		Directory: config.Directory,
		Fetch:     newDashboard(forwarder{}, nil).fetch,
	}
	if config.Home != nil {
		config.Runs.HomeURL = config.Home.URLOf(config.Home.Host)
	}
	if s.flags.Archive.Bucket != "" {
		bucket, err := archive.Open(s.flags)
		if err != nil { // No fault of the archive may stop the proxy.
			slog.Error("the policy's history.archive cannot be used", "error", err)
		} else {
			config.Runs.Archive = archive.New(bucket, config.Metrics)
			config.Audit.CopyTo(config.Runs.Archive.Audit)
			go wait.UntilWithContext(ctx, config.Runs.Archive.Flush, limits.ArchiveEvery)
		}
	}
	config.Runs.Start(ctx, config.Budget)
}

func (s shared) sessions(ctx context.Context, config Config, ownKinds rest.Interface) signin.Sessions {
	return &signin.Stored{Flow: config.SignIn, Store: signin.NewStore(ctx, ownKinds, signin.StoreConfig{
		Namespace:   s.flags.Namespace,
		Proxy:       s.flags.Name,
		Box:         config.SignIn.Box,
		Clock:       config.Clock,
		Budget:      config.Budget,
		OutageGrace: s.flags.OutageGrace,
	})}
}

// dedicated serves one cluster. It runs in that cluster's namespace, and has no rights outside it.
type dedicated struct{ flags proxyconfig.Config }

func (d dedicated) reviewOptions() auth.Options {
	return auth.Options{OutageGrace: d.flags.OutageGrace, OneNamespace: true}
}

func (d dedicated) metricsRights() []auth.Action {
	right := auth.Action{Verb: directory.VerbRead, Group: directory.RayGroup, Resource: names.RayClusters, Subresource: "metrics"}
	right.Namespace, right.Name, _ = strings.Cut(d.flags.Cluster, "/")
	return []auth.Action{right}
}

func (d dedicated) connect(_ context.Context, config *Config, _ *rest.Config, ownKinds rest.Interface) error {
	config.Directory = directory.NewDedicated(d.flags)
	config.Keys = keys.NewStore(ownKinds, nil, config.Clock, d.flags.OutageGrace)
	return nil
}

func (dedicated) sessions(_ context.Context, config Config, _ rest.Interface) signin.Sessions {
	return signin.InCookies{Flow: config.SignIn}
}
