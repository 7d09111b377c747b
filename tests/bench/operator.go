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

func (u usage) print(what string, clusters int) {
	fmt.Printf("%d clusters, %s: %.1f s, %.0f requests, %.1f CPU s, %.0f MiB peak\n", clusters, what, u.seconds, u.requests, u.cpu, u.peakMiB)
}

func (b bench) dedicated(ctx context.Context) (used usage, err error) {
	var written [][]client.Object
	if err := withFleet(ctx, b.clusters, func(f *fleet) error {
		if used, err = f.secure(ctx, b.profiles); err != nil {
			return err
		}
		used.print("Dedicated, Routes", f.size)
		if written, err = f.written(ctx); err != nil {
			return err
		}
		return errors.Join(f.measureAdmission(ctx), f.measureRestarts(ctx), f.measureLatecomer(ctx), f.measurePods(ctx))
	}); err != nil {
		return used, err
	}
	return used, withFleet(ctx, b.clusters, func(f *fleet) error {
		floor, err := f.replay(ctx, written)
		fmt.Printf("  the floor: %.1f s, so the operator took %.2f times that\n", floor.Seconds(), used.seconds/floor.Seconds())
		return err
	})
}

func (b bench) shared(ctx context.Context) (used usage, err error) {
	err = withFleet(ctx, b.clusters, func(f *fleet) error {
		if used, err = f.secure(ctx, b.profiles, fixture.Shared); err == nil {
			used.print("Shared, Routes", f.size)
		}
		return err
	})
	return used, err
}

func (b bench) scaled(ctx context.Context, placement v1alpha1.ProxyPlacement, base usage) error {
	return withFleet(ctx, b.large, func(f *fleet) error {
		used, err := f.secure(ctx, b.profiles, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.Proxy = placement })
		if err != nil {
			return err
		}
		used.print(string(placement)+", Routes", f.size)
		if base.seconds > 0 {
			fmt.Printf("  against %d: %.1f times the time, %.1f times the CPU, %.1f times the memory\n",
				b.clusters, used.seconds/base.seconds, used.cpu/base.cpu, used.peakMiB/base.peakMiB)
		}
		again, err := f.restart(ctx)
		fmt.Printf("  restart: %.1f s, %.0f MiB peak\n", again.seconds, again.peakMiB)
		return err
	})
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
