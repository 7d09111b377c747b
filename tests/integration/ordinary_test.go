package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func assertInjected(t *testing.T, pods rayspec.Pods) {
	t.Helper()
	for _, pod := range pods {
		assert.Equal(t, pod.Spec.InitContainers[0].Name, names.IssuerContainer)
		for _, container := range slices.Concat(pod.Spec.InitContainers[1:], pod.Spec.Containers) {
			talksToRay := slices.Contains([]string{"ray", "wait-gcs-ready", "autoscaler"}, container.Name)
			assert.Equal(t, rayspec.ContainerTLS(&container) == rayspec.TLSOwn, talksToRay, "%s in %s", container.Name, pod.Name)
		}
	}
}

func TestOrdinaryClustersUnderTheRealKubeRay(t *testing.T) {
	p := withKubeRay(t)
	for name, c := range map[string]struct {
		pods int
		edit fixture.Edit
	}{
		"no worker group": {1, fixture.Groups(0)},
		"fifty groups":    {51, fixture.Groups(50)},
		"multi-host":      {4, func(c *rayv1.RayCluster) { c.Spec.WorkerGroupSpecs[0].NumOfHosts = 3 }},
		"autoscaler":      {2, fixture.Autoscaling("")},
		"sidecars, init containers and envFrom": {2, fixture.EveryPod(func(pod *corev1.PodSpec) {
			pod.InitContainers = []corev1.Container{{Name: "download", Image: "curl"}, {Name: "native-sidecar", Image: "agent", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
			pod.Containers = append(pod.Containers, corev1.Container{Name: "fluent-bit", Image: "fluent-bit"})
			pod.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "env"}}}}
		})},
		"no rayStartParams": {2, func(c *rayv1.RayCluster) {
			c.Spec.HeadGroupSpec.RayStartParams, c.Spec.WorkerGroupSpecs[0].RayStartParams = nil, nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := p.env(t)
			s.Policy(fixture.Ingress)
			cluster := s.Cluster("demo", c.edit)
			assertInjected(t, s.Pods(cluster, c.pods))
			owns(s, cluster, onIngress)
			s.Is(cluster, tlsActive, "True/Encrypted")
			assert.Equal(t, testenv.Get[rayv1.RayCluster](s, "demo").Generation, int64(1))
		})
	}
}

func TestLongAndAmbiguousNamesDoNotCollide(t *testing.T) {
	p := openShift(t)
	hosts := map[string]bool{}
	for namespace, name := range map[string]string{strings.Repeat("n", 63): strings.Repeat("c", 53), "c": "a-b", "b-c": "a"} {
		s := testenv.Named(t, p.Client, namespace)
		s.Policy(fixture.Certificates)
		cluster := s.Cluster(name)
		owns(s, cluster, sharedWithRelay)
		assert.Assert(t, rayspec.HasCertificate(newPod(s, cluster, names.NodeHead, "head")))
		status := s.Access(cluster).Status
		hosts[status.DashboardURL], hosts[status.ClientURL] = true, true
	}
	assert.Assert(t, is.Len(hosts, 6))
}

func TestSuspendedClusterHasItsCAAndNoProxyPod(t *testing.T) {
	s := withKubeRay(t).env(t)
	s.Policy(fixture.ForCodeFlare)
	cluster := s.Cluster("demo", fixture.Suspended)
	s.Is(cluster, ready, "False/Suspended")
	ca := caOf(s, cluster).Data
	assert.Equal(t, *proxyOf(s, cluster).Spec.Replicas, int32(0))
	s.Edit(cluster, func() { cluster.Spec.Suspend = new(false) })
	assertInjected(t, s.Pods(cluster, 2))
	s.Is(cluster, ready, "False/HeadNotReady")
	assert.Equal(t, *proxyOf(s, cluster).Spec.Replicas, int32(1))
	assert.DeepEqual(t, caOf(s, cluster).Data, ca)

	elsewhere := s.Cluster("elsewhere", func(c *rayv1.RayCluster) { c.Spec.ManagedBy = new("kueue.x-k8s.io/multikueue") })
	s.Is(elsewhere, ready, "False/ManagedElsewhere")
	assert.Equal(t, *proxyOf(s, elsewhere).Spec.Replicas, int32(0))
}

func TestApplyingAgainChangesNothingAndRecreateDoesNotLoop(t *testing.T) {
	p := withKubeRay(t)
	s := p.env(t)
	s.Policy()
	manifest := fixture.Cluster(s.Namespace, "demo")
	if oldCRDs == "" { // The field came later.
		manifest.Spec.UpgradeStrategy = &rayv1.RayClusterUpgradeStrategy{Type: new(rayv1.RayClusterRecreate)}
	}
	content, err := yaml.Marshal(manifest)
	s.Must(err)
	file := filepath.Join(t.TempDir(), "cluster.yaml")
	s.Must(os.WriteFile(file, content, 0o600))
	apply := func(flags ...string) {
		t.Helper()
		kubectl := exec.CommandContext(t.Context(), filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"),
			append([]string{"apply", "--kubeconfig", p.Kubeconfig, "--cache-dir", filepath.Join(p.Dir, "kubectl"), "--validate=false", "-f", file}, flags...)...)
		output, err := kubectl.CombinedOutput()
		assert.NilError(t, err, string(output))
	}
	apply()
	cluster := testenv.Get[rayv1.RayCluster](s, "demo")
	defer s.Delete(cluster)
	before := s.Pods(cluster, 2)
	for _, pod := range before {
		_, _, err := p.IssueCert(s.Ctx(), pod)
		s.Must(err)
	}
	s.Is(cluster, ready, "False/ProxyUnavailable")
	p.settle(t, 0)

	requests := p.apiProxy.Mark()
	apply()
	// On older CRDs the groups are one atomic list, which kubectl's two modes fight over. We have no part in that.
	apply("--server-side", "--force-conflicts="+strconv.FormatBool(oldCRDs != ""))
	p.settle(t, 0)
	isForGuard := func(r harness.Request) bool { return strings.Contains(r.Path, "validatingadmission") } // An earlier test's policy may leave it just now.
	assert.Assert(t, is.Len(slices.DeleteFunc(about(requests()), isForGuard), 0))
	// KubeRay has been over the pods again once it has added this one.
	s.Edit(cluster, func() { cluster.Spec.WorkerGroupSpecs[0].Replicas = new(int32(2)) })
	after := s.Pods(cluster, 3)
	for _, pod := range before {
		assert.Assert(t, slices.ContainsFunc(after, func(p *corev1.Pod) bool { return p.UID == pod.UID }), "%s was replaced", pod.Name)
	}
}

