package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

// measureScaleUp creates workers at a steady rate and marks each as running, as KubeRay and the kubelets would.
func measureScaleUp(ctx context.Context) error {
	const perSecond = 100
	return withFleet(ctx, 3, func(f *fleet) error {
		if _, err := f.secure(ctx, ""); err != nil {
			return err
		}
		err := f.RegisterWebhooks(ctx, f.Certificate.CA.CertPEM)
		var perPod []float64
		for i, size := range []int{50, 200, 2000} { // The first only warms up.
			var cluster rayv1.RayCluster
			err = errors.Join(err, f.Client.Get(ctx, client.ObjectKey{Namespace: namespaceOf(0), Name: fmt.Sprint("cluster-", i)}, &cluster))
			before, beforeErr := f.usageSince(ctx, time.Now(), usage{}, 0)
			ticks := time.Tick(time.Second / perSecond)
			err = errors.Join(err, beforeErr, inParallel(ctx, size, func(ctx context.Context, i int) error {
				<-ticks
				pod := fixture.Pod(&cluster, names.NodeWorker, fmt.Sprint(cluster.Name, "-", i))
				if err := f.Client.Create(ctx, pod); err != nil {
					return err
				}
				return f.MarkRunning(ctx, pod)
			}))
			used, usedErr := f.usageSince(ctx, time.Now(), before, 0)
			if err = errors.Join(err, usedErr); err != nil {
				return err
			}
			perPod = append(perPod, 1000*used.cpu/float64(size))
		}
		fmt.Printf("the operator's CPU for each pod of a scale-up: %.2f ms to 200, %.2f ms to 2000\n", perPod[1], perPod[2])
		summary.add("CPU milliseconds for each pod of a scale-up to 200", perPod[1])
		summary.add("the same to 2000, as a multiple", perPod[2]/perPod[1])
		return nil
	})
}
