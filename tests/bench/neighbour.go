package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/rayguard/rayguard/tests/harness"
)

// measureWorstNeighbour has one namespace fill a Shared proxy with Roles, keys and streams, while another calls its own model.
func measureWorstNeighbour(ctx context.Context) error {
	model, port := harness.ServeApp(http.HandlerFunc(streamingModel))
	defer model.Close()
	return withModel(ctx, clustersPerNamespace+1, port, func(f *fleet, proxy *harness.Proxy, url string) error {
		quietURL, err := f.publish(ctx, namespaceOf(clustersPerNamespace), port)
		busy, busyErr := f.newCaller(ctx, proxy, namespaceOf(0), "busy", url)
		quiet, quietErr := f.newCaller(ctx, proxy, namespaceOf(clustersPerNamespace), "quiet", quietURL)
		if err := errors.Join(err, busyErr, quietErr); err != nil {
			return err
		}
		alone, err := slowestPercent(ctx, quiet)
		if err := errors.Join(err, f.createLargeRoles(ctx), f.createLargeKeys(ctx)); err != nil {
			return err
		}
		if err := measureFlood(ctx, "the worst neighbour", proxy, busy, quiet, alone); err != nil {
			return err
		}

		proxy.Kill()
		if proxy, err = f.runSharedProxy(ctx); err == nil {
			summary.add("the worst neighbour, peak MiB of a proxy that starts", memoryMiB(proxy.PID(), "VmHWM"))
		}
		return err
	})
}

func (f *fleet) createLargeRoles(ctx context.Context) error {
	return inParallel(ctx, 8000, func(ctx context.Context, i int) error {
		rule := rbacv1.PolicyRule{APIGroups: []string{"ray.io"}, Resources: []string{"rayclusters/dashboard"}, Verbs: []string{"get"}}
		for j := range 200 {
			rule.ResourceNames = append(rule.ResourceNames, fmt.Sprintf("cluster-%d-%d", i, j))
		}
		meta := metav1.ObjectMeta{Namespace: namespaceOf(0), Name: fmt.Sprint("role-", i)}
		return f.Client.Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}})
	})
}

func (f *fleet) createLargeKeys(ctx context.Context) error {
	config := rest.CopyConfig(f.Config)
	config.Impersonate.UserName = "joiner"
	for i := range 1500 {
		config.Impersonate.Groups = append(config.Impersonate.Groups, fmt.Sprint("group-", i))
	}
	binding := harness.Binding(namespaceOf(0), "rayguard-app-user", rbacv1.Subject{Kind: rbacv1.UserKind, Name: "joiner"})
	if err := f.Client.Create(ctx, binding); err != nil {
		return err
	}
	_, err := createKeys(ctx, config, 5500)
	return errors.Join(err, f.waitForKeys(ctx))
}
