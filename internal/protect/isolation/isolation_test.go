package isolation_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	given "github.com/rayguard/rayguard/tests/planfixture"
)

const onlyTheGateway = "{podSelector: {matchLabels: {ray.io/cluster: demo}}, ingress: [{from: [{podSelector: {matchLabels: {app: gateway}}}], ports: [{port: 8000}]}]}"

var (
	gateway  = reach.Caller{Namespace: "team", Labels: labels.Set{"app": "gateway"}}
	stranger = reach.Caller{Namespace: "elsewhere"}
	scraper  = reach.Caller{Namespace: "monitoring"}
)

func predicted(t *testing.T, edits ...given.Edit) isolation.Model {
	t.Helper()
	planned := plan.Cluster(given.Cluster(t, append(edits, given.Trimmed)...))
	return isolation.Predict(planned.Isolation, planned.Rules)
}

func openTo(model isolation.Model, caller reach.Caller) (open []int32) {
	for _, port := range []int32{6379, 8000, 8080, 8265, 9000, 9265, 10001, 52365} {
		if model.Admits(caller.Source(), port) {
			open = append(open, port)
		}
	}
	return open
}

func TestDefaultRulesGiveWayToAnotherPolicy(t *testing.T) {
	listsServe := given.Policy(func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Network.Peers.Serve = v1alpha1.PeerList{{NamespaceSelector: &metav1.LabelSelector{}}}
	})
	asksKubeRay := given.Spec(func(c *rayv1.RayCluster) { c.Spec.NetworkPolicy = &rayv1.NetworkPolicyConfig{} })
	type edits = []given.Edit
	for name, c := range map[string]struct {
		edits  edits
		caller reach.Caller
		want   []int32
	}{
		"no other policy":                   {nil, scraper, []int32{8080, 10001}},
		"default deny":                      {edits{given.Beside("{}")}, scraper, nil},
		"only the gateway, for a stranger":  {edits{given.Beside(onlyTheGateway)}, stranger, nil},
		"only the gateway, for the gateway": {edits{given.Beside(onlyTheGateway)}, gateway, []int32{8000}},
		"a policy for other pods":           {edits{given.Beside("podSelector: {matchLabels: {app: database}}")}, gateway, []int32{8000, 10001}},
		"a policy for another group's name": {edits{given.Beside("podSelector: {matchLabels: {ray.io/group: gpu}}")}, gateway, []int32{8000, 10001}},
		"a policy for egress":               {edits{given.Beside("policyTypes: [Egress]")}, gateway, []int32{8000, 10001}},
		"a policy for the head":             {edits{given.Beside("podSelector: {matchLabels: {ray.io/node-type: head}}")}, gateway, []int32{8000}},
		"KubeRay's own policies":            {edits{asksKubeRay}, scraper, nil},
		"listed peers always apply":         {edits{given.Beside("{}"), listsServe}, stranger, []int32{8000}},
		"an annotation always applies":      {edits{given.Beside("{}"), given.Spec(fixture.Annotation(rayspec.AnnotationOpenPorts, "9000=anyone"))}, stranger, []int32{9000}},
		"trustNamespace always applies":     {edits{given.Beside("{}"), given.Policy(fixture.TrustNamespace)}, gateway, []int32{8265, 10001}},
	} {
		t.Run(name, func(t *testing.T) { assert.DeepEqual(t, openTo(predicted(t, c.edits...), c.caller), c.want) })
	}
}

func TestPortOfARunningPodStaysClosedWhateverTheSpecSaysNow(t *testing.T) {
	running := []given.Edit{given.Spec(fixture.Param("dashboard-port", "9265")), given.EncryptedHead, given.Spec(fixture.Param("dashboard-port", "9000"))}
	ending := func(in *plan.ClusterInput) { in.Pods[0].DeletionTimestamp = new(metav1.Now()) }
	for name, edit := range map[string]fixture.Edit{
		"named serve":  fixture.HeadPorts(corev1.ContainerPort{Name: "serve", ContainerPort: 9265}),
		"made metrics": fixture.Param("metrics-export-port", "9265"),
		"opened":       fixture.Annotation(rayspec.AnnotationOpenPorts, "9265=anyone"),
	} {
		edits := append(slices.Clone(running), given.Spec(edit))
		assert.Check(t, !predicted(t, edits...).Admits(scraper.Source(), 9265), name)
		assert.Check(t, !predicted(t, append(edits, ending)...).Admits(scraper.Source(), 9265), "%s, while the head ends", name)
	}
	in := given.Cluster(t, running...)
	proxy := reach.Caller{Namespace: "team", Labels: labels.Set{names.LabelProxy: in.Names().Proxy()}}
	assert.DeepEqual(t, openTo(predicted(t, running...), proxy), []int32{8000, 9265, 10001})
}

