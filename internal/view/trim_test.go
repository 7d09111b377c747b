package view

import (
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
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
