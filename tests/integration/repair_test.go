package integration

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	apis "github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

type variant struct {
	name   string
	policy []fixture.PolicyEdit
	census string
}

// tamper makes the kind of edit that would weaken obj. Most add a field, which a comparison of our own fields would miss.
func tamper(obj client.Object) {
	intruder := rbacv1.Subject{Kind: "User", Name: "mallory"}
	switch obj := obj.(type) {
	case *networkingv1.NetworkPolicy:
		obj.Spec.Ingress = append(obj.Spec.Ingress, networkingv1.NetworkPolicyIngressRule{})
	case *appsv1.Deployment:
		obj.Spec.Template.Spec.Containers = append(obj.Spec.Template.Spec.Containers, corev1.Container{Name: "spy", Image: "spy"})
	case *corev1.Service:
		obj.Spec.Selector = map[string]string{"spy": "true"}
	case *corev1.Secret:
		obj.Data["extra"] = make([]byte, 100<<10) // Too large for the cache, which must not cost the key.
	case *corev1.ConfigMap:
		obj.Data["ca.crt"] = "another CA"
	case *corev1.ServiceAccount:
		obj.Annotations, obj.AutomountServiceAccountToken = nil, new(false)
	case *rbacv1.ClusterRoleBinding:
		obj.Subjects = append(obj.Subjects, intruder)
	case *rbacv1.RoleBinding:
		obj.Subjects = append(obj.Subjects, intruder)
	case *routev1.Route:
		if obj.Spec.TLS.Termination == routev1.TLSTerminationPassthrough {
			obj.Spec.To.Name = "spy"
		} else {
			obj.Spec.AlternateBackends = []routev1.RouteTargetReference{{Kind: "Service", Name: "demo-head-svc"}}
		}
	case *networkingv1.Ingress:
		obj.Spec.DefaultBackend = &obj.Spec.Rules[0].HTTP.Paths[0].Backend
	case *gatewayv1.HTTPRoute:
		obj.Spec.Hostnames = append(obj.Spec.Hostnames, "spy.example")
	case *gatewayv1.TLSRoute:
		obj.Spec.Hostnames = append(obj.Spec.Hostnames, "spy.example")
	case *gatewayv1.BackendTLSPolicy:
		obj.Spec.Validation.Hostname = "spy.example"
	default:
		obj.SetOwnerReferences(nil)
	}
}

// essence is what must come back: all but status and what the API server assigns.
func essence(s *testenv.Env, obj client.Object, withKeys bool) map[string]any {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	s.Must(err)
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(content, "metadata", field)
	}
	unstructured.RemoveNestedField(content, "spec", "clusterIP")
	unstructured.RemoveNestedField(content, "spec", "clusterIPs")
	for _, field := range []string{"status", "kind", "apiVersion"} {
		delete(content, field)
	}
	if !withKeys {
		delete(content, "data")
		for _, field := range []string{"certificate", "ca"} { // A new CA certifies the proxy anew.
			unstructured.RemoveNestedField(content, "spec", "cluster", field)
		}
	}
	return content
}

func TestEachOwnedObjectReturns(t *testing.T) {
	checkRepairs(t, plain(t),
		variant{"Unexposed", nil, unexposed},
		variant{"DedicatedIngress", []fixture.PolicyEdit{fixture.ForCodeFlare, fixture.Ingress}, dedicatedOnIngress},
		variant{"DedicatedGateway", []fixture.PolicyEdit{fixture.ForCodeFlare, fixture.Gateway}, dedicatedOnGateway})
}

func TestEachOwnedObjectReturnsOnOpenShift(t *testing.T) {
	checkRepairs(t, openShift(t),
		variant{"Route", nil, onRoutes},
		variant{"RouteWithRelay", []fixture.PolicyEdit{fixture.Certificates}, sharedWithRelay},
		variant{"DedicatedRoute", []fixture.PolicyEdit{fixture.ForCodeFlare}, dedicatedOnRoutes})
}

func checkRepairs(t *testing.T, p *platform, variants ...variant) {
	for _, variant := range variants {
		t.Run(variant.name, func(t *testing.T) {
			s := p.env(t)
			s.Policy(variant.policy...)
			cluster := s.Cluster("demo")
			created := cluster.ResourceVersion
			owns(s, cluster, variant.census)
			s.Access(cluster)
			objects := slices.Concat(owned(s, cluster), sharedProxyObjects(s))

			returns := func(original client.Object, after string, withKeys bool) {
				t.Helper()
				s.Eventually(func() error {
					current := blank(original)
					if err := s.Client.Get(s.Ctx(), client.ObjectKeyFromObject(original), current); err != nil {
						return err
					}
					if diff := cmp.Diff(essence(s, original, withKeys), essence(s, current, withKeys)); diff != "" {
						return fmt.Errorf("%s %s after %s:\n%s", kindOf(original), original.GetName(), after, diff)
					}
					return nil
				})
			}
			for _, original := range objects {
				edited := blank(original)
				s.Edit(edited, func() { tamper(edited) })
				returns(original, "an edit", true)
				// This hides it from the cache, which must not be taken for its absence.
				edited = blank(original)
				s.Edit(edited, func() { edited.SetLabels(nil) })
				returns(original, "losing its labels", true)
			}
			for _, original := range objects {
				s.Delete(blank(original))
				returns(original, "deletion", false)
			}
			assert.Equal(t, testenv.Get[rayv1.RayCluster](s, "demo").ResourceVersion, created)
		})
	}
}

