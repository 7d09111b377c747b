package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
)

// measureLargeFleet gives each cluster a head and two workers, and then uses every interface.
func (b bench) measureLargeFleet(ctx context.Context) error {
	return withFleet(ctx, b.large, func(f *fleet) error {
		used, err := f.secure(ctx, "")
		if err != nil {
			return err
		}
		summary.add("seconds to secure the large fleet", used.seconds)
		if err := f.createPods(ctx); err != nil {
			return err
		}
		again, err := f.restart(ctx)
		summary.add("the large fleet, peak MiB of the operator at a restart", again.peakMiB)
		if b.profiles != "" {
			f.saveHeap(ctx, b.profiles)
		}
		return errors.Join(err, f.measureHomePages(ctx),
			f.timePlugin(ctx, "status", "cluster-0", "-n", namespaceOf(0)),
			f.timePlugin(ctx, "status", "-A"),
			f.timePlugin(ctx, "check", "-A"),
			f.timePlugin(ctx, "who-can", "cluster-0", "-n", namespaceOf(0)),
			f.timePlugin(ctx, "doctor", "-n", namespaceOf(0)))
	})
}

// createPods stops the operator meanwhile, so it adds to each pod what the webhook would.
func (f *fleet) createPods(ctx context.Context) error {
	f.operator.Stop()
	var clusters rayv1.RayClusterList
	if err := f.Client.List(ctx, &clusters); err != nil {
		return err
	}
	nodeTypes := []string{names.NodeHead, names.NodeWorker, names.NodeWorker}
	return inParallel(ctx, len(clusters.Items)*len(nodeTypes), func(ctx context.Context, i int) error {
		cluster := &clusters.Items[i/len(nodeTypes)]
		pod := fixture.Pod(cluster, nodeTypes[i%len(nodeTypes)], fmt.Sprint("pod-", i))
		spec := &fixture.Injected(pod, names.Of(cluster).CASecret(cluster.UID)).Spec
		spec.InitContainers[0].Image = "rayguard"
		spec.Containers[0].VolumeMounts[0].MountPath = "/tls"
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: names.TLSVolume})
		return f.Client.Create(ctx, pod)
	})
}

// measureHomePages has users of different namespaces open the page at once, each for the first time.
func (f *fleet) measureHomePages(ctx context.Context) error {
	const users = 40
	var tokens []string
	for i := range users {
		token, err := harness.NewUser(ctx, f.Client, namespaceOf(i*clustersPerNamespace%f.size), fmt.Sprint("visitor-", i), "rayguard-dashboard-user")
		if err != nil {
			return err
		}
		tokens = append(tokens, token)
	}
	front, err := f.NewAPIProxy()
	if err != nil {
		return err
	}
	proxy, err := f.runSharedProxyThrough(ctx, front.Config)
	if err != nil {
		return err
	}
	defer proxy.Kill()

	requests := front.Mark()
	err = timed("seconds for forty home pages at once", func() error {
		var visits errgroup.Group
		for _, token := range tokens {
			visits.Go(func() error { return call(ctx, proxy.HTTP, http.MethodGet, f.policy.Status.HomeURL, token, "") })
		}
		return visits.Wait()
	})
	summary.add("requests for each of them", float64(len(requests()))/users)
	summary.add("the large fleet, peak MiB of the proxy", memoryMiB(proxy.PID(), "VmHWM"))
	return err
}

// timePlugin runs it as an admin.
func (f *fleet) timePlugin(ctx context.Context, args ...string) error {
	return timed(fmt.Sprintf("seconds for %s, beside %d clusters", strings.Join(args, " "), f.size), func() error {
		_, _, err := runPlugin(ctx, append(args, "--kubeconfig", f.Kubeconfig)...)
		return err
	})
}
