//go:build e2e && openshift

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// hostsFile is set in the sandbox, which has no wildcard DNS.
var hostsFile = os.Getenv("HOSTS_FILE")

// routed is a stage whose user is on this machine, and reaches clusters through OpenShift's routers.
type routed struct {
	stage
	plugin harness.Plugin
	client *http.Client
}

func newRouted(t *testing.T) routed {
	t.Helper()
	s := stageOn(t)
	bundle := testenv.GetIn[corev1.ConfigMap](s.Env, "openshift-config-managed", "default-ingress-cert").Data["ca-bundle.crt"]
	roots, file := x509.NewCertPool(), filepath.Join(t.TempDir(), "router-ca.crt")
	assert.Assert(t, roots.AppendCertsFromPEM([]byte(bundle)))
	s.Must(os.WriteFile(file, []byte(bundle), 0o600))
	plugin := s.plugin()
	plugin.Env = append(plugin.Env, "SSL_CERT_FILE="+file, "REQUESTS_CA_BUNDLE="+file)
	return routed{s, plugin, &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}}
}

// sample returns the sample for OpenShift, fitted onto a small node.
func (r routed) sample() *rayv1.RayCluster {
	r.T.Helper()
	objects, err := harness.ReadObjects(filepath.Join(harness.Root(), "config", "samples", "raycluster-openshift.yaml"))
	r.Must(err)
	cluster := &rayv1.RayCluster{}
	r.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(objects[0].Object, cluster))
	cluster.Namespace, cluster.Spec.RayVersion = r.Namespace, "2.54.0"
	runnable(cluster)
	if hostsFile != "" {
		fixture.EveryPod(asOpenShiftWould)(cluster)
	}
	return cluster
}

// through waits until a router serves the cluster, and returns the dashboard's answer.
func (r routed) through(router string, cluster *rayv1.RayCluster) (answer harness.Answer) {
	r.T.Helper()
	r.Is(cluster, ready, "True")
	status := r.Access(cluster).Status
	if hostsFile != "" {
		hosts, err := os.ReadFile(hostsFile)
		r.Must(err)
		for _, address := range []string{status.DashboardURL, status.ClientURL} {
			parsed, err := url.Parse(address)
			r.Must(err)
			hosts = fmt.Appendln(hosts, testenv.GetIn[corev1.Service](r.Env, "openshift-ingress", "router-internal-"+router).Spec.ClusterIP, parsed.Hostname())
		}
		r.Must(os.WriteFile(hostsFile, hosts, 0o600))
	}
	r.Eventually(func() (err error) {
		answer, err = harness.Fetch(ctx, r.client, http.MethodGet, status.DashboardURL+"/api/version", r.editor, "")
		return errors.Join(err, testenv.Expect("the status of "+answer.Body, answer.Status, http.StatusOK))
	})
	return answer
}

func (r routed) succeeds(want string, args ...string) {
	r.T.Helper()
	outcome := r.plugin.Run(ctx, args...)
	assert.Assert(r.T, outcome.Code == 0 && strings.Contains(outcome.Stdout, want) && !strings.Contains(outcome.Stderr, "port-forward"), outcome)
}

func (r routed) usesEveryPath(cluster *rayv1.RayCluster, worker *corev1.Pod) {
	r.T.Helper()
	r.through("default", cluster)
	status := r.Access(cluster).Status
	anonymous, err := harness.Fetch(ctx, r.client, http.MethodGet, status.DashboardURL+"/api/version", "", "")
	assert.Assert(r.T, err == nil && anonymous.Status == http.StatusUnauthorized, err)
	r.succeeds("the task ran on "+worker.Name, "exec", cluster.Name, "--", "ray", "job", "submit", "--working-dir", testdata("work"), "--", "python", "job.py")
	r.succeeds("the answer is 42", "exec", cluster.Name, "--", "python", testdata("work", "connect.py"))

	dir := r.T.TempDir()
	r.succeeds("RAY_TLS_CA_CERT", "credentials", cluster.Name, "--dir", dir)
	output, err := harness.RunRayTool(ctx, dir, harness.TLSEnv(dir), "python", testdata("work", "connect.py"), status.ClientURL)
	assert.Assert(r.T, err == nil && strings.Contains(output, "the answer is 42"), "%v: %s", err, output)
}

func (r routed) usesTheSDK() {
	r.T.Helper()
	r.Create(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: "sdk"}, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"route.openshift.io"}, Resources: []string{"routes"}, Verbs: []string{"list"}},
	}})
	binding := harness.Binding(r.Namespace, "sdk", rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: r.Namespace, Name: "scientist"})
	binding.RoleRef.Kind = "Role"
	r.Create(binding)
	kubeconfig := filepath.Join(r.plugin.Dir, ".kube", "config") // The SDK insists on this place.
	r.Must(errors.Join(os.MkdirAll(filepath.Dir(kubeconfig), 0o700), os.Symlink(r.plugin.Kubeconfig, kubeconfig)))
	output, err := run("", append(r.plugin.Env, "KUBECONFIG="+kubeconfig, "PYTHONPATH="+os.Getenv("CODEFLARE_SDK"), "PYTHONDONTWRITEBYTECODE=1"),
		"env", "--chdir", r.plugin.Dir, harness.Bin("env", "codeflare", "bin", "python"), testdata("work", "codeflare.py"), r.Namespace)
	r.Must(err)
	assert.Assert(r.T, is.Regexp(`(?s)Dashboard is ready.*SUCCEEDED.*from the SDK.*the answer is 42`, output))
}

