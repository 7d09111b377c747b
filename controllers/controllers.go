// Package controllers holds the reconcilers: one secures each RayCluster, one
// reports on each policy and runs its Shared proxy, and one keeps the guards.
package controllers

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/internal/apply"
	"github.com/rayguard/rayguard/internal/kuberaytrust"
	"github.com/rayguard/rayguard/internal/metrics"
	"github.com/rayguard/rayguard/internal/render"
	"github.com/rayguard/rayguard/internal/view"
)

const (
	clusterWorkers = 8
	policyWorkers  = 4
	passTimeout    = time.Minute
	firstRetry     = 100 * time.Millisecond
	// What refuses a write, a quota or a stranger's object, is in none of our caches. This bounds how late its end is noticed.
	maxRetry = 30 * time.Second
)

// Config is what the reconcilers keep from one View to the next.
type Config struct {
	Operator render.Operator
	Webhooks bool
	KubeRay  *kuberaytrust.Tracker
	Events   record.EventRecorder
	Metrics  *metrics.Metrics
}

type base struct {
	Config
	view    *view.View
	applier *apply.Applier
	// sharedProxies holds a lock for each policy's name.
	sharedProxies *sync.Map
	// accepted holds, by key, the digests of admission's changes that a status may not have yet.
	accepted *sync.Map
	guards   *guardState
	// unreported holds the UIDs of the clusters whose RayAccess cannot be written, by their keys.
	unreported *sync.Map
	inventory  render.Inventory
}

// Run reconciles until ctx ends. The view's cache must have synced.
func Run(ctx context.Context, config Config, v *view.View) error {
	shared := base{
		Config: config, view: v,
		sharedProxies: new(sync.Map),
		accepted:      new(sync.Map),
		guards:        &guardState{changed: make(chan event.GenericEvent, 1)},
		unreported:    new(sync.Map),
		applier:       apply.New(v.Client, v.Live),
		inventory:     render.Inventory{APIs: v.APIs, OperatorNamespace: config.Operator.Namespace},
	}
	clusters, policies, guards := &clusterReconciler{shared}, &policyReconciler{shared}, &guardReconciler{base: shared}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return run(ctx, "raycluster", clusterWorkers, clusters, clusters.sources()) })
	group.Go(func() error { return run(ctx, "rayguardpolicy", policyWorkers, policies, policies.sources()) })
	group.Go(func() error { return run(ctx, "guards", 1, guards, guards.sources()) })
	return group.Wait()
}

func run(ctx context.Context, name string, workers int, reconciler reconcile.Reconciler, sources []source.Source) error {
	logger := log.FromContext(ctx).WithValues("controller", name)
	c, err := controller.NewUnmanaged(name, controller.Options{
		Reconciler:              reconciler,
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   passTimeout,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, maxRetry),
		SkipNameValidation:      new(true),
		LogConstructor: func(request *reconcile.Request) logr.Logger {
			if request == nil {
				return logger.V(1) // A line for each source at start is noise.
			}
			return logger.WithValues("namespace", request.Namespace, "name", request.Name)
		},
	})
	if err != nil {
		return err
	}
	for _, src := range sources {
		err = errors.Join(err, c.Watch(src))
	}
	if err != nil {
		return err
	}
	return c.Start(ctx)
}

// sharedProxyLock keeps a policy's Shared proxy from being removed while a pass may be routing to it.
func (b *base) sharedProxyLock(policy string) *sync.RWMutex {
	lock, _ := b.sharedProxies.LoadOrStore(policy, new(sync.RWMutex))
	return lock.(*sync.RWMutex)
}

// accepting returns a copy for one reconcile of the object at key, whose status lists reported.
func (b base) accepting(key client.ObjectKey, reported []string) *base {
	if unreported, ok := b.accepted.Load(key); ok {
		reported = unreported.([]string)
	}
	b.applier = b.applier.Accepting(reported)
	return &b
}

// acceptedChanges also remembers its result, or else a status that cannot be written would cause the same writes for ever.
func (b *base) acceptedChanges(key client.ObjectKey, failed bool) []string {
	digests := b.applier.Accepted(failed)
	if b.accepted.Delete(key); len(digests) > 0 {
		b.accepted.Store(key, digests)
	}
	return digests
}

// ensureAll stops at the first failure, and returns the stored objects.
func (b *base) ensureAll(ctx context.Context, objects []client.Object) ([]client.Object, error) {
	stored := make([]client.Object, 0, len(objects))
	for _, obj := range objects {
		current, err := b.applier.Ensure(ctx, obj)
		if err != nil {
			return nil, err
		}
		stored = append(stored, current)
	}
	return stored, nil
}

// ensureKeys hands build the stored key material, so that none is made anew while it exists.
func (b *base) ensureKeys(ctx context.Context, key client.ObjectKey, build func(current map[string][]byte) (render.Keys, error)) (render.Keys, error) {
	var keys render.Keys
	_, err := b.applier.EnsureFrom(ctx, secretNamed(key), func(current client.Object) (client.Object, error) {
		var err error
		keys, err = build(current.(*corev1.Secret).Data)
		return keys.Secret, err
	})
	if err != nil {
		return render.Keys{}, err
	}
	return keys, nil
}

// storedKeys returns no keys for a Secret that cannot be read.
func (b *base) storedKeys(ctx context.Context, key client.ObjectKey) render.Keys {
	var secret corev1.Secret
	if b.applier.Get(ctx, key, &secret) != nil {
		return render.Keys{}
	}
	return render.KeysIn(&secret)
}

func secretNamed(key client.ObjectKey) *corev1.Secret {
	secret := &corev1.Secret{}
	secret.Namespace, secret.Name = key.Namespace, key.Name
	return secret
}

// wakeAt asks for another pass at the earliest of times, behind all real work.
func wakeAt(times ...time.Time) reconcile.Result {
	next := metrics.Earliest(times...)
	if next.IsZero() {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: max(time.Until(next), time.Second), Priority: new(handler.LowPriority)}
}
