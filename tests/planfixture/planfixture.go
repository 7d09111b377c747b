// Package planfixture builds the inputs of a reconcile without an API server, for the tests of plans and statuses.
package planfixture

import (
	"cmp"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

// Edit changes an input before its keys are made.
type Edit func(*plan.ClusterInput)

// OpenShift is the platform of every input.
var OpenShift = platform.Facts{APIs: platform.APIs{RayClusters: true, Routes: true}, IngressDomain: "apps.example", OAuth: true}

// Cluster returns a cluster without pods, under Policy().
func Cluster(t testing.TB, edits ...Edit) plan.ClusterInput {
	t.Helper()
	in := plan.ClusterInput{
		Operator: render.Operator{Namespace: "rayguard-system", Image: "rayguard:test", ClusterDomain: names.DefaultClusterDomain},
		APIs:     OpenShift.APIs, Webhooks: true, Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	in.Ray = fixture.Cluster("team", "demo")
	in.Ray.UID = "uid"
	Policy()(&in)
	for _, edit := range edits {
		edit(&in)
	}
	Observe(&in)
	// Its keys are stored, as after a first reconcile.
	first := plan.Cluster(in)
	assert.NilError(t, cmp.Or(first.CA.Err, first.ProxyKeys.Err))
	in.StoredCA, in.Dedicated.Keys = first.CA.Next.Secret, first.ProxyKeys.Next.Secret
	return in
}

// Policy replaces the policy. It starts from the settings under which a cluster has the most objects of its own.
func Policy(edits ...fixture.PolicyEdit) Edit {
	return Defaults(append([]fixture.PolicyEdit{fixture.ForCodeFlare, fixture.PlainDashboard}, edits...)...)
}

// Defaults is Policy, but starts from an empty spec.
func Defaults(edits ...fixture.PolicyEdit) Edit {
	return func(in *plan.ClusterInput) {
		in.Settings = policy.Resolve(fixture.Policy("default", edits...), OpenShift)
	}
}

// NoPolicy removes the policy.
func NoPolicy(in *plan.ClusterInput) { in.Settings = nil }

// Spec edits the RayCluster.
func Spec(edit fixture.Edit) Edit { return func(in *plan.ClusterInput) { edit(in.Ray) } }

// PlainHead adds a head without a certificate.
func PlainHead(in *plan.ClusterInput) {
	in.Pods = rayspec.Pods{fixture.Started(in.Ray, names.NodeHead, "head")}
	in.Pods[0].UID = "head"
}

// EncryptedHead adds a head with a certificate.
func EncryptedHead(in *plan.ClusterInput) {
	PlainHead(in)
	fixture.Injected(in.Pods[0], in.Names().CASecret(in.Ray.UID))
}

// MissingAccount makes the cluster autoscale under an account that does not exist.
func MissingAccount(in *plan.ClusterInput) {
	fixture.Autoscaling("scaler")(in.Ray)
	in.Accounts.AutoscalerMissing = true
}

// Observe works out again what follows from the cluster and its pods.
func Observe(in *plan.ClusterInput) {
	var pods []corev1.Pod
	for _, pod := range in.AllPods() {
		pods = append(pods, *pod)
	}
	in.Cluster = rayspec.NewCluster(in.Ray, pods, rayspec.OptionsOf(in.Ray))
}

// Trimmed passes the cluster and its pods through the cache's trimming, which must keep all that the plan and the status read.
func Trimmed(in *plan.ClusterInput) {
	in.Ray = rayspec.TrimCluster(in.Ray)
	for _, pods := range []rayspec.Pods{in.Pods, in.Ending} {
		for i, pod := range pods {
			pods[i] = rayspec.TrimPod(rayspec.TrimPod(pod))
		}
	}
}

// Beside adds a NetworkPolicy named other, with a spec in YAML.
func Beside(spec string) Edit {
	return func(in *plan.ClusterInput) {
		in.NetworkPolicies = append(in.NetworkPolicies, fixture.NetworkPolicy(in.Ray.Namespace, "other", spec))
	}
}

// Tested gives the head a result of the TLS test.
func Tested(result v1alpha1.HeadTestResult) Edit {
	return func(in *plan.ClusterInput) { in.TLSTest = &v1alpha1.HeadTest{Head: in.Pods[0].UID, Result: result} }
}

// HandingOver has the proxy earlier/previous serve the cluster, while the wanted one is not available.
func HandingOver(in *plan.ClusterInput) {
	previous := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "earlier", Name: "previous"}}
	previous.Status.AvailableReplicas = 1
	in.HostProxy = previous
	if in.Settings.Shared {
		SharedProxy(in)
	}
}

// SharedProxy makes the policy's proxy exist, without an available pod.
func SharedProxy(in *plan.ClusterInput) {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: in.Operator.Namespace, Name: in.Settings.ProxyNames().Proxy()}}
	keys, _ := render.SharedProxy(in.Operator, in.Settings).Proxy().Keys(nil, in.Now)
	in.Shared = plan.StoredProxy{Deployment: deployment, Keys: keys.Secret, Serving: []client.Object{deployment}}
}
