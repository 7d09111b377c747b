//go:build e2e && matrix

package e2e

import (
	"errors"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// deploy does what make does for a target of hack/make/deploy.mk.
func (s stage) deploy(target string) {
	s.T.Helper()
	_, err := run("", []string{"KUBECTL=" + kubectlPath()}, filepath.Join(harness.Root(), "hack", "deploy.sh"), target)
	s.Must(err)
}

// Without cert-manager, kustomize installs no webhooks, and so no TLS.
func TestKustomizeInstall(t *testing.T) {
	assert.NilError(t, installKubeRay())
	s := stageOn(t)
	defer s.saveLogs()
	s.deploy("install")
	s.deploy("deploy")
	policy := s.Policy(fixture.Unexposed)
	cluster := s.Cluster("demo", fixture.Groups(0), runnable)
	head, stranger := s.up(cluster, 1).Head(), s.neighbour(s.Namespace, nil)
	s.running(stranger)
	s.Is(cluster, tlsActive, "False/WebhooksDisabled")
	s.Is(cluster, v1alpha1.ConditionDashboardAvailable, "True")
	s.reaches(stranger, head, headPorts, "")
	s.Must(rolledOut(harness.OperatorNamespace, names.Policy(policy.Name).Proxy()))
	s.jobByPlugin(s.proxyAdmin(), cluster, "port-forward", head.Name)

	s.Delete(cluster)
	s.Gone(head)
	s.Delete(policy)
	s.Gone(policy)
	s.Gone(&networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: names.Of(cluster).HeadPolicy()}})
	s.deploy("undeploy")
	s.deploy("uninstall")
	nothingIsLeft(s)
}

func TestInstallsWithCertManager(t *testing.T) {
	assert.NilError(t, installKubeRay())
	t.Run("Chart", func(t *testing.T) {
		s := stageOn(t)
		defer s.saveLogs()
		s.Must(installChart(harness.OperatorNamespace, "webhooks.certificate=cert-manager"))
		s.protectsACluster()
		s.survivesANewCertificate("rayguard-webhooks")
		_, err := helm("uninstall", "rayguard", "--namespace", harness.OperatorNamespace, "--wait")
		s.Must(err)
		nothingIsLeft(s)
	})
	t.Run("Kustomize", func(t *testing.T) {
		s := stageOn(t)
		defer s.saveLogs()
		s.deploy("install")
		s.deploy("deploy-with-webhooks")
		s.protectsACluster()
		s.deploy("undeploy")
		s.deploy("uninstall")
		nothingIsLeft(s)
	})
	t.Run("InstallYAML", func(t *testing.T) {
		s := stageOn(t)
		defer s.saveLogs()
		manifest := filepath.Join(harness.Root(), "dist", "install.yaml")
		_, err := kubectl("apply", "--server-side", "-f", manifest)
		s.Must(errors.Join(err, rolledOut(harness.OperatorNamespace, operatorName)))
		s.protectsACluster()
		_, err = kubectl("delete", "-f", manifest)
		s.Must(err)
		nothingIsLeft(s)
	})
}

// protectsACluster runs a job on a cluster with TLS, and then removes the cluster and its policy.
func (s stage) protectsACluster() {
	s.T.Helper()
	s.Must(harness.WaitForPodWebhook(ctx, admin))
	policy := s.Policy(fixture.Unexposed)
	cluster := s.Cluster("demo", fixture.Groups(0), runnable)
	head := s.up(cluster, 1).Head()
	s.Is(cluster, tlsActive, "True/Encrypted")
	s.Must(rolledOut(harness.OperatorNamespace, names.Policy(policy.Name).Proxy()))
	s.jobByPlugin(s.proxyAdmin(), cluster, "port-forward", head.Name)

	s.Delete(cluster)
	s.Gone(&v1alpha1.RayAccess{ObjectMeta: cluster.ObjectMeta})
	s.Delete(policy)
	s.Gone(policy)
}

func (s stage) survivesANewCertificate(secret string) {
	s.T.Helper()
	trusted := func() string {
		return string(testenv.GetIn[admissionv1.MutatingWebhookConfiguration](s.Env, "", "rayguard").Webhooks[0].ClientConfig.CABundle)
	}
	before := trusted()
	s.Delete(testenv.GetIn[corev1.Secret](s.Env, harness.OperatorNamespace, secret))
	s.Eventually(func() error { return testenv.Expect("the API server has a new CA", trusted() != before, true) })
	s.Must(harness.WaitForPodWebhook(ctx, admin))
}
