package integration

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func objectOf(s *testenv.Env, format string, args ...any) *unstructured.Unstructured {
	s.T.Helper()
	objects, err := harness.Objects(strings.NewReader(fmt.Sprintf(format, args...)))
	s.Must(err)
	return objects[0]
}

func policyWith(s *testenv.Env, name, spec string) *unstructured.Unstructured {
	return objectOf(s, "apiVersion: rayguard.io/v1alpha1\nkind: RayGuardPolicy\nmetadata: {name: %s}\nspec: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, %s}", name, spec)
}

const (
	byIngress = "type: Ingress, domain: a.example, "
	withOIDC  = `dashboard: {oidc: {issuer: "https://id.example", clientID: a, `
)

// typos are mistakes that the schema lets through, by the field that the refusal must name.
var typos = map[string]string{
	"peers.client[0].ipBlock.cidr":       `client: {expose: true}, network: {peers: {client: [{ipBlock: {cidr: 10.0.0.1}}]}}`,
	"peers.serve[0].ipBlock.except[0]":   `network: {peers: {serve: [{ipBlock: {cidr: 10.0.0.0/8, except: [192.0.2.0/24]}}]}}`,
	"peers.proxy[1]":                     `network: {peers: {proxy: [{podSelector: {}}, {}]}}`,
	"peers.kuberay[0].podSelector":       `network: {peers: {kuberay: [{podSelector: {matchLabels: {"a b": c}}}]}}`,
	"peers.metrics[0].namespaceSelector": `network: {peers: {metrics: [{namespaceSelector: {matchExpressions: [{key: a, operator: Is}]}}]}}`,
	"resources.limits.cpu":               `dashboard: {resources: {limits: {cpu: "1e0.5"}}}`,
	"resources.requests.cpu":             `dashboard: {resources: {requests: {cpu: "1e-999999999"}}}`,
	"resources.requests[memory]":         `dashboard: {resources: {requests: {memory: "-1"}}}`,
	"resources.limits[CPU]":              `dashboard: {resources: {limits: {CPU: 1}}}`,
	"resources.claims":                   `dashboard: {resources: {claims: [{name: gpu}]}}`,
	"nodeSelector[a b]":                  `dashboard: {nodeSelector: {"a b": c}}`,
	"tolerations[0].effect":              `dashboard: {tolerations: [{key: a, effect: NoScheduling}]}`,
	"tolerations[0].key":                 `dashboard: {tolerations: [{value: a}]}`,
	"imagePullSecrets[0].name":           `dashboard: {imagePullSecrets: [{name: "Pull Secret"}]}`,
	"oidc.secretName":                    withOIDC + `secretName: OIDC}}, exposure: {` + byIngress + `}`,
	"ingress.className":                  `exposure: {` + byIngress + `ingress: {className: "My Class"}}`,
	"ingress.tlsSecretName":              `exposure: {` + byIngress + `ingress: {tlsSecretName: "{namespace}-tls"}}`,
	"ingress.annotations[a b]":           `exposure: {` + byIngress + `ingress: {annotations: {"a b": c}}}`,
	"ingress.clientAnnotations[kube":     `exposure: {` + byIngress + `ingress: {clientAnnotations: {kubernetes.io/ingress.class: other}}}`,
	"gateway.namespace":                  `exposure: {type: Gateway, domain: a.example, gateway: {name: g, namespace: Traefik}}`,
}

