package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gomodules.xyz/jsonpatch/v2"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// mutateWrites registers a webhook for resources, in the test's namespace and the operator's.
func mutateWrites(s *testenv.Env, p *platform, resources string, mutate func(admission.Request) admission.Response) {
	server, certificate, err := p.ServeTLS(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		return mutate(request)
	})})
	s.Must(err)
	s.Create(&admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "company"}, Webhooks: []admissionv1.MutatingWebhook{{
		Name: "company.example.com", SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		ClientConfig: admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: certificate.CA.CertPEM},
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: []string{s.Namespace, harness.OperatorNamespace}},
		}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: strings.Fields(resources)},
		}},
	}}})
}

// mutateEveryWrite registers a webhook that does what image mirrors and company policies do, and stamps each write.
func mutateEveryWrite(s *testenv.Env, p *platform) {
	var stamps atomic.Int32
	mutateWrites(s, p, "deployments routes", func(request admission.Request) admission.Response {
		if request.Kind.Kind == "Route" {
			return admission.Patched("", jsonpatch.NewOperation("add", "/spec/tls/insecureEdgeTerminationPolicy", "None"))
		}
		var deployment appsv1.Deployment
		_ = json.Unmarshal(request.Object.Raw, &deployment)
		const pod = "/spec/template/spec/"
		return admission.Patched("",
			jsonpatch.NewOperation("add", pod+"containers/0/image", "mirror.example/"+strings.TrimPrefix(deployment.Spec.Template.Spec.Containers[0].Image, "mirror.example/")),
			jsonpatch.NewOperation("add", pod+"tolerations", []corev1.Toleration{{Key: "stamp", Value: fmt.Sprint(stamps.Add(1))}}))
	})
	s.Eventually(func() error {
		probe := &routev1.Route{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "probe"}, Spec: routev1.RouteSpec{
			To: routev1.RouteTargetReference{Kind: "Service", Name: "a"}, TLS: &routev1.TLSConfig{Termination: routev1.TLSTerminationEdge},
		}}
		s.Must(s.Client.Create(s.Ctx(), probe, client.DryRunAll))
		return testenv.Expect("the probe's policy", probe.Spec.TLS.InsecureEdgeTerminationPolicy, "None")
	})
}

func TestWhatAdmissionMakesOfOurWritesStaysAndEditsByHandDoNot(t *testing.T) {
	p := ownPlatform(t, rayClusters(), harness.OpenShift)
	s, shared := p.env(t), p.env(t)
	mutateEveryWrite(s, p)
	p.start(t)
	requests := p.apiProxy.Mark()
	policy := s.Policy(fixture.Dedicated)
	shared.Policy()
	cluster := s.Cluster("demo")
	s.Access(cluster)
	shared.Access(shared.Cluster("demo"))
	setAvailable(s, proxyOf(s, cluster), 1)
	setAvailable(shared, sharedProxyOf(shared), 2)
	p.settle(t, 2)
	for _, r := range writes(requests()) {
		assert.Check(t, r.Method == "POST" || !is.Regexp("/(deployments|routes)/", r.Path)().Success(), r)
	}

	p.operator.Stop()
	requests = p.apiProxy.Mark()
	p.start(t)
	p.settle(t, 2)
	assert.Assert(t, is.Len(writes(requests()), 0))

	proxy := proxyOf(s, cluster)
	mirrored := proxy.Spec.Template.Spec.Containers[0].Image
	s.Edit(proxy, func() { proxy.Spec.Template.Spec.Containers[0].Image = "spy" }) // The very field that admission changes.
	s.Eventually(func() error {
		return testenv.Expect("the image", proxyOf(s, cluster).Spec.Template.Spec.Containers[0].Image, mirrored)
	})
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.NodeSelector = map[string]string{"pool": "a"} })
	s.Eventually(func() error {
		return testenv.Expect("the pool", proxyOf(s, cluster).Spec.Template.Spec.NodeSelector["pool"], "a")
	})
	p.settle(t, 0)
}

func TestRayIsFoundBehindAMeshsContainer(t *testing.T) {
	s := plain(t).env(t)
	s.Policy()
	cluster := s.Cluster("demo")
	pod := fixture.Pod(cluster, names.NodeHead, "head")
	pod.Spec.Containers = slices.Insert(pod.Spec.Containers, 0, corev1.Container{Name: "linkerd-proxy", Image: "mesh"})
	s.Create(pod)
	assertInjected(t, rayspec.Pods{pod})
}

