//go:build e2e

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func chartPath() string { return filepath.Join(harness.Root(), "charts", "rayguard") }

func helm(args ...string) (string, error) {
	return run("", nil, cmp.Or(os.Getenv("HELM"), harness.Bin("env", "helm", "bin", "helm")), args...)
}

func installChart(namespace string, values ...string) error {
	args := []string{"upgrade", "--install", "rayguard", chartPath(), "--namespace", namespace, "--create-namespace", "--wait", "--set", "image=" + os.Getenv("IMG")}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	_, err := helm(args...)
	return err
}

// It needs a cluster without rayguard, so its file comes first, and no other test may run beside it.
func TestChartInstallsUpgradesAndUninstalls(t *testing.T) {
	const namespace = "rayguard-chart"
	assert.NilError(t, installKubeRay())
	s, outside := stageOn(t), testenv.New(t, admin)
	defer s.saveLogs()
	values := []string{`webhooks.namespaceSelector.matchLabels.kubernetes\.io/metadata\.name=` + s.Namespace, "policy.create=true", "policy.name=chart"}
	s.Must(installChart(namespace, values...))
	uninstall := func(flags ...string) error {
		_, err := helm(append([]string{"uninstall", "rayguard", "--namespace", namespace, "--wait"}, flags...)...)
		return err
	}
	t.Cleanup(func() { assert.Check(t, uninstall("--no-hooks", "--ignore-not-found")) })

	cluster := fixture.Cluster(s.Namespace, "demo", fixture.Groups(0), runnable)
	s.Eventually(func() error { return admin.Create(ctx, cluster) })
	head := s.up(cluster, 1).Head()
	assert.Assert(t, rayspec.HasCertificate(head))
	s.Is(cluster, ready, "True")
	assert.Assert(t, is.Contains(s.Access(cluster).Status.InternalURL, names.Policy("chart").Proxy()+"."+namespace))

	// A policy may cover more than the webhooks see, and the status then says what is missing.
	outside.Policy()
	unseen := outside.Cluster("unseen", fixture.Suspended)
	assert.Assert(t, is.Contains(outside.Is(unseen, tlsActive, "False/WebhooksDisabled").Message, "webhooks.namespaceSelector"))
	outside.Delete(unseen)
	outside.Delete(fixture.Policy(outside.Namespace))

	certificate := func() string {
		return string(testenv.GetIn[admissionv1.MutatingWebhookConfiguration](s.Env, "", "rayguard").Webhooks[0].ClientConfig.CABundle) +
			string(testenv.GetIn[corev1.Secret](s.Env, namespace, "rayguard-webhooks-self").Data[corev1.TLSCertKey])
	}
	first := certificate()
	s.Must(installChart(namespace, append(values, "replicas=0")...))
	admits := func(namespace string) error {
		return admin.Create(ctx, fixture.Cluster(namespace, "trial"), client.DryRunAll)
	}
	s.Eventually(func() error { return testenv.Expect("the outage is noticed", admits(s.Namespace) != nil, true) })
	s.Must(admits(outside.Namespace))

	crd := testenv.GetIn[apiextensionsv1.CustomResourceDefinition](s.Env, "", "rayaccesses.rayguard.io")
	s.Edit(crd, func() { crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Description = "Of another version." })
	newKind := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "rayaccesskeys.rayguard.io"}}
	s.Delete(newKind)
	s.Gone(newKind)
	assert.ErrorContains(t, installChart(namespace), "would delete the RayGuardPolicy chart")
	assert.ErrorContains(t, installChart(namespace, "webhook.certificate=self"), "webhook")

	s.Must(installChart(namespace, append(values, "replicas=1", "resources.limits.memory=600Mi", "webhooks.port=10250")...))
	assert.Assert(t, testenv.GetIn[apiextensionsv1.CustomResourceDefinition](s.Env, "", crd.Name).Spec.Versions[0].Schema.OpenAPIV3Schema.Description != "Of another version.")
	testenv.GetIn[apiextensionsv1.CustomResourceDefinition](s.Env, "", newKind.Name)
	s.Eventually(func() error { return admits(s.Namespace) })
	assert.Equal(t, certificate(), first)
	limits := testenv.GetIn[appsv1.Deployment](s.Env, namespace, operatorName).Spec.Template.Spec.Containers[0].Resources.Limits
	assert.Equal(t, fmt.Sprint(limits.Cpu(), " ", limits.Memory()), "2 600Mi")
	s.Is(cluster, ready, "True")

	// The refusal removes nothing, and its steps lead to a clean state.
	refusal := uninstall()
	assert.ErrorContains(t, refusal, s.Namespace+"/demo")
	assert.ErrorContains(t, refusal, "kubectl delete rayguardpolicies --all")
	s.Is(cluster, ready, "True")
	_, err := kubectl("delete", "rayguardpolicies", "--all")
	s.Must(err)
	s.Is(cluster, ready, "False/NoPolicy")
	assert.Equal(t, s.Pods(cluster, 1).Head().UID, head.UID)
	s.Delete(cluster)
	s.Gone(&v1alpha1.RayAccess{ObjectMeta: cluster.ObjectMeta})
	s.Must(uninstall())
	nothingIsLeft(s)
	s.Must(admits(s.Namespace))

	s.sub("RenderedWithoutACluster", func(_ *testing.T, s stage) { s.syncsLikeArgoCD(namespace) })
}

// syncsLikeArgoCD renders the chart without a cluster, and applies the result twice.
func (s stage) syncsLikeArgoCD(namespace string) {
	render := func() string {
		manifests, err := helm("template", "rayguard", chartPath(), "--namespace", namespace, "--no-hooks", "--set", "image="+os.Getenv("IMG"), "--set", "replicas=1,hostNetwork=true")
		s.Must(err)
		return manifests
	}
	manifests := render()
	assert.Equal(s.T, render(), manifests)
	withManifests := func(args ...string) {
		_, err := run(manifests, nil, kubectlPath(), append(args, "-f", "-")...)
		s.Must(err)
	}
	refusal := func() error {
		err := admin.Create(ctx, fixture.Cluster(s.Namespace, "1st"), client.DryRunAll)
		return testenv.Expect(fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "denied the request"), true)
	}
	withManifests("apply")
	defer nothingIsLeft(s)
	defer withManifests("delete", "--cascade=foreground")
	s.Eventually(refusal)
	withManifests("apply")
	s.Must(refusal())
}

func nothingIsLeft(s stage) {
	s.T.Helper()
	s.Eventually(func() error {
		left, err := kubectl("get", "mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,clusterrolebindings", "-o", "name")
		isolating, listErr := kubectl("get", "networkpolicies", "-A", "-l", names.LabelManagedBy+"="+names.ManagedBy, "-o", "name")
		return errors.Join(err, listErr, testenv.Expect("what is isolated", isolating, ""), testenv.Expect("something is left in "+left, strings.Contains(left, "rayguard"), false))
	})
}
