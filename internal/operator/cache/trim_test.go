package cache

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
)

// What is listed is trimmed twice and what is watched once, and the two must not differ.
func TestTrimmingTwiceIsTrimmingOnce(t *testing.T) {
	cluster := fixture.Cluster("team", "demo", fixture.Autoscaling("scaler"), fixture.Env("RAY_USE_TLS", "1"), fixture.Env("OTHER", "1"),
		fixture.Param("dashboard-port", "9000"), fixture.EveryPod(func(pod *corev1.PodSpec) {
			pod.InitContainers = []corev1.Container{{Name: rayspec.CodeFlareCertContainer, Image: "image"}}
			pod.Volumes = []corev1.Volume{{Name: "ca-vol"}}
		}))
	cluster.Status.Conditions = []metav1.Condition{{Type: string(rayv1.HeadPodReady), Status: metav1.ConditionTrue, Reason: "Up"}}
	pod := fixture.Pod(cluster, names.NodeHead, "head")
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "first"}, {
		Name: names.IssuerContainer, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: "issued"}},
	}}
	ours := metav1.ObjectMeta{Name: "large", Labels: names.Of(cluster).Labels(), OwnerReferences: pod.OwnerReferences}
	for _, obj := range []client.Object{
		cluster, pod,
		&rayv1.RayJob{Status: rayv1.RayJobStatus{RayClusterName: "demo", Message: "running"}},
		&rayv1.RayService{Status: rayv1.RayServiceStatuses{NumServeEndpoints: 1, PendingServiceStatus: rayv1.RayServiceStatus{RayClusterName: "demo"}}},
		&corev1.Secret{ObjectMeta: ours, Data: map[string][]byte{"data": make([]byte, maxCachedSize)}},
	} {
		once := trim(obj)
		assert.Assert(t, once != obj, "%T is kept whole", obj)
		assert.DeepEqual(t, trim(once.DeepCopyObject().(client.Object)), once)
	}
}

func TestWhatIsKeptOfEachKindIsBounded(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	large := metav1.ObjectMeta{
		Labels: map[string]string{}, Annotations: map[string]string{"any": long}, Finalizers: make([]string, 1<<16),
		OwnerReferences: []metav1.OwnerReference{{Name: long, Kind: long, Controller: new(true)}, {Name: long}},
	}
	for i := range 1 << 14 {
		large.Labels[fmt.Sprint(i)] = ""
	}
	kinds := []client.Object{
		Namespace(),
		&corev1.Pod{Status: corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{
			Name: names.IssuerContainer, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: long}},
		}}}},
		fixture.Cluster("", "", fixture.HeadPorts(make([]corev1.ContainerPort, 1<<16)...)),
		&rayv1.RayJob{Spec: rayv1.RayJobSpec{ClusterSelector: map[string]string{names.LabelRayCluster: long}}, Status: rayv1.RayJobStatus{RayClusterName: long}},
		&rayv1.RayService{Spec: rayv1.RayServiceSpec{ServeConfigV2: long}},
	}
	everything := platform.APIs{Routes: true, HTTPRoutes: true, TLSRoutes: true, BackendTLSPolicies: true}
	for _, obj := range append(kinds, owned.Inventory{APIs: everything}.Kinds()...) {
		reflect.ValueOf(obj).Elem().FieldByName("ObjectMeta").Set(reflect.ValueOf(*large.DeepCopy()))
		kept, err := json.Marshal(trim(obj))
		assert.NilError(t, err)
		assert.Check(t, len(kept) < 4<<10, "%T keeps %d bytes", obj, len(kept))
	}
	emptyRules := &networkingv1.NetworkPolicy{Spec: networkingv1.NetworkPolicySpec{Ingress: make([]networkingv1.NetworkPolicyIngressRule, 2000)}}
	assert.Assert(t, names.IsOversized(trim(emptyRules)), "6 KB of JSON take 96 KB")
	assert.Assert(t, !names.IsOversized(trim(fixture.Cluster("team", "demo", fixture.Groups(500)))))
}

func TestPageOfAFailedJobShowsNoValueOfItsVariables(t *testing.T) {
	job := &rayv1.RayJob{
		Spec:   rayv1.RayJobSpec{RuntimeEnvYAML: "env_vars: {HF_TOKEN: hf_0123456789}"},
		Status: rayv1.RayJobStatus{JobDeploymentStatus: rayv1.JobDeploymentStatusFailed, Reason: rayv1.AppFailed, Message: "bad token hf_0123456789"},
	}
	assert.Equal(t, proxyconfig.StateOf(trim(job)).LastWords, "bad token (hidden)")
}