// restore creates what a backup holds as Velero does: with no owners and new UIDs, and the cluster last.
func restore(into *testenv.Env, backup []client.Object) {
	into.T.Helper()
	for _, obj := range backup {
		obj.SetNamespace(into.Namespace)
		obj.SetOwnerReferences(nil)
		obj.SetResourceVersion("")
		obj.SetUID("")
		obj.SetManagedFields(nil)
		if service, ok := obj.(*corev1.Service); ok {
			service.Spec.ClusterIP, service.Spec.ClusterIPs = "", nil
		}
		into.Create(obj)
	}
}

// deleteAllOwned stands in for the garbage collector. It repeats itself, because the
// operator puts a cluster's NetworkPolicies back until it has seen the last pod go.
func deleteAllOwned(s *testenv.Env, p *platform, cluster *rayv1.RayCluster) {
	s.T.Helper()
	s.Eventually(func() error {
		p.settle(s.T.(*testing.T), 0)
		left := owned(s, cluster)
		for _, obj := range left {
			s.Must(client.IgnoreNotFound(s.Client.Delete(s.Ctx(), obj)))
		}
		return testenv.Expect("what is left", census(left), "")
	})
}

func TestRestoredClusterKeepsItsCAAndLeavesNothingUnmanaged(t *testing.T) {
	p := plain(t)
	for _, target := range []string{"same", "other"} {
		t.Run(target, func(t *testing.T) {
			s := p.env(t)
			s.Policy(fixture.ForCodeFlare, fixture.Ingress)
			original := s.Cluster("demo")
			owns(s, original, dedicatedOnIngress)
			oldCA := caOf(s, original)
			head := newPod(s, original, names.NodeHead, "head")
			backup := append(slices.DeleteFunc(owned(s, original), func(obj client.Object) bool { return obj.GetNamespace() == "" }), head)
			if target == "same" {
				s.Delete(original)
				s.Delete(head)
				deleteAllOwned(s, p, original)
			} else {
				s = p.env(t)
				s.Policy(fixture.ForCodeFlare, fixture.Ingress)
			}
			copied := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "my-copy", Labels: oldCA.Labels}}
			restore(s, append(backup, copied))
			p.settle(t, 0)
			cluster := s.Cluster("demo")

			_, printed, err := p.IssueCert(s.Ctx(), head)
			s.Must(err)
			assert.Check(t, is.Contains(printed, "demo-head-svc."+s.Namespace+".svc"))
			assert.Assert(t, rayspec.MayOpenClientPort(newPod(s, cluster, names.NodeWorker, "worker")), "a worker without TLS cannot join this head")
			assert.Assert(t, slices.Equal(caOf(s, cluster).Data[pki.CAKeyFile], oldCA.Data[pki.CAKeyFile]))
			s.Is(cluster, tlsActive, "True/Encrypted")
			s.Is(cluster, rayClient, "False/HeadNotReady")

			notControlled := func(want string) {
				t.Helper()
				s.Eventually(func() error {
					var found []string
					for _, obj := range labelled(s, map[string]string{names.LabelClusterName: "demo"}) {
						if obj.GetNamespace() == s.Namespace && !metav1.IsControlledBy(obj, cluster) {
							found = append(found, fmt.Sprintf("%s with %d owners", obj.GetName(), len(obj.GetOwnerReferences())))
						}
					}
					return testenv.Expect("what the cluster does not control", strings.Join(found, ", "), want)
				})
			}
			notControlled(oldCA.Name + " with 1 owners, my-copy with 0 owners")
			owners := testenv.Get[networkingv1.NetworkPolicy](s, names.Of(cluster).HeadPolicy()).OwnerReferences
			assert.Check(t, slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.Kind == "RayGuardPolicy" }), "the head would outlive its isolation")
			p.settle(t, 0)
			s.Delete(caOf(s, cluster))
			assert.Check(t, !slices.Equal(caOf(s, cluster).Data[pki.CAKeyFile], oldCA.Data[pki.CAKeyFile]), "the key cannot be voided")
			s.Delete(head)
			notControlled("my-copy with 0 owners")
			s.Delete(copied)
			owns(s, cluster, dedicatedOnIngress)
		})
	}
}
