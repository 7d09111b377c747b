package integration

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

const (
	ready     = v1alpha1.ConditionReady
	isolated  = v1alpha1.ConditionNetworkIsolated
	tlsActive = v1alpha1.ConditionTLSActive
	dashboard = v1alpha1.ConditionDashboardAvailable
	rayClient = v1alpha1.ConditionClientAvailable
)

func kindOf(obj client.Object) string { return reflect.TypeOf(obj).Elem().Name() }

// creatable reads, from the CSV, every resource that the operator may create and list.
var creatable = sync.OnceValues(func() ([]schema.GroupVersionResource, error) {
	bundle, err := harness.LoadBundle(harness.Root())
	if err != nil {
		return nil, err
	}
	var resources []schema.GroupVersionResource
	for _, rule := range bundle.CSV.Spec.InstallStrategy.StrategySpec.ClusterPermissions[0].Rules {
		for _, resource := range rule.Resources {
			if slices.Contains(rule.Verbs, "create") && resource != "events" && resource != "rayguardpolicies" && !strings.HasSuffix(resource, "reviews") && !strings.Contains(resource, "/") {
				resources = append(resources, schema.GroupVersionResource{Group: rule.APIGroups[0], Resource: resource})
			}
		}
	}
	return resources, nil
})

// labelled lists the objects with these labels, of every kind that the operator may create.
func labelled(s *testenv.Env, labels map[string]string) []client.Object {
	s.T.Helper()
	resources, err := creatable()
	s.Must(err)
	var found []client.Object
	for _, resource := range resources {
		gvk, err := s.Client.RESTMapper().KindFor(resource)
		if meta.IsNoMatchError(err) {
			continue
		}
		s.Must(err)
		list, err := s.Client.Scheme().New(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
		s.Must(err)
		s.Must(s.Client.List(s.Ctx(), list.(client.ObjectList), client.MatchingLabels(labels)))
		s.Must(meta.EachListItem(list, func(item runtime.Object) error {
			found = append(found, item.(client.Object))
			return nil
		}))
	}
	return found
}

func owned(s *testenv.Env, cluster *rayv1.RayCluster) []client.Object {
	s.T.Helper()
	return labelled(s, names.Of(cluster).Labels())
}

func sharedProxyObjects(s *testenv.Env) []client.Object {
	s.T.Helper()
	return slices.DeleteFunc(labelled(s, map[string]string{names.LabelProxy: names.Policy(s.Namespace).Proxy()}),
		func(obj client.Object) bool {
			return obj.GetLabels()[names.LabelClusterName]+obj.GetLabels()[names.LabelAddress] != ""
		})
}

// census writes objects as "Ingress Secret×2".
func census(objects []client.Object) string {
	counts := map[string]int{}
	for _, obj := range objects {
		counts[kindOf(obj)]++
	}
	kinds := slices.Sorted(maps.Keys(counts))
	for i, kind := range kinds {
		if counts[kind] > 1 {
			kinds[i] = fmt.Sprintf("%s×%d", kind, counts[kind])
		}
	}
	return strings.Join(kinds, " ")
}

// What a cluster owns under the defaults, and under fixture.ForCodeFlare.
const (
	onRoutes  = "NetworkPolicy×2 RayAccess RayGuardSite Route Secret"
	onIngress = "Ingress NetworkPolicy×2 RayAccess RayGuardSite Secret"
	onGateway = "HTTPRoute NetworkPolicy×2 RayAccess RayGuardSite Secret"
	unexposed = "NetworkPolicy×2 RayAccess RayGuardSite Secret Service"

	dedicatedOnRoutes  = "ClusterRoleBinding Deployment NetworkPolicy×4 RayAccess RoleBinding Route×2 Secret×2 Service×2 ServiceAccount"
	dedicatedOnIngress = "ClusterRoleBinding Deployment Ingress×2 NetworkPolicy×4 RayAccess RoleBinding Secret×2 Service×2 ServiceAccount"
	dedicatedOnGateway = "BackendTLSPolicy ClusterRoleBinding ConfigMap Deployment HTTPRoute NetworkPolicy×4 RayAccess RoleBinding Secret×2 Service×2 ServiceAccount TLSRoute"
	dedicatedUnexposed = "ClusterRoleBinding Deployment NetworkPolicy×4 RayAccess RoleBinding Secret×2 Service×2 ServiceAccount"

	sharedWithRelay = "NetworkPolicy×3 RayAccess RayGuardSite Route×2 Secret"
)

func owns(s *testenv.Env, cluster *rayv1.RayCluster, want string) {
	s.T.Helper()
	s.Eventually(func() error { return testenv.Expect("what "+cluster.Name+" owns", census(owned(s, cluster)), want) })
}

func keysOf(s *testenv.Env, cluster *rayv1.RayCluster) map[string]string {
	s.T.Helper()
	keys := map[string]string{}
	for _, obj := range owned(s, cluster) {
		if secret, ok := obj.(*corev1.Secret); ok {
			for name, value := range secret.Data {
				keys[secret.Name+"/"+name] = string(value)
			}
		}
	}
	return keys
}

func caOf(s *testenv.Env, cluster *rayv1.RayCluster) *corev1.Secret {
	s.T.Helper()
	return testenv.Get[corev1.Secret](s, names.Of(cluster).CASecret(cluster.UID))
}

// The next three do the part of KubeRay, the Deployment controller and OpenShift's router.

func setHeadReady(s *testenv.Env, cluster *rayv1.RayCluster, status metav1.ConditionStatus) {
	s.T.Helper()
	s.EditStatus(cluster, func() {
		meta.SetStatusCondition(&cluster.Status.Conditions, metav1.Condition{Type: string(rayv1.HeadPodReady), Status: status, Reason: "Test"})
	})
}

func setAvailable(s *testenv.Env, deployment *appsv1.Deployment, replicas int32) {
	s.T.Helper()
	s.EditStatus(deployment, func() {
		deployment.Status = appsv1.DeploymentStatus{Replicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas}
	})
}

func setAdmitted(s *testenv.Env, route *routev1.Route, status corev1.ConditionStatus, reason string) {
	s.T.Helper()
	s.EditStatus(route, func() {
		route.Status.Ingress = []routev1.RouteIngress{{Host: route.Spec.Host, RouterName: "default", Conditions: []routev1.RouteIngressCondition{
			{Type: routev1.RouteAdmitted, Status: status, Reason: reason},
		}}}
	})
}

func proxyOf(s *testenv.Env, cluster *rayv1.RayCluster) *appsv1.Deployment {
	s.T.Helper()
	return testenv.Get[appsv1.Deployment](s, names.Of(cluster).Proxy())
}

func sharedProxyOf(s *testenv.Env) *appsv1.Deployment {
	s.T.Helper()
	return testenv.GetIn[appsv1.Deployment](s, harness.OperatorNamespace, names.Policy(s.Namespace).Proxy())
}

func newPod(s *testenv.Env, cluster *rayv1.RayCluster, nodeType, name string) *corev1.Pod {
	s.T.Helper()
	s.KeepToken(cluster, "rays-own-token")
	pod := fixture.Pod(cluster, nodeType, name)
	s.Create(pod)
	return pod
}

// runHead starts a head whose dashboard, declared ports and given ports the test serves at 127.0.0.1. It returns the folder with its certificate.
func (p *platform) runHead(s *testenv.Env, cluster *rayv1.RayCluster, name string, ports ...int) string {
	s.T.Helper()

	dir, _, err := p.RunHead(s.T.Context(), newPod(s, cluster, names.NodeHead, name), ports...)
	s.Must(err)
	return dir
}

// about keeps the requests that are not the operator's own upkeep: its watches, its test of the webhooks, and reviews of the tests' scrapes.
func about(requests []harness.Request) []harness.Request {
	return slices.DeleteFunc(requests, func(r harness.Request) bool {
		ofScrape := strings.HasSuffix(r.Path, "tokenreviews") || strings.Contains(r.Review, "/metrics")
		ofDiscovery := strings.HasSuffix(r.Path, "/v1") || path.Dir(r.Path) == "/apis"
		startsWatch := r.Query.Get("watch") == "true" || r.Path == "/api/v1/limitranges" // The first pod starts that one.
		return startsWatch || r.Query.Has("dryRun") || ofScrape || ofDiscovery
	})
}

func writes(requests []harness.Request) []harness.Request {
	return slices.DeleteFunc(requests, func(r harness.Request) bool { return !r.IsWrite() })
}

// order lists the resources that requests wrote with method, without repeats in a row.
func order(requests []harness.Request, method string) string {
	var resources []string
	for _, r := range writes(requests) {
		parts := strings.Split(r.Path, "/")
		resource := parts[len(parts)-1]
		if method != "POST" {
			resource = parts[len(parts)-2]
		}
		if r.Method == method && resource != "events" && !strings.HasPrefix(resource, "validating") {
			resources = append(resources, resource)
		}
	}
	return strings.Join(slices.Compact(resources), " ")
}

func eventsWith(s *testenv.Env, reason string) (count int32) {
	s.T.Helper()
	var events corev1.EventList
	s.Must(s.Client.List(s.Ctx(), &events, client.InNamespace(s.Namespace), client.MatchingFields{"reason": reason, "involvedObject.kind": "RayCluster"}))
	for _, event := range events.Items {
		count += event.Count
	}
	return count
}

// blank returns an object of the same kind and name, and nothing else.
func blank(obj client.Object) client.Object {
	fresh := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
	fresh.SetNamespace(obj.GetNamespace())
	fresh.SetName(obj.GetName())
	return fresh
}
