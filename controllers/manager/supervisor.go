package manager

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/rayguard/rayguard/controllers"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/cache"
)

const (
	discoveryInterval = time.Second
	// An API that vanishes while its cache fills would otherwise hold that up for good.
	syncTimeout = 5 * time.Minute
)

// errCRDChanged is no fault: the change starts the next attempt.
var errCRDChanged = errors.New("a CRD changed while the caches filled")

// supervisor keeps one view, and its reconcilers, for the APIs that are served
// now. When a CRD comes or goes it swaps in another, so no API that is absent is
// ever watched. Every replica keeps a view: admission needs it, and a new leader starts warm.
type supervisor struct {
	manager     manager.Manager
	election    *election
	discovery   rest.Interface
	reconcilers controllers.Config
	current     atomic.Pointer[cache.View]

	stopCurrent func()
	// failed receives what ends the cache or the reconcilers, and so the operator. It has room for those of two views.
	failed chan error
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (s *supervisor) NeedLeaderElection() bool { return false }

func (s *supervisor) ready(*http.Request) error {
	if s.current.Load() == nil {
		return errors.New("the caches have not synced")
	}
	return nil
}

// followTLSProfile makes a listener take the cluster's profile at each handshake.
func (s *supervisor) followTLSProfile(base *tls.Config) {
	base.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		config := base.Clone()
		v := s.current.Load()
		if v == nil {
			return config, nil
		}
		facts, err := v.Facts(hello.Context())
		facts.TLS.Apply(config)
		return config, err
	}
}

// Start implements manager.Runnable. It asks discovery every second until that
// succeeds, and again for a while after each change to a CRD.
func (s *supervisor) Start(ctx context.Context) error {
	crdChanged, err := watchCRDs(ctx, s.manager.GetConfig(), s.manager.GetHTTPClient())
	if err != nil {
		return err
	}
	s.failed = make(chan error, 4)
	s.stopCurrent = func() {}
	// The lease is given up only after the reconcilers have stopped.
	var background sync.WaitGroup
	electionCtx, stopElection := context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		s.stopCurrent()
		stopElection()
		background.Wait()
	}()
	background.Go(func() { s.election.run(electionCtx) })
	background.Go(func() { // The tracker starts with the first term, and then goes on.
		s.election.whileLeading(electionCtx, func(context.Context) { s.reconcilers.KubeRay.Run(electionCtx) })
	})
	var lastChange time.Time
	for {
		err := s.updateView(ctx, crdChanged)
		if err != nil && !errors.Is(err, errCRDChanged) && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "cannot follow the cluster's APIs; trying again")
		}
		var retry <-chan time.Time
		if err != nil || time.Since(lastChange) < platform.DiscoveryLag {
			retry = time.After(discoveryInterval)
		}
		select {
		case <-retry:
		case <-crdChanged:
			lastChange = time.Now()
		case err := <-s.failed:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

// updateView replaces the view and its reconcilers if the served APIs have changed. The old view serves until the new one has synced.
func (s *supervisor) updateView(ctx context.Context, crdChanged chan struct{}) error {
	apis, err := platform.Discover(ctx, s.discovery)
	if old := s.current.Load(); err != nil || (old != nil && old.APIs == apis) {
		return err
	}
	next, err := cache.New(ctx, s.manager.GetConfig(), s.manager.GetHTTPClient(), s.manager.GetScheme(), apis, s.reconcilers.Options)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	stop := func() {
		cancel()
		running.Wait()
	}
	running.Go(func() { s.reportFailure(ctx, next.Start(ctx)) })
	if err := waitForSync(ctx, next, crdChanged); err != nil {
		stop()
		return err
	}
	s.current.Store(next)
	s.stopCurrent()
	s.stopCurrent = stop
	log.FromContext(ctx).Info("following the cluster", "apis", apis)
	running.Go(func() {
		s.election.whileLeading(ctx, func(term context.Context) {
			err := controllers.Run(term, s.reconcilers, next)
			s.reportFailure(term, err)
		})
	})
	return nil
}

func (s *supervisor) reportFailure(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.failed <- err
	}
}

// waitForSync gives up when a CRD changes meanwhile, as the cache may be waiting for that very API.
func waitForSync(ctx context.Context, v *cache.View, crdChanged chan struct{}) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	synced := make(chan bool, 1)
	go func() { synced <- v.WaitForSync(ctx) }()
	select {
	case ok := <-synced:
		if !ok {
			return errors.New("the caches did not sync")
		}
		return nil
	case <-crdChanged:
		signal(crdChanged)
		return errCRDChanged
	}
}
