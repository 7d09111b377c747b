//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// joinMesh has a container put before Ray's in the namespace's heads. Webhooks run in the order of their names, so this one is first.
func (s stage) joinMesh() {
	s.T.Helper()
	script, err := os.ReadFile(testdata("mesh.py"))
	s.Must(err)
	meta := metav1.ObjectMeta{Namespace: s.Namespace, Name: "mesh", Labels: map[string]string{"app": "mesh"}}
	ca, err := keepCertificate(s.Namespace, meta.Name, names.ServiceHost(meta.Name, s.Namespace))
	s.Must(err)
	injector := &corev1.Pod{ObjectMeta: meta, Spec: idle()}
	injector.Spec.Volumes = []corev1.Volume{{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: meta.Name}}}}
	container := &injector.Spec.Containers[0]
	container.Command, container.Env = []string{"python", "-c", string(script)}, []corev1.EnvVar{{Name: "IMAGE", Value: rayImage}}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "tls", MountPath: "/tls"}}
	s.Create(injector, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: meta.Labels, Ports: []corev1.ServicePort{{Port: 8443}}}},
		&admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "mesh"}, Webhooks: []admissionv1.MutatingWebhook{{
			Name: "mesh.example.com", SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			ClientConfig: admissionv1.WebhookClientConfig{
				CABundle: ca, Service: &admissionv1.ServiceReference{Namespace: s.Namespace, Name: meta.Name, Port: new(int32(8443))},
			},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Namespace}},
			ObjectSelector:    &metav1.LabelSelector{MatchLabels: map[string]string{names.LabelRayNodeType: names.NodeHead}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}}})
	s.Eventually(func() error {
		probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "probe", Labels: map[string]string{names.LabelRayNodeType: names.NodeHead}}, Spec: idle()}
		if err := admin.Create(ctx, probe, client.DryRunAll); err != nil {
			return err
		}
		return testenv.Expect("containers", len(probe.Spec.Containers), 2)
	})
}

// tenantElsewhere runs a cluster of its own in a mesh, and then uses it to get at victim.
func (s stage) tenantElsewhere(t *testing.T, victim *rayv1.RayCluster) {
	tenant := stageOn(t)
	defer tenant.saveLogs()
	tenant.Policy(fixture.Ingress, fixture.Certificates)
	tenant.joinMesh()
	own := tenant.Cluster("own", fixture.Groups(0), runnable)
	head := tenant.up(own, 1).Head()

	tenant.sub("RayBehindAMeshsContainerDemandsACertificate", func(t *testing.T, tenant stage) {
		assert.Equal(t, head.Spec.Containers[0].Name, "mesh-proxy")
		assert.Assert(t, rayspec.ContainerTLS(&head.Spec.Containers[0]) == rayspec.TLSUnset, "the mesh's container got Ray's key")
		certificate := tenant.credentials(own)
		tenant.connects(own, certificate)
		assert.Assert(t, is.Contains(tenant.sh(laptop, "python %s/handshake.py %s %s/ca.crt",
			workDir, strings.TrimPrefix(tenant.Access(own).Status.ClientURL, "ray://"), certificate), "refused"))
	})

	tenant.sub("CannotSendKubeRayToAnotherCluster", func(t *testing.T, tenant stage) {
		asEditor := rest.AnonymousClientConfig(config)
		asEditor.BearerToken = tenant.editor
		editor, err := harness.NewClient(asEditor)
		tenant.Must(err)
		tenant.Eventually(func() error {
			return testenv.Expect("the state", testenv.Get[rayv1.RayCluster](tenant.Env, own.Name).Status.State, rayv1.Ready) //nolint:staticcheck // RayJobs wait for it.
		})
		service := testenv.Get[corev1.Service](tenant.Env, rayspec.HeadService(own))
		misdirect := func() {
			service.Spec = corev1.ServiceSpec{
				Type: corev1.ServiceTypeExternalName, Ports: service.Spec.Ports,
				ExternalName: names.ServiceHost(rayspec.HeadService(victim), victim.Namespace) + "." + names.DefaultClusterDomain,
			}
		}
		assert.Check(t, is.ErrorContains(harness.Edit(ctx, editor, service, misdirect), "rayguard-head-services"))

		// An admin is exempt from the guard, which shows the second layer alone.
		service = testenv.Get[corev1.Service](tenant.Env, service.Name)
		tenant.Edit(service, misdirect)
		job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: tenant.Namespace, Name: "intruder"}, Spec: rayv1.RayJobSpec{
			SubmissionMode: rayv1.HTTPMode, ClusterSelector: map[string]string{names.LabelRayCluster: own.Name}, Entrypoint: "true",
		}}
		tenant.Create(job)
		tenant.Eventually(func() error {
			status := testenv.Get[rayv1.RayJob](tenant.Env, job.Name).Status
			return testenv.Expect("KubeRay has tried", status.JobStatusCheckFailureStartTime != nil || status.JobStatus != rayv1.JobStatusNew, true)
		})
		jobs := s.answers("200 ", "python get.py %s/api/jobs/ %s", s.dashboard(victim), s.editor)
		assert.Assert(t, !strings.Contains(jobs, job.Name), "the tenant's job ran on the victim")
	})
}
