package integration

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	"gotest.tools/v3/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

type change struct {
	revision int
	deleted  bool
	obj      client.Object
}

// watchInvariant records every change to Routes, proxies, policies and Secrets. The
// function that it returns replays them in etcd's order. It checks after each that
// no Route is without its proxy and NetworkPolicies, and that no Secret's key changed.
func watchInvariant(t *testing.T, p *platform) func() {
	t.Helper()
	p.settle(t, 0) // The lists below are taken one after the other.
	watcher, err := client.NewWithWatch(p.Config, client.Options{Scheme: p.Client.Scheme()})
	assert.NilError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	ours := client.MatchingLabels{names.LabelManagedBy: names.ManagedBy}
	var mu sync.Mutex
	var initial, changes []change
	var watching sync.WaitGroup
	for _, list := range []client.ObjectList{&routev1.RouteList{}, &appsv1.DeploymentList{}, &networkingv1.NetworkPolicyList{}, &corev1.SecretList{}} {
		assert.NilError(t, watcher.List(ctx, list, ours))
		assert.NilError(t, meta.EachListItem(list, func(item runtime.Object) error {
			initial = append(initial, change{obj: item.(client.Object)})
			return nil
		}))
		events, err := watcher.Watch(ctx, list, ours, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
		assert.NilError(t, err)
		watching.Go(func() {
			for event := range events.ResultChan() {
				if obj, ok := event.Object.(client.Object); ok {
					revision, _ := strconv.Atoi(obj.GetResourceVersion())
					mu.Lock()
					changes = append(changes, change{revision, event.Type == watch.Deleted, obj})
					mu.Unlock()
				}
			}
		})
	}
	return func() {
		t.Helper()
		p.settle(t, 0)
		cancel()
		watching.Wait()
		assert.Assert(t, len(changes) > 0)
		slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
		replay(t, initial, changes)
	}
}

func replay(t *testing.T, initial, changes []change) {
	t.Helper()
	state := map[string]client.Object{}
	key := func(obj client.Object) string { return kindOf(obj) + " " + obj.GetNamespace() + "/" + obj.GetName() }
	for _, c := range initial {
		state[key(c.obj)] = c.obj
	}
	for _, c := range changes {
		if before, ok := state[key(c.obj)].(*corev1.Secret); ok && before.UID == c.obj.GetUID() {
			for _, name := range []string{pki.CAKeyFile, proxyconfig.CookieKeyFile} {
				was, is := before.Data[name], c.obj.(*corev1.Secret).Data[name]
				assert.Assert(t, len(was) == 0 || len(is) == 0 || string(was) == string(is), "%s of %s changed", name, before.Name)
			}
		}
		if state[key(c.obj)] = c.obj; c.deleted {
			delete(state, key(c.obj))
		}
		for _, obj := range state {
			route, isRoute := obj.(*routev1.Route)
			cluster, ofCluster := names.FromLabels(obj)
			// Without a garbage collector, other tests leave objects behind. Those have no part in these changes.
			if !isRoute || !ofCluster || !slices.ContainsFunc(changes, func(c change) bool { return c.obj.GetNamespace() == cluster.Namespace }) {
				continue
			}
			needs := []string{"NetworkPolicy " + cluster.Namespace + "/" + cluster.HeadPolicy(), "NetworkPolicy " + cluster.Namespace + "/" + cluster.WorkersPolicy()}
			if route.Spec.TLS.Termination == routev1.TLSTerminationReencrypt {
				proxy := route.Namespace + "/" + route.Spec.To.Name
				needs = append(needs, "Deployment "+proxy, "NetworkPolicy "+proxy)
			}
			for _, need := range needs {
				assert.Assert(t, state[need] != nil, "after the change to %s, the Route %s lacks the %s", key(c.obj), route.Name, need)
			}
		}
	}
}
