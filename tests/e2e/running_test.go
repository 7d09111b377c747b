//go:build e2e

package e2e

import (
	"slices"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestClusterThatWasRunningBeforeAndAfterItsPolicy(t *testing.T) {
	inParallel(t)
	s := newStage(t)
	defer s.saveLogs()
	cluster := s.Cluster("demo", runnable, func(c *rayv1.RayCluster) { c.Spec.WorkerGroupSpecs[0].Replicas = new(int32(0)) })
	workers := func(count int32) { s.Edit(cluster, func() { cluster.Spec.WorkerGroupSpecs[0].Replicas = &count }) }
	head := s.up(cluster, 1).Head()
	s.reaches(laptop, head, headPorts, headPorts)

	policy := s.Policy(fixture.Ingress)
	s.Is(cluster, tlsActive, "False/RestartRequired")

	s.reaches(laptop, head, headPorts, "")
	workers(1)
	pods := s.up(cluster, 2)
	assert.Assert(t, pods.Head().UID == head.UID && !slices.ContainsFunc(pods, rayspec.HasCertificate))
	s.submit(cluster, pods[1].Name)
	s.grant(s.Namespace, "notebook")
	notebook := s.notebook("notebook", cluster.Name)
	s.runsATask(notebook, "")

	workers(0)
	head = s.restart(cluster, 1).Head()
	s.Is(cluster, ready, "True")
	s.reaches(laptop, head, headPorts, "")

	s.EditPolicy(policy, fixture.NoTLS)
	s.Is(cluster, tlsActive, "True/RestartRequired")
	s.Delete(policy)
	s.Is(cluster, ready, "False/PolicyRemoved")
	s.Is(cluster, ready, "False/NoPolicy")
	s.Is(cluster, tlsActive, "True/RestartRequired")
	s.reaches(laptop, head, headPorts, headPorts)
	workers(1)
	pods = s.up(cluster, 2) // A worker is ready only once it has joined the head.
	assert.Assert(t, pods.Head().UID == head.UID && rayspec.HasCertificate(pods[1]))

	workers(0)
	assert.Assert(t, !rayspec.HasCertificate(s.restart(cluster, 1).Head()))
	s.Gone(&v1alpha1.RayAccess{ObjectMeta: cluster.ObjectMeta})
	s.Gone(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: names.Of(cluster).CASecret(cluster.UID)}})
}