func TestClustersThatBringTheirOwn(t *testing.T) {
	s := openShift(t).env(t)
	refusing := s.Cluster("refusing", fixture.Env("RAY_USE_TLS", "0")) // From before the policy.
	s.Policy(fixture.Certificates)
	s.Is(refusing, ready, "False/TLSRefused")
	for name, c := range map[string]struct {
		edit            fixture.Edit
		condition, want string
		injected        bool
	}{
		"variables":    {fixture.Env("RAY_USE_TLS", "1"), tlsActive, "True/OwnTLS", false},
		"files-only":   {fixture.Env("RAY_TLS_CA_CERT", "/ca.crt"), tlsActive, "Unknown/OwnTLS", false},
		"tls-options":  {func(c *rayv1.RayCluster) { c.Spec.TLSOptions = &rayv1.TLSOptions{Enabled: new(true)} }, tlsActive, "True/OwnTLS", false},
		"own-policy":   {func(c *rayv1.RayCluster) { c.Spec.NetworkPolicy = &rayv1.NetworkPolicyConfig{} }, isolated, "True", true},
		"host-network": {fixture.Head(func(pod *corev1.PodSpec) { pod.HostNetwork = true }), isolated, "False/HostNetwork", true},
		"no-dashboard": {fixture.Param("include-dashboard", "false"), dashboard, "False/DashboardOff", true},
		"few-ports":    {fixture.HeadPorts(corev1.ContainerPort{Name: "dashboard", ContainerPort: 8265}), rayClient, "False/HeadNotReady", true},
		"ray-auth": {func(c *rayv1.RayCluster) {
			c.Spec.AuthOptions = &rayv1.AuthOptions{Mode: rayv1.AuthModeToken, EnableK8sTokenAuth: new(true)}
		}, dashboard, "False/RayAuthUnsupported", true},
	} {
		cluster := s.Cluster(name, c.edit)
		s.Is(cluster, c.condition, c.want)
		assert.Equal(t, rayspec.HasCertificate(newPod(s, cluster, names.NodeHead, name)), c.injected, name)
		if !c.injected {
			s.Is(cluster, rayClient, "False/TLSOff")
			owns(s, cluster, "NetworkPolicy×2 RayAccess RayGuardSite Route")
		}
	}
}

func TestAutoscalersAccountIsCreatedSharedAndNeverAdopted(t *testing.T) {
	p := withKubeRay(t)
	s := p.env(t)
	policy := s.Policy()
	first := s.Cluster("first", fixture.Autoscaling("scaler"))
	assert.Equal(t, s.Pods(first, 2).Head().Spec.ServiceAccountName, "scaler")
	assert.Equal(t, testenv.Get[rbacv1.RoleBinding](s, "first").Subjects[0].Name, "scaler")

	// Without it, KubeRay would neither scale nor suspend the running cluster.
	s.Eventually(func() error { return testenv.Expect("created", s.Access(first).Status.CreatedServiceAccount, "scaler") })
	p.settle(t, 0)
	s.Delete(testenv.Get[corev1.ServiceAccount](s, "scaler"))
	testenv.Get[corev1.ServiceAccount](s, "scaler")

	s.Cluster("second", fixture.Head(func(pod *corev1.PodSpec) { pod.ServiceAccountName = "scaler" }))
	s.Eventually(func() error {
		var owners []string
		for _, owner := range testenv.Get[corev1.ServiceAccount](s, "scaler").OwnerReferences {
			owners = append(owners, owner.Name)
		}
		return testenv.Expect("the owners", strings.Join(owners, " "), "first second")
	})

	theirs := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "theirs"}}
	s.Create(theirs)
	third := s.Cluster("third", fixture.Autoscaling("theirs"))
	s.Pods(third, 2)
	assert.Equal(t, s.Access(third).Status.CreatedServiceAccount, "")
	assert.Equal(t, testenv.Get[corev1.ServiceAccount](s, "theirs").ResourceVersion, theirs.ResourceVersion)
	s.Edit(third, func() { fixture.Autoscaling("renamed")(third) })
	testenv.Get[corev1.ServiceAccount](s, "renamed")

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Autoscaler.CreateServiceAccount = new(false) })
	waiting := s.Cluster("waiting", fixture.Autoscaling("absent"))
	assert.Assert(t, is.Contains(s.Is(waiting, ready, "False/ServiceAccountAbsent").Message, "kubectl create serviceaccount absent"))
	assert.ErrorContains(t, s.Client.Get(s.Ctx(), client.ObjectKey{Namespace: s.Namespace, Name: "absent"}, &corev1.ServiceAccount{}), "not found")
}
