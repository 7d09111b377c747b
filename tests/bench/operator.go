package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
)

// result is the operator's usage beside the floor's seconds.
type result struct {
	usage
	floor float64
}

// measure secures a fleet, lets more go on with it, and replays its writes at a fresh API server.
func (b bench) measure(ctx context.Context, size int, placement v1alpha1.ProxyPlacement, more func(*fleet) error) (r result, err error) {
	var written [][]client.Object
	if err := withFleet(ctx, size, func(f *fleet) error {
		if r.usage, err = f.secure(ctx, b.profiles, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.Proxy = placement }); err != nil {
			return err
		}
		fmt.Printf("%d clusters, %s, Routes: %.1f s, %.0f requests, %.1f CPU s, %.0f MiB peak\n", size, placement, r.seconds, r.requests, r.cpu, r.peakMiB)
		if written, err = f.written(ctx); err != nil {
			return err
		}
		return more(f)
	}); err != nil {
		return r, err
	}
	err = withFleet(ctx, size, func(f *fleet) error {
		floor, err := f.replay(ctx, written)
		r.floor = floor.Seconds()
		fmt.Printf("  the floor: %.1f s, so the operator took %.2f times that\n", r.floor, r.seconds/r.floor)
		return err
	})
	return r, err
}

func (b bench) dedicated(ctx context.Context) (result, error) {
	return b.measure(ctx, b.clusters, v1alpha1.ProxyDedicated, func(f *fleet) error {
		return errors.Join(f.measureAdmission(ctx), f.measureRestarts(ctx), f.measureLatecomer(ctx), f.measurePods(ctx))
	})
}

func (b bench) shared(ctx context.Context) (result, error) {
	return b.measure(ctx, b.clusters, v1alpha1.ProxyShared, func(*fleet) error { return nil })
}

func (b bench) scaled(ctx context.Context, placement v1alpha1.ProxyPlacement, base result) error {
	large, err := b.measure(ctx, b.large, placement, func(f *fleet) error {
		again, err := f.restart(ctx)
		fmt.Printf("  restart: %.1f s, %.0f MiB peak\n", again.seconds, again.peakMiB)
		return err
	})
	if err == nil && base.seconds > 0 {
		fmt.Printf("  against %d: %.1f times the time, %.1f times the floor, %.1f times the CPU, %.1f times the memory\n",
			b.clusters, large.seconds/base.seconds, large.floor/base.floor, large.cpu/base.cpu, large.peakMiB/base.peakMiB)
	}
	return err
}

// measureLatecomer edits the policy so that every cluster's proxy and policies change, and creates a cluster meanwhile.
func (f *fleet) measureLatecomer(ctx context.Context) error {
	if err := harness.Edit(ctx, f.Client, f.policy, func() {
		f.policy.Spec.Network.TrustNamespace, f.policy.Spec.Dashboard.NodeSelector = true, map[string]string{"pool": "proxies"}
	}); err != nil {
		return err
	}
	var queued float64
	if err := harness.Wait(ctx, time.Minute, func() error {
		metrics, err := f.scrape()
		if queued = metrics.Sum("workqueue_depth", `name="raycluster"`); queued < float64(f.size/2) {
			return errors.Join(err, errors.New("the edit has not reached the operator"))
		}
		return nil
	}); err != nil {
		return err
	}
	started, latecomer := time.Now(), fixture.Cluster(namespaceOf(0), "latecomer")
	if err := f.Client.Create(ctx, latecomer); err != nil {
		return err
	}
	err := harness.Wait(ctx, patience, func() error { return f.Client.Get(ctx, client.ObjectKeyFromObject(latecomer), &v1alpha1.RayAccess{}) })
	fmt.Printf("  a new cluster, with %.0f others queued for a policy edit: secured in %.2f s\n", queued, time.Since(started).Seconds())
	return err
}
