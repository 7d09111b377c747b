//go:build e2e

// Package e2e runs rayguard, KubeRay, Traefik and Ray as pods on the cluster in KUBECONFIG. Run it with make e2e.
package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"gotest.tools/v3/assert"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
)

const (
	patience          = 4 * time.Minute
	kubeRayNamespace  = "kuberay-system"
	traefikNamespace  = "traefik"
	operatorName      = "rayguard-operator"
	olmCertificateDir = "/tmp/k8s-webhook-server/serving-certs"
)

var (
	rayImage     = cmp.Or(os.Getenv("RAY_IMAGE"), "rayproject/ray:2.54.0-py311")
	kubeRayImage = cmp.Or(os.Getenv("KUBERAY_IMAGE"), "quay.io/kuberay/operator:v1.8.0")
	traefikImage = cmp.Or(os.Getenv("TRAEFIK_IMAGE"), "traefik:v3.7")

	clusterDomain = cmp.Or(os.Getenv("SANDBOX_DOMAIN"), names.DefaultClusterDomain)

	config *rest.Config
	admin  client.Client
	ctx    = context.Background()
)

func TestMain(m *testing.M) {
	var err error
	if config, err = clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")); err == nil {
		config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
		admin, err = harness.NewClient(config)
	}
	if err != nil || os.Getenv("IMG") == "" {
		fmt.Println("Run this with make e2e, which sets KUBECONFIG and IMG.", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func kubectlPath() string { return harness.Bin("env", "k8s", "bin", "kubectl") }

// run returns all that a program prints.
func run(stdin string, env []string, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Stdin, command.Env, command.WaitDelay = strings.NewReader(stdin), append(os.Environ(), env...), 5*time.Second
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", filepath.Base(program), err, output[max(0, len(output)-3000):])
	}
	return string(output), err
}

func kubectl(args ...string) (string, error) { return run("", nil, kubectlPath(), args...) }

func rolledOut(namespace, name string) error {
	_, err := kubectl("rollout", "status", "-n", namespace, "deployment/"+name, "--timeout="+patience.String())
	return err
}

func applyText(namespace, text string) error {
	objects, err := harness.Objects(strings.NewReader(text))
	if err != nil {
		return err
	}
	// An object may come right after its CRD.
	return harness.Wait(ctx, time.Minute, func() error {
		return errors.Join(harness.Apply(ctx, admin, "", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}), harness.Apply(ctx, admin, namespace, objects...))
	})
}

var installed = sync.OnceValue(func() error {
	if err := errors.Join(installKubeRay(), installTraefik(), installUnderTest()); err != nil {
		return err
	}
	return errors.Join(rolledOut(kubeRayNamespace, "kuberay-operator"), startLaptop())
})

// installUnderTest uses the chart where a version of Helm is to be tested, and else the bundle.
func installUnderTest() error {
	if os.Getenv("HELM") == "" {
		return installRayguard(harness.Root(), os.Getenv("IMG"))
	}
	if err := installChart(harness.OperatorNamespace); err != nil {
		return err
	}
	return harness.WaitForPodWebhook(ctx, admin)
}

func TestInstalled(t *testing.T) { assert.NilError(t, installed()) }

// installKubeRay uses KubeRay's own kustomization, but lifts its limit of a tenth of a CPU.
func installKubeRay() error {
	module := harness.KubeRayModule
	if version := os.Getenv("KUBERAY_VERSION"); version != "" {
		module += "@" + version
	}
	dir, err := harness.ModuleDir(ctx, module)
	if err != nil {
		return err
	}
	rendered, err := exec.CommandContext(ctx, harness.Bin("kustomize"), "build", filepath.Join(dir, "config", "default")).Output()
	if err != nil {
		return err
	}
	text := strings.NewReplacer(
		"namespace: default", "namespace: "+kubeRayNamespace,
		"limits:\n            cpu: 100m\n", "limits:\n",
		"initialDelaySeconds: 10", "initialDelaySeconds: 1",
	).Replace(regexp.MustCompile(`\S*kuberay/operator:\S+`).ReplaceAllString(string(rendered), kubeRayImage))
	if err := applyText(kubeRayNamespace, text); err != nil || clusterDomain == names.DefaultClusterDomain {
		return err
	}
	_, err = kubectl("set", "env", "-n", kubeRayNamespace, "deployment/kuberay-operator", "CLUSTER_DOMAIN="+clusterDomain)
	return err
}

