package isolation_test

import (
	"fmt"
	"slices"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	given "github.com/rayguard/rayguard/tests/planfixture"
	_ "github.com/rayguard/rayguard/tests/seeded"
)

var (
	ports   = []int32{6006, 6379, 8000, 8080, 8264, 8265, 9000, 9265, 10001, 10002, 44217, 52365}
	callers = []reach.Caller{
		gateway, stranger, scraper,
		{Namespace: "team"},
		{Namespace: "team", Labels: labels.Set{names.LabelRayCluster: "another"}},
		{Namespace: "elsewhere", Labels: labels.Set{names.LabelRayCluster: "demo", names.LabelComponent: names.KubeRayOperator, names.LabelName: names.Operator}},
		{Namespace: "rayguard-system"},
	}
)

func drawPeers(t *rapid.T, label string) []networkingv1.NetworkPolicyPeer {
	named := func(namespace string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}}
	}
	return rapid.SampledFrom([][]networkingv1.NetworkPolicyPeer{
		nil, nil, nil, {},
		{{PodSelector: &metav1.LabelSelector{MatchLabels: gateway.Labels}}},
		{{PodSelector: &metav1.LabelSelector{}}},
		{{NamespaceSelector: named("monitoring")}, {NamespaceSelector: named("elsewhere")}},
	}).Draw(t, label)
}

func drawOtherPolicy(t *rapid.T) *networkingv1.NetworkPolicy {
	other := fixture.NetworkPolicy("team", rapid.StringMatching(`[a-z]{8}`).Draw(t, "name"), "podSelector: "+rapid.SampledFrom([]string{
		"{}", "{matchLabels: {app: database}}", "{matchLabels: {ray.io/cluster: demo}}", "{matchLabels: {ray.io/node-type: head}}",
		"{matchLabels: {ray.io/group: group-1}}", "{matchLabels: {added: later}}", "{matchLabels: {rayguard.io/tls: 'true'}}",
		"{matchExpressions: [{key: ray.io/group, operator: NotIn, values: [headgroup, group-0]}]}",
	}).Draw(t, "selector"))
	for range rapid.IntRange(0, 2).Draw(t, "rules") {
		other.Spec.Ingress = append(other.Spec.Ingress, isolation.AllowOrAnyone(drawPeers(t, "from"), rapid.SampledFrom(ports).Draw(t, "port"))...)
	}
	return other
}

func drawSpec(t *rapid.T) fixture.Edit {
	port := func(label string) string {
		return fmt.Sprint(rapid.SampledFrom([]int{8000, 8265, 9000, 9265}).Draw(t, label))
	}
	edits := []fixture.Edit{
		fixture.Param("dashboard-port", port("dashboard")),
		fixture.HeadPorts(corev1.ContainerPort{Name: "serve", ContainerPort: rapid.SampledFrom(ports).Draw(t, "serve")}),
		fixture.Annotation(rayspec.AnnotationOpenPorts, rapid.SampledFrom([]string{"", "6006", "9000=anyone", "9265=anyone"}).Draw(t, "opened")),
		fixture.Annotation(rayspec.AnnotationPublish, rapid.SampledFrom([]string{"", "serve"}).Draw(t, "published")),
	}
	return func(c *rayv1.RayCluster) {
		for _, edit := range edits {
			edit(c)
		}
	}
}

func drawPolicy(t *rapid.T) fixture.PolicyEdit {
	network := v1alpha1.Network{TrustNamespace: rapid.IntRange(0, 3).Draw(t, "trust") == 0, Peers: v1alpha1.Peers{
		Serve: drawPeers(t, "serve"), Metrics: drawPeers(t, "metrics"), Client: drawPeers(t, "client"),
		Dashboard: drawPeers(t, "dashboard"), KubeRay: drawPeers(t, "kuberay"),
	}}
	proxy := rapid.SampledFrom([]v1alpha1.ProxyPlacement{v1alpha1.ProxyDedicated, v1alpha1.ProxyShared}).Draw(t, "proxy")
	return func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Network = network
		spec.Dashboard.Proxy = proxy
	}
}

// requested states the promise anew, without the rules: who was named for which port.
func requested(in plan.ClusterInput, caller reach.Caller, port int32) bool {
	listedIn := func(peers v1alpha1.PeerList) bool {
		return slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool { return caller.Source()(peer, "team") })
	}
	network, local := in.Settings.Spec.Network, caller.Namespace == "team"
	isServe := slices.Contains(in.Ports.WorkerServe, port)
	return slices.Contains([]bool{
		slices.Contains(in.OwnerOptions.PublicPorts, port),
		local && slices.Contains(in.OwnerOptions.NamespacePorts, port),
		local && network.TrustNamespace && (port == in.Ports.Dashboard || port == in.Ports.Client),
		listedIn(network.Peers.Dashboard) && port == in.Ports.Dashboard,
		listedIn(network.Peers.KubeRay) && (port == in.Ports.Dashboard || isServe),
		listedIn(network.Peers.Client) && port == in.Ports.Client,
		listedIn(network.Peers.Serve) && isServe,
		listedIn(network.Peers.Metrics) && slices.Contains(in.Ports.Metrics(), port),
	}, true)
}

// None of the callers is one that Ray or the proxy needs, although some wear their labels.
func TestNoSourceGainsAPortThatNoOneAskedFor(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		others := rapid.SliceOfN(rapid.Custom(drawOtherPolicy), 0, 3).Draw(t, "others")
		pods := func(in *plan.ClusterInput) {
			for _, group := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"headgroup", "group-0", "group-1"}), 0, 3, rapid.ID).Draw(t, "pods") {
				nodeType := names.NodeWorker
				if group == "headgroup" {
					nodeType = names.NodeHead
				}
				pod := fixture.Started(in.Ray, nodeType, group)
				pod.Labels[names.LabelRayGroup] = group
				pod.Labels["added"] = rapid.SampledFrom([]string{"later", "never"}).Draw(t, "label")
				if rapid.Bool().Draw(t, "encrypted") {
					fixture.Injected(pod, "ca")
				}
				if rapid.IntRange(0, 3).Draw(t, "ending") == 0 {
					pod.DeletionTimestamp = new(metav1.Now())
				}
				in.Pods = append(in.Pods, pod)
			}
			in.NetworkPolicies = others
		}
		edits := []given.Edit{given.Spec(fixture.Groups(2)), given.Spec(drawSpec(t)), pods, given.Spec(drawSpec(t)), given.Policy(drawPolicy(t))}
		var everyPod []reach.Pod
		untrimmed := func(in *plan.ClusterInput) {
			given.Observe(in)
			everyPod = isolation.Pods(in.Cluster, plan.Cluster(*in).Encryption)
		}
		in := given.Cluster(test, append(edits, untrimmed, given.Trimmed)...)

		before := reach.Network{Policies: others}
		after := reach.Network{Policies: slices.Concat(others, plan.Cluster(in).Rules.All())}
		for _, pod := range everyPod {
			assert.Assert(t, after.Isolates(pod))
			for _, caller := range callers {
				for _, port := range ports {
					gained := after.Allows(caller.Source(), pod, port) && !before.Allows(caller.Source(), pod, port)
					assert.Assert(t, !gained || requested(in, caller, port), "%v gains port %d of %v", caller, port, pod.Labels)
				}
			}
		}
	})
}
