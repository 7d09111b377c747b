package integration

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func example(s *testenv.Env, name string) []*unstructured.Unstructured {
	s.T.Helper()
	objects, err := harness.ReadObjects(filepath.Join(harness.Root(), "examples", name))
	s.Must(err)
	return objects
}

var exampleWorkloads = []string{"rayjob.yaml", "rayservice.yaml"}

func TestExamplesWorkAsTheyAre(t *testing.T) {
	p := plain(t)
	policies := map[string]string{"ingress.yaml": "Ingress", "gateway.yaml": "HTTPRoute", "oidc.yaml": "Ingress", "traefik.yaml": "Ingress"}
	// These are for a cloud, a router shard or a binding to put to use.
	admitted := []string{"eks.yaml", "gke.yaml", "aks.yaml", "router-shard.yaml", "one-cluster-role.yaml"}
	files, err := os.ReadDir(filepath.Join(harness.Root(), "examples"))
	assert.Assert(t, err == nil && len(files) == len(policies)+len(admitted)+len(exampleWorkloads)+1, "each example needs a case here")

	t.Run("admitted", func(t *testing.T) {
		s := p.env(t)
		for _, file := range admitted {
			obj := example(s, file)[0]
			obj.SetNamespace(s.Namespace)
			assert.Check(t, s.Client.Create(s.Ctx(), obj, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)), file)
		}
	})

	for file, route := range policies {
		t.Run(file, func(t *testing.T) {
			s := p.env(t)
			s.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: harness.OperatorNamespace, Name: "ray-oidc"}, StringData: map[string]string{"clientSecret": "a"}})
			s.Must(s.Client.Create(s.Ctx(), example(s, file)[0], client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)))
			// Other tests share this API server, so the policy is narrowed to one namespace.
			policy := fixture.Policy(s.Namespace)
			s.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(example(s, file)[0].Object, policy))
			policy.Name, policy.Spec.NamespaceSelector = s.Namespace, fixture.Policy(s.Namespace).Spec.NamespaceSelector
			s.Create(policy)
			s.PolicyIs(policy, v1alpha1.ConditionBrowserSignIn, map[bool]string{true: "True", false: "False"}[file == "oidc.yaml"])
			cluster := s.Cluster("demo")
			s.Eventually(func() error {
				return testenv.Expect("it has its "+route, strings.Contains(census(owned(s, cluster)), route), true)
			})
			assert.Equal(t, s.Access(cluster).Status.DashboardURL, "https://"+names.Of(cluster).DashboardHost("ray.example.com"))
		})
	}
	t.Run("pipeline.yaml", func(t *testing.T) {
		s := p.env(t)
		for _, obj := range example(s, "pipeline.yaml") {
			obj.SetNamespace(s.Namespace)
			s.Must(s.Client.Create(s.Ctx(), obj, client.FieldValidation(metav1.FieldValidationStrict)))
		}
		template := testenv.Get[batchv1.Job](s, "pipeline").Spec.Template
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.Name = s.Namespace, "pipeline"
		s.Create(pod)
		assert.Equal(t, pod.Spec.InitContainers[0].Name, names.SidecarContainer)
	})
}

func TestExamplesOfWorkloadsRunUnderKubeRay(t *testing.T) {
	p := withKubeRay(t)
	for _, file := range exampleWorkloads {
		t.Run(file, func(t *testing.T) {
			s := p.env(t)
			s.Policy(onAnyKubeRay)
			for _, obj := range example(s, file) {
				obj.SetNamespace(s.Namespace)
				s.Must(s.Client.Create(s.Ctx(), obj.DeepCopy(), client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)))
				s.Create(obj)
			}
			var clusters rayv1.RayClusterList
			s.Eventually(func() error {
				return errors.Join(s.Client.List(s.Ctx(), &clusters, client.InNamespace(s.Namespace)), testenv.Expect("clusters", len(clusters.Items), 1))
			})
			assert.Assert(t, rayspec.HasCertificate(s.Pods(&clusters.Items[0], 1).Head()))
			s.Is(&clusters.Items[0], isolated, "True")
		})
	}
}
