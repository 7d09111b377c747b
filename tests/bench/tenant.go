package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

// measureTenant shows what one tenant can make the operator and a proxy spend.
func measureTenant(ctx context.Context) error {
	return withFleet(ctx, 2, func(f *fleet) error {
		if _, err := f.secure(ctx, "", fixture.Dedicated); err != nil {
			return err
		}
		return errors.Join(f.measureSlowCallers(ctx), f.measureSiblings(ctx), f.measureLargeObjects(ctx))
	})
}

func (f *fleet) measureSlowCallers(ctx context.Context) error {
	const callers = 750
	var deployment appsv1.Deployment
	cluster := names.Cluster{Namespace: namespaceOf(0), Name: "cluster-0"}
	if err := f.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Proxy()}, &deployment); err != nil {
		return err
	}
	proxy, err := f.RunProxy(ctx, f.Config, &deployment)
	if err != nil {
		return err
	}
	defer proxy.Stop()
	unfinished := "GET / HTTP/1.1\r\n"
	for i := 0; len(unfinished) < 60<<10; i++ { // Many short fields take the most memory.
		unfinished += fmt.Sprintf("x%x:\r\n", i)
	}
	dialer := &tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}} //nolint:gosec // Our own proxy, on loopback.
	for range callers {
		conn, err := dialer.DialContext(ctx, "tcp", proxy.Address)
		if err != nil {
			return err
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, unfinished) // The proxy may close it meanwhile.
	}
	fmt.Printf("a Dedicated proxy beside %d unfinished requests with 60 KiB of headers: %.0f MiB peak\n", callers, memoryMiB(proxy.PID(), "VmHWM"))
	return nil
}

func (f *fleet) measureSiblings(ctx context.Context) error {
	const admissions = 1000
	err := f.RegisterWebhooks(ctx, f.Certificate.CA.CertPEM)
	for i, siblings := range []int{1, 2000} {
		var cluster rayv1.RayCluster
		create := func(count int, prefix string, options ...client.CreateOption) error {
			return inParallel(ctx, count, func(ctx context.Context, i int) error {
				return f.Client.Create(ctx, fixture.Pod(&cluster, names.NodeWorker, fmt.Sprint(cluster.Name, prefix, i)), options...)
			})
		}
		err = errors.Join(err, f.Client.Get(ctx, client.ObjectKey{Namespace: namespaceOf(0), Name: fmt.Sprint("cluster-", i)}, &cluster), create(siblings, "-"))
		before, beforeErr := f.usageSince(ctx, time.Now(), usage{}, 0)
		err = errors.Join(err, beforeErr, create(admissions, "-new-", client.DryRunAll))
		used, usedErr := f.usageSince(ctx, time.Now(), before, 0)
		if err = errors.Join(err, usedErr); err != nil {
			return err
		}
		fmt.Printf("admitting a pod beside %d others: %.2f ms of CPU\n", siblings, 1000*used.cpu/admissions)
	}
	return nil
}

func (f *fleet) measureLargeObjects(ctx context.Context) error {
	const count = 16
	for i := range count {
		if err := f.Client.Create(ctx, &networkingv1.NetworkPolicy{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespaceOf(0), Name: fmt.Sprint("large-", i), Labels: map[string]string{names.LabelManagedBy: names.ManagedBy}},
			Spec:       networkingv1.NetworkPolicySpec{Ingress: make([]networkingv1.NetworkPolicyIngressRule, 500_000)},
		}); err != nil {
			return err
		}
	}
	again, err := f.restart(ctx)
	fmt.Printf("restart beside %d labelled NetworkPolicies of 1 MiB: %.0f MiB peak\n", count, again.peakMiB)
	return err
}
