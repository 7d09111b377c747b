// Package controllers holds the reconcilers: one secures each RayCluster, one
// reports on each policy and runs its Shared proxy, one keeps the addresses that outlast
// a cluster, one keeps the guards, one accepts keys, two keep the RayRuns, and two delete the grants and revocations that have expired.
//
// Every replica answers admission requests, and only the leader reconciles. A reconcile writes the NetworkPolicies first, and
// analyses them afterwards, within a budget. Changes to a large cluster's workers are gathered for up to 5 seconds.
package controllers

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/apply"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/fair"
	"github.com/rayguard/rayguard/internal/operator/kuberay"
	"github.com/rayguard/rayguard/internal/operator/metrics"
	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/operator/probe"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/syncmap"
)

const (
	clusterWorkers   = 8
	policyWorkers    = 4
	addressWorkers   = 4
	keyWorkers       = 4
	recordWorkers    = 2
	reconcileTimeout = time.Minute
	firstRetry       = 100 * time.Millisecond
	// No watch shows when a quota or someone else's object stops refusing a write, so retries are at most this far apart.
	maxRetry = 30 * time.Second
)

// Config is what the reconcilers keep from one View to the next.
type Config struct {
	Operator render.Operator
	// Webhooks selects the namespaces whose pods the webhooks see.
	Webhooks       labels.Selector
	ServesWebhooks bool
	KubeRay        *kuberay.Tracker
	Isolation      *probe.Tester[v1alpha1.IsolationTest]
	TLS, Token     *probe.Tester[v1alpha1.HeadTestResult]
	Events         record.EventRecorder
	Metrics        *metrics.Metrics
	cache.Options
}

// deps is what the reconcilers share for one View.
type deps struct {
	Config
	// term ends when these reconcilers stop.
	term      context.Context
	started   time.Time
	view      *cache.View
	applier   *apply.Applier
	inventory owned.Inventory
	// lastWebhookTest is what is wrong with the webhooks. It is nil until the first test.
	lastWebhookTest atomic.Pointer[string]
	// guardErr is why the guards could not be written.
	guardErr atomic.Pointer[error]
	// policiesChanged starts a reconcile of every policy, whose status reports those two.
	policiesChanged chan event.GenericEvent
	// serviceCARetries holds, for a cluster or policy, the time before which service-ca is not made to try again.
	serviceCARetries syncmap.Map[client.ObjectKey, time.Time]
	// proxyLocks has one for each policy's Shared proxy.
	proxyLocks syncmap.Map[names.Policy, *sync.RWMutex]
}

// Run reconciles until ctx ends. The view's cache must have synced.
func Run(ctx context.Context, config Config, v *cache.View) error {
	d := &deps{
		Config:          config,
		term:            ctx,
		started:         time.Now(),
		view:            v,
		applier:         apply.New(v),
		inventory:       owned.Inventory{APIs: v.APIs, OperatorNamespace: config.Operator.Namespace},
		policiesChanged: make(chan event.GenericEvent, 1),
	}
	d.guardErr.Store(new(error))
	defer d.Metrics.ForgetAll() // Another replica may lead next.
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return run(ctx, "raycluster", clusterWorkers, &clusterReconciler{deps: d}) })
	group.Go(func() error { return run(ctx, "rayguardpolicy", policyWorkers, &policyReconciler{deps: d}) })
	group.Go(func() error { return run(ctx, "addresses", addressWorkers, &addressReconciler{deps: d}) })
	group.Go(func() error { return run(ctx, "guards", 1, &guardReconciler{deps: d}) })
	group.Go(func() error { return run(ctx, "keys", keyWorkers, &keyReconciler{deps: d, creators: newCreators(v)}) })
	group.Go(func() error { return run(ctx, "grants", 1, &grantReconciler{deps: d}) })
	group.Go(func() error { return run(ctx, "revocations", 1, &revocationReconciler{deps: d}) })
	group.Go(func() error { return run(ctx, "rayjobs", recordWorkers, &rayJobRecorder{deps: d}) })
	group.Go(func() error { return run(ctx, "retention", 1, &retention{deps: d}) })
	if v.APIs.Routes {
		go d.testRouteGuard(ctx)
	}
	if config.ServesWebhooks {
		go d.testWebhooks(ctx)
	}
	return group.Wait()
}

func (d *deps) reconcilePolicies() {
	select {
	case d.policiesChanged <- event.GenericEvent{Object: &v1alpha1.RayGuardPolicy{}}:
	default: // One is on its way.
	}
}

// watchingReconciler also says what starts it.
type watchingReconciler interface {
	reconcile.Reconciler
	sources() []source.Source
}

func run(ctx context.Context, name string, workers int, reconciler watchingReconciler) error {
	logger := log.FromContext(ctx).WithValues("controller", name)
	c, err := controller.NewUnmanaged(name, controller.Options{
		NewQueue: func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) queue {
			byPriority := priorityqueue.New(name, func(options *priorityqueue.Opts[reconcile.Request]) {
				options.Log = logger
				options.RateLimiter = limiter
			})
			workersPerNamespace := max(workers/2, 1)
			return fair.NewQueue(byPriority, workersPerNamespace)
		},
		Reconciler:              reconciler,
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   reconcileTimeout,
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
	for _, src := range reconciler.sources() {
		err = errors.Join(err, c.Watch(src))
	}
	if err != nil {
		return err
	}
	return c.Start(ctx)
}

// proxyLock keeps a policy's Shared proxy from being removed while another reconcile may be giving it a site.
func (d *deps) proxyLock(policy names.Policy) *sync.RWMutex {
	return d.proxyLocks.LoadOrStore(policy, new(sync.RWMutex))
}

// holdProxy keeps the Shared proxy of settings, which may be nil, until release is called.
func (d *deps) holdProxy(settings *policy.Settings) (release func()) {
	if !settings.HasSharedProxy() {
		return func() {}
	}
	lock := d.proxyLock(settings.ProxyNames())
	lock.RLock()
	return lock.RUnlock
}

// unknownGraceEnd is when the grace period ends for a policy that went just before these reconcilers started. It is zero after that.
func (d *deps) unknownGraceEnd() time.Time {
	if end := d.started.Add(d.PolicyGrace); time.Now().Before(end) {
		return end
	}
	return time.Time{}
}

// requeueAt asks for another reconcile at a time that is not zero, with low priority.
func requeueAt(due time.Time) reconcile.Result {
	if due.IsZero() {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: max(time.Until(due), time.Second), Priority: new(handler.LowPriority)}
}