func TestTyposAreRefusedAndStoredOnesCostOnlyTheirPart(t *testing.T) {
	p := ownPlatform(t, rayClusters(), harness.Gateway)
	stored := map[string]*testenv.Env{}
	for field, spec := range typos { // No webhook is there yet.
		stored[field] = p.env(t)
		stored[field].Create(policyWith(stored[field], stored[field].Namespace, spec))
	}
	s := p.env(t)
	unreadable := func(name string) client.Object {
		return objectOf(s, "apiVersion: ray.io/v1\nkind: RayCluster\nmetadata: {name: %s, namespace: %s}\n"+
			`spec: {headGroupSpec: {template: {spec: {containers: [{name: ray, resources: {limits: {cpu: "1e0.5"}}}]}}}}`, name, s.Namespace)
	}
	old := unreadable("old")
	s.Create(old)
	p.start(t)
	s.Policy()
	s.Is(old, isolated, "True")
	s.Eventually(func() error {
		return testenv.Expect("policies are checked", s.Client.Create(s.Ctx(), policyWith(s, "trial", typos["resources.claims"]), client.DryRunAll) != nil, true)
	})
	assert.ErrorContains(t, s.Client.Create(s.Ctx(), unreadable("new")), "containers[0].resources.limits.cpu")
	assert.ErrorContains(t, s.Client.Patch(s.Ctx(), s.Cluster("sound"), client.RawPatch(types.JSONPatchType,
		[]byte(`[{"op": "add", "path": "/spec/headGroupSpec/template/spec/overhead", "value": {"cpu": "1e0.5"}}]`))), "write a quantity")

	for field, s := range stored {
		assert.Check(t, is.ErrorContains(s.Client.Create(s.Ctx(), policyWith(s, "trial", typos[field]), client.DryRunAll), field))
		policy := policyWith(s, s.Namespace, "")
		s.Must(s.Client.Patch(s.Ctx(), policy, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"priority": 1}}`))))
		s.Eventually(func() error {
			s.Must(s.Client.Get(s.Ctx(), client.ObjectKeyFromObject(policy), policy))
			status := fmt.Sprint(policy.Object["status"])
			return testenv.Expect(status+" names "+field, strings.Contains(status, v1alpha1.ReasonPolicyInvalid) && strings.Contains(status, field), true)
		})
		cluster := s.Cluster("demo")
		assert.Check(t, strings.Contains(s.Is(cluster, isolated, "True").Message, "invalid") == strings.HasPrefix(field, "peers"), field)
		assert.Check(t, is.Contains("HeadNotReady ExposureUnavailable", s.Is(cluster, ready, "False").Reason), field)
		assert.Check(t, rayspec.HasCertificate(newPod(s, cluster, names.NodeHead, "head")), field)
	}
	s = stored["peers.client[0].ipBlock.cidr"]
	opening := testenv.Get[networkingv1.NetworkPolicy](s, names.Cluster{Namespace: s.Namespace, Name: "demo"}.Client())
	assert.Assert(t, is.Len(opening.Spec.Ingress, 0), "a list that lost its one peer must not come to mean anyone")
}

func TestUnreadableSelectorKeepsItsNamespacesAndOutranksNothing(t *testing.T) {
	p := ownPlatform(t, rayClusters())
	p.start(t)
	s, empty := p.env(t), p.env(t)
	policy := s.Policy(fixture.Ingress, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Priority, spec.NamespaceSelector = 10, metav1.LabelSelector{}
	})
	cluster := s.Cluster("demo")
	s.Access(cluster)
	typo := func() { policy.Spec.NamespaceSelector.MatchLabels = map[string]string{"not a key": "x"} }
	assert.Check(t, is.ErrorContains(harness.Edit(s.Ctx(), client.NewDryRunClient(s.Client), policy, typo), "spec.namespaceSelector.matchLabels"))
	p.operator.Stop()
	s.Edit(policy, typo)
	p.start(t)

	assert.Assert(t, is.Contains(s.PolicyIs(policy, ready, "False/PolicyInvalid").Message, "spec.namespaceSelector.matchLabels"))
	s.Is(cluster, ready, "False/PolicyInvalid")
	s.Delete(testenv.Get[networkingv1.NetworkPolicy](s, names.Of(cluster).HeadPolicy()))
	owns(s, cluster, onIngress)
	owns(s, s.Cluster("later"), onIngress)
	owns(empty, empty.Cluster("first"), onIngress)
	assert.Assert(t, rayspec.HasCertificate(newPod(s, cluster, names.NodeHead, "head")))
	assert.ErrorContains(t, harness.Edit(s.Ctx(), s.Client, cluster, func() { cluster.Spec.HeadGroupSpec.EnableIngress = new(true) }), "enableIngress")

	valid := fixture.Policy(s.Namespace)
	valid.Name = "valid"
	s.Create(valid)
	setAvailable(s, testenv.GetIn[appsv1.Deployment](s, harness.OperatorNamespace, names.Policy(valid.Name).Proxy()), 2)
	owns(s, cluster, unexposed)
}
