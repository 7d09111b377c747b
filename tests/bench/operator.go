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

// measure secures a fleet, and replays its writes at a fresh API server.
func (b bench) measure(ctx context.Context, size int, placement v1alpha1.ProxyPlacement) error {
	var written [][]client.Object
	var used usage
	record := func(what string, value float64) {
		summary.add(fmt.Sprintf("%d clusters, %s, %s", size, placement, what), value)
	}
	if err := withFleet(ctx, size, func(f *fleet) (err error) {
		if used, err = f.secure(ctx, b.profiles, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.Proxy = placement }); err != nil {
			return err
		}
		fmt.Printf("%d clusters, %s, Routes: %.1f s, %.0f requests, %.1f CPU s, %.0f MiB peak\n", size, placement, used.seconds, used.requests, used.cpu, used.peakMiB)
		record("seconds", used.seconds)
		record("requests", used.requests)
		record("CPU seconds", used.cpu)
		record("peak MiB", used.peakMiB)
		if written, err = f.written(ctx); err != nil {
			return err
		}
		again, err := f.restart(ctx)
		record("peak MiB at a restart", again.peakMiB)
		return err
	}); err != nil {
		return err
	}
	return withFleet(ctx, size, func(f *fleet) error {
		floor, err := f.replay(ctx, written)
		fmt.Printf("  the floor: %.1f s, so the operator took %.2f times that\n", floor.Seconds(), used.seconds/floor.Seconds())
		record("times the floor", used.seconds/floor.Seconds())
		return err
	})
}

// measureRunning is for what happens once a fleet is secured.
func (b bench) measureRunning(ctx context.Context) error {
	return withFleet(ctx, b.clusters, func(f *fleet) error {
		if _, err := f.secure(ctx, ""); err != nil {
			return err
		}
		return errors.Join(f.measureAdmission(ctx), f.measureRestarts(ctx), f.measureLatecomer(ctx), f.measurePods(ctx))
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
	took, err := f.timeNewCluster(ctx, fixture.Cluster(namespaceOf(0), "latecomer"))
	summary.add("seconds for a new cluster during a policy edit", took.Seconds())
	fmt.Printf("  a new cluster, with %.0f others queued for a policy edit: secured in %.2f s\n", queued, took.Seconds())
	return err
}