func TestWhatOthersMayAddStays(t *testing.T) {
	p := openShift(t)
	s := p.env(t)
	s.Policy(fixture.ForCodeFlare)
	cluster := s.Cluster("demo")
	account, route := testenv.Get[corev1.ServiceAccount](s, names.Of(cluster).Proxy()), testenv.Get[routev1.Route](s, "ray-dashboard-demo")
	s.Edit(account, func() {
		account.ImagePullSecrets, account.Annotations = []corev1.LocalObjectReference{{Name: "dockercfg"}}, nil
	})
	s.Edit(route, func() {
		route.Spec.TLS.Certificate, route.Spec.TLS.Key, route.Spec.To.Name = "certificate", "key", "elsewhere"
	})
	s.Eventually(func() error {
		return testenv.Expect("the backend", testenv.Get[routev1.Route](s, route.Name).Spec.To.Name, account.Name)
	})
	p.settle(t, 0)
	assert.Equal(t, testenv.Get[routev1.Route](s, route.Name).Spec.TLS.Key, "key")
	account = testenv.Get[corev1.ServiceAccount](s, account.Name)
	assert.Assert(t, is.Len(account.ImagePullSecrets, 1))
	assert.Assert(t, is.Contains(account.Annotations["serviceaccounts.openshift.io/oauth-redirectreference.dashboard"], `"name":"ray-dashboard-demo"`))

	access := s.Access(cluster)
	url := access.Status.DashboardURL
	s.EditStatus(access, func() { access.Status.DashboardURL = "https://phishing.example" })
	s.Eventually(func() error {
		return testenv.Expect("the URL", testenv.Get[v1alpha1.RayAccess](s, "demo").Status.DashboardURL, url)
	})
}

func TestRestartWritesNothingAndRemovesWhatIsOrphaned(t *testing.T) {
	p := ownPlatform(t, kubeRay(), harness.OpenShift, harness.Gateway)
	p.start(t)
	keys := map[*rayv1.RayCluster]map[string]string{}
	var s *testenv.Env
	for _, edits := range [][]fixture.PolicyEdit{{fixture.Ingress, fixture.ForCodeFlare}, {fixture.Gateway}, {fixture.Unexposed}, nil, {fixture.ForCodeFlare}} {
		s = p.env(t)
		s.Policy(edits...)
		cluster := s.Cluster("demo")
		newPod(s, cluster, names.NodeHead, "head")
		s.Access(cluster)
		keys[cluster] = nil
	}
	doomed := s.Cluster("doomed")
	binding := testenv.GetIn[rbacv1.ClusterRoleBinding](s, "", names.Of(doomed).Binding())
	unlabelled := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "half-labelled", Labels: map[string]string{names.LabelManagedBy: names.ManagedBy}}, RoleRef: binding.RoleRef}
	s.Create(unlabelled)
	s.Access(doomed)
	p.settle(t, 0)
	for cluster := range keys {
		keys[cluster] = keysOf(s, cluster)
	}

	// Beside a CRD that is still new, a start rightly asks discovery again, and may fill its caches twice.
	s.Eventually(func() error {
		var crds apiextensionsv1.CustomResourceDefinitionList
		err := s.Client.List(s.Ctx(), &crds)
		return errors.Join(err, testenv.Expect("a new CRD", slices.ContainsFunc(crds.Items, func(crd apiextensionsv1.CustomResourceDefinition) bool {
			return time.Since(crd.CreationTimestamp.Time) < apis.DiscoveryLag
		}), false))
	})
	p.operator.Stop()
	requests := p.apiProxy.Mark()
	p.start(t)
	p.settle(t, len(keys))
	assert.Assert(t, is.Len(writes(requests()), 0))
	assert.Assert(t, len(requests()) <= 120, "%d requests: %v", len(requests()), requests())
	for _, r := range requests() {
		unfiltered := r.Query.Get("watch") == "true" && r.Query.Get("labelSelector")+r.Query.Get("fieldSelector") == ""
		assert.Assert(t, !unfiltered || is.Regexp(`/(namespaces|customresourcedefinitions|rayguardpolicies|rayaccesskeys|rayaccessrevocations|rayruns|ingressclasses|gateways|gatewayclasses|rayclusters|rayjobs|rayservices)$`, r.Path)().Success(), r.Path)
	}
	for cluster, before := range keys {
		assert.DeepEqual(t, keysOf(s, cluster), before)
	}

	p.operator.Stop()
	s.Delete(doomed)
	p.start(t)
	s.Gone(binding)
	testenv.GetIn[rbacv1.ClusterRoleBinding](s, "", unlabelled.Name)
}

func TestRecreatedClusterInheritsNoKey(t *testing.T) {
	s := plain(t).env(t)
	s.Policy(fixture.ForCodeFlare)
	first := s.Cluster("demo")
	owns(s, first, dedicatedUnexposed)
	cookieKey := testenv.Get[corev1.Secret](s, names.Of(first).Proxy()).Data["cookie.key"]
	s.Delete(first) // No garbage collector runs here, so all its objects stay.
	second := s.Cluster("demo")
	s.Eventually(func() error {
		return testenv.Expect("the owner", testenv.Get[v1alpha1.RayAccess](s, "demo").OwnerReferences[0].UID, second.UID)
	})
	assert.Assert(t, string(caOf(s, first).Data["ca.key"]) != string(caOf(s, second).Data["ca.key"]))
	assert.Assert(t, string(testenv.Get[corev1.Secret](s, names.Of(second).Proxy()).Data["cookie.key"]) != string(cookieKey))
}
