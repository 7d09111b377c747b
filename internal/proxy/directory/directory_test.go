package directory

import (
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
)

func clusterRoute(name string, spec proxyconfig.BackendSpec) *cachedRoute {
	return readRoute(&metav1.ObjectMeta{Name: name, Annotations: map[string]string{proxyconfig.AnnotationBackend: spec.Encode()}})
}

// directoryOf has the clusters old and next, which publish serve and board.
func directoryOf(t *testing.T, parent string, address proxyconfig.AddressSpec, pods ...*corev1.Pod) Shared {
	d := Shared{routes: cache.NewIndexer(cache.MetaNamespaceKeyFunc, routeIndexers), pods: cache.NewIndexer(cache.MetaNamespaceKeyFunc, podIndexers)}
	for _, name := range []string{"old", "next"} {
		assert.NilError(t, d.routes.Add(clusterRoute(name, proxyconfig.BackendSpec{
			Host: name, Namespace: "team", Name: name, UID: types.UID(name), Port: 8265, Apps: []rayspec.Published{{Name: "serve", Port: 8000}, {Name: "board", Port: 6006}},
		})))
	}
	address.Host = "stable"
	assert.NilError(t, d.routes.Add(readRoute(&metav1.ObjectMeta{Name: "stable", Annotations: map[string]string{
		names.AnnotationAddressOf: "team/" + parent, proxyconfig.AnnotationAddress: address.Encode(),
	}})))
	for _, pod := range pods {
		assert.NilError(t, d.pods.Add(trimPod(trimPod(pod))))
	}
	return d
}

func readyPod(cluster, nodeType, ip string, edit func(*corev1.Pod)) *corev1.Pod {
	pod := fixture.Pod(fixture.Cluster("team", cluster, func(c *rayv1.RayCluster) { c.UID = types.UID(cluster) }), nodeType, ip)
	pod.Status = corev1.PodStatus{PodIP: ip, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	edit(pod)
	return pod
}

func TestRequestsGoOnlyToPodsThatAreReadyToServe(t *testing.T) {
	serves := func(pod *corev1.Pod) { pod.Labels[names.LabelRayServe] = "true" }
	worker := func(ip string, edit func(*corev1.Pod)) *corev1.Pod {
		return readyPod("old", names.NodeWorker, ip, func(pod *corev1.Pod) { serves(pod); edit(pod) })
	}
	pods := []*corev1.Pod{
		readyPod("old", names.NodeHead, "excluded-head", func(pod *corev1.Pod) { pod.Labels[names.LabelRayServe] = "false" }),
		readyPod("next", names.NodeHead, "plain-head", func(*corev1.Pod) {}),
		readyPod("next", names.NodeWorker, "plain-worker", func(*corev1.Pod) {}),
		worker("one", func(*corev1.Pod) {}),
		worker("two", func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "board", ContainerPort: 8265}}
		}),
		worker("unready", func(pod *corev1.Pod) { pod.Status.Conditions = nil }),
		worker("leaving", func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) }),
		worker("of-a-predecessor", func(pod *corev1.Pod) { pod.OwnerReferences[0].UID = "other" }),
		worker("elsewhere", func(pod *corev1.Pod) { pod.Namespace = "tenant" }),
	}
	for want, address := range map[string]proxyconfig.AddressSpec{
		"one:8000 two:8000": {App: "serve", Cluster: "old", Next: "unrecorded", NextPercent: 100},
		"plain-head:8000":   {App: "serve", Cluster: "old", Next: "next", NextPercent: 100},
		"two:6006":          {App: "board", Cluster: "old"},
		"":                  {App: "dashboard", Cluster: "old"},
	} {
		backend, _ := directoryOf(t, "rayservices/model", address, pods...).Lookup("stable")
		assert.Equal(t, strings.Join(slices.Sorted(slices.Values(backend.App.Endpoints)), " "), want)
	}
}

func TestRightOnAnOwnerOpensOnlyItsOwnCluster(t *testing.T) {
	for want, address := range map[string]proxyconfig.AddressSpec{
		"rayclusters/old rayjobs/job":  {Cluster: "old", Owned: true},
		"rayclusters/old":              {Cluster: "old"},
		"rayclusters/gone rayjobs/job": {Cluster: "gone"},
		"rayjobs/job":                  {},
	} {
		backend, _ := directoryOf(t, "rayjobs/job", address).Lookup("stable")
		assert.Equal(t, strings.Join(backend.Right.Objects, " "), want)
	}
}

func TestDirectoryListsWhatItFinds(t *testing.T) {
	routes := cache.NewIndexer(cache.MetaNamespaceKeyFunc, routeIndexers)
	for name, host := range map[string]string{"first": "b.example", "second": "a.example", "sign-in": ""} {
		assert.NilError(t, routes.Add(clusterRoute(name, proxyconfig.BackendSpec{Host: host, Name: "demo", Parent: "rayjobs/job"})))
	}
	for _, directory := range []Directory{
		Shared{routes: routes, pods: cache.NewIndexer(cache.MetaNamespaceKeyFunc, podIndexers)},
		NewDedicated(proxyconfig.Config{Cluster: "team/demo", Parent: "rayjobs/job", Hosts: []string{"b.example", "a.example"}}),
	} {
		assert.DeepEqual(t, directory.Hosts(), []string{"a.example", "b.example"})
		backend, found := directory.Lookup("a.example")
		assert.Assert(t, found)
		assert.DeepEqual(t, backend.Right, Right{"dashboard", []string{"rayclusters/demo", "rayjobs/job"}})
	}
}
