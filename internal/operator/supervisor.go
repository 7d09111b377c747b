package operator

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/rayguard/rayguard/controllers"
	"github.com/rayguard/rayguard/internal/platform"
	"github.com/rayguard/rayguard/internal/view"
)

const (
	// Discovery lags behind a CRD's events, so it is asked a few times after each.
	firstLook = 200 * time.Millisecond
	lastLook  = 8 * time.Second
	// An API that vanishes while its cache fills would otherwise hold that up for good.
	syncTimeout = 5 * time.Minute
)

// errCRDChanged is no fault: the look that the change causes takes over.
var errCRDChanged = errors.New("a CRD changed while the caches filled")

// supervisor keeps one view, and its reconcilers, for the APIs that are served
// now. When a CRD comes or goes it swaps in another, so no API that is absent is
// ever watched. Every replica keeps a view: admission needs it, and a new leader starts warm.
type supervisor struct {
	manager     manager.Manager
	discovery   rest.Interface
	reconcilers controllers.Config
	current     atomic.Pointer[view.View]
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

// Start implements manager.Runnable.
func (s *supervisor) Start(ctx context.Context) error {
	crdChanged, err := s.watchCRDs(ctx)
	if err != nil {
		return err
	}
	failed := make(chan error, 1)
	stop := func() {}
	defer func() { stop() }()
	for wait, look := lastLook, time.After(0); ; {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case <-crdChanged:
			wait, look = firstLook, time.After(firstLook)
		case <-look:
			stop, err = s.follow(ctx, stop, crdChanged, failed)
			if err != nil && !errors.Is(err, errCRDChanged) && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "cannot follow the cluster's APIs; trying again")
				wait = firstLook * 5
			}
			if look = nil; wait < lastLook {
				wait *= 2
				look = time.After(wait)
			}
		}
	}
}

// follow replaces the view if the APIs have changed, and returns how to stop the one that then runs.
func (s *supervisor) follow(ctx context.Context, stopOld func(), crdChanged chan struct{}, failed chan<- error) (func(), error) {
	apis, err := platform.Discover(ctx, s.discovery)
	if old := s.current.Load(); err != nil || (old != nil && old.APIs == apis) {
		return stopOld, err
	}
	next, err := view.New(ctx, s.manager.GetConfig(), s.manager.GetHTTPClient(), s.manager.GetScheme(), apis)
	if err != nil {
		return stopOld, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	run := func(part func(context.Context) error) {
		running.Go(func() {
			if err := part(ctx); err != nil && ctx.Err() == nil {
				select {
				case failed <- err:
				default:
				}
			}
		})
	}
	stop := func() {
		cancel()
		running.Wait()
	}
	run(next.Cache.Start)
	if err := waitForSync(ctx, next, crdChanged); err != nil {
		stop()
		return stopOld, err
	}
	s.current.Store(next)
	stopOld()
	log.FromContext(ctx).Info("following the cluster", "apis", apis)
	run(func(ctx context.Context) error {
		select {
		case <-s.manager.Elected():
			return controllers.Run(ctx, s.reconcilers, next)
		case <-ctx.Done():
			return nil
		}
	})
	return stop, nil
}

// waitForSync gives up when a CRD changes meanwhile, as the cache may be waiting for that very API.
func waitForSync(ctx context.Context, v *view.View, crdChanged chan struct{}) error {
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

func (s *supervisor) watchCRDs(ctx context.Context) (chan struct{}, error) {
	client, err := metadata.NewForConfigAndClient(s.manager.GetConfig(), s.manager.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	informer := metadatainformer.NewFilteredMetadataInformer(client, crds, metav1.NamespaceAll, 0, nil, nil).Informer()
	changed := make(chan struct{}, 1)
	notify := func(obj any) {
		if name, err := cache.DeletionHandlingMetaNamespaceKeyFunc(obj); err == nil && platform.IsOptionalCRD(name) {
			signal(changed)
		}
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, listed bool) {
			// One that was made a moment ago may not be in discovery yet.
			if crd, ok := obj.(metav1.Object); ok && (!listed || time.Since(crd.GetCreationTimestamp().Time) < lastLook) {
				notify(obj)
			}
		},
		UpdateFunc: func(_, obj any) { notify(obj) },
		DeleteFunc: notify,
	})
	if err := errors.Join(err, informer.SetTransform(nameOnly)); err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	select {
	case <-registration.HasSyncedChecker().Done():
	case <-ctx.Done():
	}
	return changed, nil
}

func nameOnly(obj any) (any, error) {
	if crd, ok := obj.(*metav1.PartialObjectMetadata); ok {
		crd.Annotations, crd.Labels, crd.ManagedFields = nil, nil, nil
	}
	return obj, nil
}

func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
