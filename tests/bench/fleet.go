package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
)

const (
	// As many as the operator has workers.
	writers              = 8
	clustersPerNamespace = 10
	patience             = 30 * time.Minute
)

// fleet is an API server with OpenShift's APIs and RayClusters that no policy covers yet.
type fleet struct {
	*harness.Installation
	size     int
	policy   *v1alpha1.RayGuardPolicy
	operator *harness.Operator
	scrape   func() (harness.Metrics, error)
	pprof    string
}

// usage is what the operator took for some work.
type usage struct {
	seconds, requests, cpu, peakMiB float64
}

func inParallel(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

func namespaceOf(i int) string { return fmt.Sprint("team-", i/clustersPerNamespace) }

func withFleet(ctx context.Context, size int, use func(*fleet) error) error {
	cluster, err := harness.Start(ctx, harness.KubeRay, harness.OpenShift)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	f := &fleet{size: size}
	if f.Installation, err = cluster.InstallRayguard(ctx); err != nil {
		return err
	}
	if err := inParallel(ctx, (size+clustersPerNamespace-1)/clustersPerNamespace, func(ctx context.Context, i int) error {
		return f.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceOf(i * clustersPerNamespace)}})
	}); err != nil {
		return err
	}
	if err := inParallel(ctx, size, func(ctx context.Context, i int) error {
		return f.Client.Create(ctx, fixture.Cluster(namespaceOf(i), fmt.Sprint("cluster-", i)))
	}); err != nil {
		return err
	}
	return use(f)
}

// restart returns what a new operator took until it was idle.
func (f *fleet) restart(ctx context.Context, args ...string) (usage, error) {
	if f.operator != nil {
		f.operator.Stop()
	}
	started := time.Now()
	f.pprof = harness.Loopback(harness.FreePort())
	var err error
	limit := f.Bundle.Deployment().Spec.Template.Spec.Containers[0].Resources.Limits.Memory()
	env := []string{fmt.Sprint("GOMEMLIMIT=", limit.Value())} // As the kubelet fills it in.
	if f.operator, err = f.StartOperator(ctx, f.WebhookPort, env, append(args, "--pprof-bind-address="+f.pprof)...); err != nil {
		return usage{}, err
	}
	if f.scrape, err = f.Scraper(ctx, f.operator); err != nil {
		return usage{}, err
	}
	return f.usageSince(ctx, started, usage{}, f.size)
}

func (f *fleet) usageSince(ctx context.Context, started time.Time, before usage, passes int) (usage, error) {
	idleErr := harness.WaitIdle(ctx, patience, passes, f.scrape)
	seconds := time.Since(started).Seconds()
	metrics, err := f.scrape()
	const requests = "rest_client_requests_total"
	return usage{
		seconds:  seconds,
		requests: metrics.Sum(requests) - before.requests,
		cpu:      metrics.Sum("process_cpu_seconds_total") - before.cpu,
		peakMiB:  memoryMiB(f.operator.PID(), "VmHWM"),
	}, errors.Join(idleErr, err)
}

// secure creates a policy for all clusters, and returns what it took until each had its status and the operator was idle.
func (f *fleet) secure(ctx context.Context, profiles string, edits ...fixture.PolicyEdit) (usage, error) {
	before, err := f.restart(ctx)
	if err != nil {
		return usage{}, err
	}
	f.policy = fixture.Policy("default", edits...)
	f.policy.Spec.NamespaceSelector = metav1.LabelSelector{}
	started := time.Now()
	if err := f.Client.Create(ctx, f.policy); err != nil {
		return usage{}, err
	}
	if profiles != "" {
		// Late, where what grows with the fleet shows.
		if err := f.waitUntilDone(ctx, f.size*3/4); err != nil {
			return usage{}, err
		}
		defer f.startProfiles(ctx, filepath.Join(profiles, fmt.Sprint(f.policy.Spec.Dashboard.Proxy, "-", f.size)))()
	}
	if err := f.waitUntilDone(ctx, f.size); err != nil {
		return usage{}, err
	}
	return f.usageSince(ctx, started, before, 0)
}

func (f *fleet) waitUntilDone(ctx context.Context, clusters int) error {
	return harness.Wait(ctx, patience, func() error {
		metrics, err := f.scrape()
		if done := metrics.Sum("rayguard_clusters", `condition="Ready"`, `reason="HeadNotReady"`); err == nil && int(done) < clusters {
			err = fmt.Errorf("%.0f clusters are done", done)
		}
		return err
	})
}