func TestClientPortOpensOnlyOnTheHeadThatWasTested(t *testing.T) {
	script := given.Spec(fixture.Command("source ./setup.sh"))
	assert.Assert(t, !predicted(t, script).Admits(stranger.Source(), 10001))
	assert.Assert(t, !predicted(t, script, given.EncryptedHead).Admits(stranger.Source(), 10001))
	assert.Assert(t, !predicted(t, given.EncryptedHead, given.Tested(v1alpha1.HeadAccepted)).Admits(stranger.Source(), 10001))

	for name, edits := range map[string][]given.Edit{
		"a tested command":  {script, given.EncryptedHead, given.Tested(v1alpha1.HeadRefused), given.Spec(fixture.Command("another"))},
		"KubeRay's command": {given.EncryptedHead, script},
	} {
		in := given.Cluster(t, edits...)
		network := reach.Network{Policies: plan.Cluster(in).Rules.All()}
		next := fixture.Injected(fixture.Started(in.Ray, names.NodeHead, "next"), "ca")
		assert.Check(t, network.Allows(stranger.Source(), isolation.PodOf(in.Pods[0]), 10001), name)
		assert.Check(t, !network.Allows(stranger.Source(), isolation.PodOf(next), 10001), "after %s", name)
	}
}

func TestWhichOtherPoliciesOpenACluster(t *testing.T) {
	const (
		outside, inside = "from outside this namespace reach ", "pods of this namespace reach "
		ci              = "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ci}}}"
	)
	labelled := given.Spec(func(c *rayv1.RayCluster) {
		fixture.HeadPorts(corev1.ContainerPort{Name: "named", ContainerPort: 8265})(c)
		c.Spec.HeadGroupSpec.Template.Labels = map[string]string{"team": "a"}
		c.Spec.HeadGroupSpec.Labels = map[string]string{"zone": "b"}
	})
	labelledLater := func(in *plan.ClusterInput) { in.Pods[0].Labels["debug"] = "on" }
	for spec, want := range map[string]string{
		"ingress: [{}]": outside + "the GCS, the agent port 52365, the dashboard",
		"ingress: [{from: [" + ci + "], ports: [{port: 8265}]}]":                                               outside + "the dashboard without",
		"ingress: [{from: [{ipBlock: {cidr: 192.0.2.1/32}}], ports: [{port: 8000, endPort: 9000}]}]":           outside + "the dashboard without",
		"ingress: [{from: [{podSelector: {}}, " + ci + "], ports: [{port: named}]}]":                           outside + "the dashboard without",
		"ingress: [{from: [" + ci + "], ports: [{port: 15008}]}]":                                              outside + "the mesh port",
		"{podSelector: {matchLabels: {ray.io/group: workers}}, ingress: [{ports: [{port: 52365}]}]}":           outside + "the agent port",
		"{podSelector: {matchLabels: {team: a}}, ingress: [{ports: [{port: 6379}]}]}":                          outside + "the GCS",
		"{podSelector: {matchLabels: {rayguard.io/tls: 'true', zone: b}}, ingress: [{ports: [{port: 6379}]}]}": outside + "the GCS",
		"ingress: [{ports: [{port: 33000, endPort: 50000}]}]":                                                  outside + "the random ports",
		"ingress: [{ports: [{port: 44217}, {port: 50051}]}]":                                                   "",
		"ingress: [{from: [{podSelector: {matchLabels: {app: notebook}}}]}]":                                   inside,
		"ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: team}}}]}]":         inside,
		"ingress: [{from: [{podSelector: {matchLabels: {ray.io/cluster: demo}}}]}]":                            "",
		"ingress: [{ports: [{port: 8080}, {port: 8265, protocol: UDP}, {port: 10001}, {port: 15090}]}]":        "",
		"{podSelector: {matchLabels: {ray.io/node-type: worker}}, ingress: [{ports: [{port: 8265}]}]}":         "",
		"{podSelector: {matchLabels: {app: other}}, ingress: [{}]}":                                            "",
		"{policyTypes: [Egress], ingress: [{}]}":                                                               "",
		"{podSelector: {matchLabels: {debug: 'on'}}, ingress: [{ports: [{port: 8265}]}]}":                      outside + "the dashboard",
	} {
		openings := predicted(t, labelled, given.EncryptedHead, labelledLater, given.Beside(spec)).Openings()
		assert.Check(t, (len(openings) == 0) == (want == "") && strings.Contains(fmt.Sprint(openings), want), "%s: %v", spec, openings)
	}
}
