package directory

import (
	"path"
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
)

func clusterSite(name string, cluster v1alpha1.SiteCluster) *site {
	return &site{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.RayGuardSiteSpec{
		Host:        name,
		Target:      v1alpha1.SiteTarget{Namespace: "team", Resource: names.RayClusters, Name: name, UID: types.UID(name)},
		Destination: v1alpha1.SiteDestination{Cluster: name},
		Cluster:     &cluster,
	}}
}

// directoryOf has the clusters old and next, which publish serve and board, and the host stable. Only old shows secrets.
func directoryOf(parent, app string, destination v1alpha1.SiteDestination, pods ...*corev1.Pod) Shared {
	stable := &site{Spec: v1alpha1.RayGuardSiteSpec{Host: "stable", App: app, Destination: destination}}
	stable.Spec.Target = v1alpha1.SiteTarget{Namespace: "team", Resource: path.Dir(parent), Name: path.Base(parent)}
	sites := []*site{stable}
	for _, name := range []string{"old", "next"} {
		sites = append(sites, clusterSite(name, v1alpha1.SiteCluster{
			Dashboard:    v1alpha1.HeadPort{Port: 8265},
			Apps:         []v1alpha1.PublishedPort{{Name: "serve", Port: 8000}, {Name: "board", Port: 6006}},
			ShowsSecrets: name == "old",
		}))
	}
	return Holding(sites, pods...)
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
	for want, c := range map[string]struct{ app, next string }{
		"one:8000 two:8000": {"serve", "unrecorded"},
		"plain-head:8000":   {"serve", "next"},
		"two:6006":          {"board", ""},
		"":                  {"dashboard", ""},
	} {
		destination := v1alpha1.SiteDestination{Cluster: "old", Next: c.next, NextPercent: 100}
		backend, _ := directoryOf("rayservices/model", c.app, destination, pods...).Lookup("stable")
		assert.Equal(t, strings.Join(slices.Sorted(slices.Values(backend.App.Endpoints)), " "), want)
	}
}

func TestRightOnAnOwnerOpensOnlyItsOwnCluster(t *testing.T) {
	for want, address := range map[string]v1alpha1.SiteDestination{
		"rayclusters/old rayjobs/job":  {Cluster: "old", Owned: true},
		"rayclusters/old":              {Cluster: "old"},
		"rayclusters/gone rayjobs/job": {Cluster: "gone"},
		"rayjobs/job":                  {},
	} {
		backend, _ := directoryOf("rayjobs/job", "", address).Lookup("stable")
		assert.Equal(t, strings.Join(backend.Right.Objects, " "), want)
	}
}

func TestDirectoryListsWhatItFinds(t *testing.T) {
	sites := []*site{clusterSite("b.example", v1alpha1.SiteCluster{}), clusterSite("demo", v1alpha1.SiteCluster{Parent: "rayjobs/job"})}
	sites[1].Spec.Host = "a.example"
	for _, directory := range []Directory{
		Holding(sites),
		NewDedicated(proxyconfig.Config{Cluster: "team/demo", Parent: "rayjobs/job", Hosts: []string{"b.example", "a.example"}}),
	} {
		backend, found := directory.Lookup("a.example")
		assert.Assert(t, found)
		assert.DeepEqual(t, backend.Right, Right{"dashboard", []string{"rayclusters/demo", "rayjobs/job"}})
	}
}

func TestDashboardLeadsOnlyToItsOwnLiveHead(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*corev1.Pod)
		want string
	}{
		"a live head":          {func(*corev1.Pod) {}, "head:8265"},
		"without an address":   {func(pod *corev1.Pod) { pod.Status.PodIP = "" }, ""},
		"one that has failed":  {func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }, ""},
		"a predecessor's":      {func(pod *corev1.Pod) { pod.OwnerReferences[0].UID = "other" }, ""},
		"in another namespace": {func(pod *corev1.Pod) { pod.Namespace = "tenant" }, ""},
	} {
		backend, _ := directoryOf("rayjobs/job", "", v1alpha1.SiteDestination{}, readyPod("old", names.NodeHead, "head", c.edit)).Lookup("old")
		assert.Check(t, is.Equal(backend.Address, c.want), name)
	}
}

func TestSecretsAreShownAsTheActiveClustersPolicySays(t *testing.T) {
	for cluster, want := range map[string]bool{"old": true, "next": false, "gone": false} {
		backend, _ := directoryOf("rayjobs/job", "", v1alpha1.SiteDestination{Cluster: cluster}).Lookup("stable")
		assert.Check(t, is.Equal(backend.ShowsSecrets, want), cluster)
	}
}