// isRejectedUntilItsHostIsFree lets an older Route in another namespace claim the host of a new cluster.
func (r routed) isRejectedUntilItsHostIsFree(policy *v1alpha1.RayGuardPolicy, name string) {
	r.T.Helper()
	cluster := fixture.Cluster(r.Namespace, name, fixture.Suspended)
	// The router breaks a tie of creation times, which are in seconds, by chance.
	claim := &routev1.Route{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}, Spec: routev1.RouteSpec{
		Host: names.Of(cluster).DashboardHost(policy.Status.Domain), To: routev1.RouteTargetReference{Kind: "Service", Name: "kubernetes"},
	}}
	r.Create(claim)
	r.Eventually(func() error {
		return testenv.Expect("the claim is older", time.Since(claim.CreationTimestamp.Time) > time.Second, true)
	})
	r.Create(cluster)
	assert.Assert(r.T, is.Contains(r.Is(cluster, v1alpha1.ConditionDashboardAvailable, "False/RouteRejected").Message, "HostAlreadyClaimed"))
	r.Delete(claim)
	r.Is(cluster, v1alpha1.ConditionDashboardAvailable, "False/Suspended")
}

func (r routed) movesToTheShard(policy *v1alpha1.RayGuardPolicy, cluster *rayv1.RayCluster) {
	r.T.Helper()
	before := policy.Spec.Exposure
	key, value, _ := strings.Cut(os.Getenv("SHARD_LABEL"), "=")
	moves := func(exposure v1alpha1.Exposure, router string) harness.Answer {
		r.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Exposure = exposure })
		r.Eventually(func() error {
			return testenv.Expect("the URL has moved", strings.HasSuffix(r.Access(cluster).Status.DashboardURL, policy.Status.Domain), true)
		})
		return r.through(router, cluster)
	}
	answer := moves(v1alpha1.Exposure{Domain: os.Getenv("SHARD_DOMAIN"), Route: v1alpha1.RouteExposure{
		Labels: map[string]string{key: value}, Annotations: map[string]string{"haproxy.router.openshift.io/hsts_header": "max-age=600"},
	}}, "shard")
	assert.Equal(r.T, answer.Header.Get("Strict-Transport-Security"), "max-age=600")
	assert.Equal(r.T, moves(before, "default").Header.Get("Strict-Transport-Security"), "")
}

func TestOpenShift(t *testing.T) {
	assert.Assert(t, os.Getenv("SHARD_LABEL") != "" && os.Getenv("SHARD_DOMAIN") != "", "set SHARD_LABEL=KEY=VALUE and SHARD_DOMAIN to those of a router shard")
	assert.NilError(t, errors.Join(installKubeRay(), installChart(harness.OperatorNamespace, "webhooks.certificate=service-ca")))
	assert.NilError(t, harness.WaitForPodWebhook(ctx, admin))
	r := newRouted(t)
	defer r.saveLogs()
	policy, cluster := r.Policy(r.CodeFlareSample), r.sample()
	sub := func(name string, test func(routed)) {
		r.sub(name, func(_ *testing.T, s stage) { test(routed{s, r.plugin, r.client}) })
	}

	// service-ca does not replace a Secret that it did not make.
	obstacle := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: names.ServiceCASecret(names.Of(cluster).Proxy())}}
	r.Create(obstacle, cluster)
	assert.Assert(t, is.Contains(r.Is(cluster, ready, "False/ProxyFailed").Message, "service-ca"))
	r.Eventually(func() error {
		return testenv.Expect("service-ca has given up", platform.ServiceCAGaveUp(testenv.Get[corev1.Service](r.Env, names.Of(cluster).Proxy())), true)
	})
	r.Delete(obstacle)
	worker := r.up(cluster, 2)[1]

	for _, placement := range []v1alpha1.ProxyPlacement{v1alpha1.ProxyDedicated, v1alpha1.ProxyShared} {
		r.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.Proxy = placement })
		r.Eventually(func() error {
			return testenv.Expect("the proxy is shared", strings.Contains(r.Access(cluster).Status.InternalURL, harness.OperatorNamespace), placement == v1alpha1.ProxyShared)
		})
		sub(string(placement)+"JobTunnelAndRelay", func(r routed) { r.usesEveryPath(cluster, worker) })
		if placement == v1alpha1.ProxyDedicated { // The SDK looks for Routes in the cluster's namespace only.
			sub("CodeFlareSDK", routed.usesTheSDK)
		}
		sub(string(placement)+"RejectedRoute", func(r routed) { r.isRejectedUntilItsHostIsFree(policy, strings.ToLower(string(placement))) })
		sub(string(placement)+"ShardedRoute", func(r routed) { r.movesToTheShard(policy, cluster) })
	}
}