// gatewayCRDs returns the Gateway API's standard CRDs, as YAML documents.
func gatewayCRDs() (string, error) {
	dir, err := harness.ModuleDir(ctx, harness.GatewayModule)
	if err != nil {
		return "", err
	}
	files, _ := filepath.Glob(filepath.Join(dir, "config/crd/standard/*s.yaml"))
	var text strings.Builder
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		if !strings.Contains(file, "_vap_") {
			text.WriteString(string(content) + "\n---\n")
		}
	}
	return text.String(), nil
}

func installTraefik() error {
	crds, crdsErr := gatewayCRDs()
	manifest, err := os.ReadFile(testdata("traefik.yaml"))
	if err := errors.Join(crdsErr, err); err != nil {
		return err
	}
	text := strings.Replace(string(manifest), "image: traefik", "image: "+traefikImage, 1)
	if os.Getenv("WITHOUT_GATEWAY") == "" {
		text = crds + text
	} else {
		text, _, _ = strings.Cut(text, "---\napiVersion: gateway.networking.k8s.io")
		text = strings.Replace(text, "kubernetesgateway", "kubernetesgateway=false", 1)
	}
	if err := applyText(traefikNamespace, text); err != nil {
		return err
	}
	_, err = keepCertificate(traefikNamespace, "wildcard", "*."+fixture.Domain)
	return err
}

// keepCertificate returns the CA of a serving certificate, which it makes unless an earlier run has.
func keepCertificate(namespace, name, host string) ([]byte, error) {
	certificate, err := harness.NewCertificate(host)
	if err != nil {
		return nil, err
	}
	secret := certificate.Secret(namespace, name)
	if err := client.IgnoreAlreadyExists(admin.Create(ctx, secret)); err != nil {
		return nil, err
	}
	err = admin.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	return secret.Data["ca.crt"], err
}

// installRayguard does with the CSV under root what OLM does: a Service, a certificate, its mount, and the webhooks.
func installRayguard(root, image string) error {
	bundle, err := harness.LoadBundle(root)
	if err == nil {
		err = bundle.Install(ctx, admin)
	}
	if err != nil {
		return err
	}
	spec, hook := bundle.Deployment().Spec, bundle.CSV.Spec.WebhookDefinitions[0]
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: operatorName + "-service"}, Spec: corev1.ServiceSpec{
		Selector: spec.Selector.MatchLabels, Ports: []corev1.ServicePort{{Port: hook.ContainerPort, TargetPort: *hook.TargetPort}},
	}}
	ca, err := keepCertificate(harness.OperatorNamespace, service.Name, names.ServiceHost(service.Name, harness.OperatorNamespace))
	if err != nil {
		return err
	}
	pod := &spec.Template.Spec
	container := &pod.Containers[0]
	for i := range container.Env {
		if container.Env[i].Value == container.Image {
			container.Env[i].Value = image
		}
	}
	container.Image = image
	container.VolumeMounts = []corev1.VolumeMount{{Name: "certificate", MountPath: olmCertificateDir}}
	pod.Volumes = []corev1.Volume{{Name: "certificate", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: service.Name}}}}
	objects := append([]client.Object{service, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: operatorName}, Spec: spec}},
		bundle.Webhooks(func(hook olm.WebhookDescription) admissionv1.WebhookClientConfig {
			return admissionv1.WebhookClientConfig{CABundle: ca, Service: &admissionv1.ServiceReference{
				Namespace: harness.OperatorNamespace, Name: service.Name, Path: hook.WebhookPath, Port: &hook.ContainerPort,
			}}
		})...)
	if err := harness.Apply(ctx, admin, harness.OperatorNamespace, objects...); err != nil {
		return err
	}
	// A pod that is ending still answers the webhooks, and may still lead.
	return errors.Join(rolledOut(harness.OperatorNamespace, operatorName), harness.Wait(ctx, patience, func() error {
		var pods corev1.PodList
		err := admin.List(ctx, &pods, client.InNamespace(harness.OperatorNamespace), client.MatchingLabels(spec.Selector.MatchLabels))
		if slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image != image }) {
			return errors.New("a pod of the previous operator is left")
		}
		return err
	}), harness.WaitForPodWebhook(ctx, admin))
}

func testdata(path ...string) string {
	return filepath.Join(harness.Root(), "tests", "e2e", "testdata", filepath.Join(path...))
}
