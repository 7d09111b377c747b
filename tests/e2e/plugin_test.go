//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
)

// plugin runs on this machine, with Ray's CLI, as a user with rights in the namespace only.
func (s stage) plugin() harness.Plugin {
	s.T.Helper()
	dir := s.T.TempDir()
	s.Create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"ray.io"}, Resources: []string{"rayclusters"}, Verbs: []string{"get", "list", "update", "patch"}},
		{APIGroups: []string{"gateway.networking.k8s.io"}, Resources: []string{"httproutes"}, Verbs: []string{"list"}},
	}})
	kubeconfig, err := harness.WriteKubeconfig(dir, config, s.User("scientist", "edit", s.Namespace))
	s.Must(err)
	env, err := harness.RayEnv(dir)
	s.Must(err)
	return harness.Plugin{Kubeconfig: kubeconfig, Namespace: s.Namespace, Dir: dir, Env: env}
}

// proxyAdmin is plugin for a user who may also forward a port to the Shared proxy.
func (s stage) proxyAdmin() harness.Plugin {
	s.T.Helper()
	plugin := s.plugin()
	binding := harness.Binding(harness.OperatorNamespace, "edit", rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: s.Namespace, Name: "scientist"})
	binding.Name = s.Namespace
	s.Create(binding)
	return plugin
}

func (s stage) jobByPlugin(plugin harness.Plugin, cluster *rayv1.RayCluster, wantWay, wantHost string) {
	s.T.Helper()
	outcome := plugin.Run(ctx, "exec", cluster.Name, "--", "ray", "job", "submit", "--working-dir", testdata("work"), "--", "python", "job.py")
	assert.Assert(s.T, outcome.Code == 0 && strings.Contains(outcome.Stderr, wantWay) && strings.Contains(outcome.Stdout, "the task ran on "+wantHost), outcome)
}

// usePlugin does so where nothing is exposed. tests/integration has the way through a URL.
func (s stage) usePlugin(policy *v1alpha1.RayGuardPolicy, cluster *rayv1.RayCluster, worker *corev1.Pod) {
	t, plugin := s.T, s.proxyAdmin()
	s.EditPolicy(policy, fixture.Unexposed)
	defer s.EditPolicy(policy, fixture.Ingress)
	s.Eventually(func() error {
		if outcome := plugin.Run(ctx, "exec", cluster.Name, "--", "ray", "--help"); !strings.Contains(outcome.Stderr, "to its proxy") {
			return fmt.Errorf("the proxy is not in use: %v", outcome)
		}
		return nil
	})
	s.Must(rolledOut(harness.OperatorNamespace, names.Policy(policy.Name).Proxy()))
	outcome := plugin.Run(ctx, "audit")
	assert.Equal(t, outcome.Code, 0, outcome)
	s.jobByPlugin(plugin, cluster, "by a port-forward to its proxy, with your token", worker.Name)
	s.runsTheManualsFirstJobs(plugin)

	plugin.Run(ctx, "exec", cluster.Name, "--", "ray", "job", "submit", "--submission-id", "logged", "--", "echo", "for the log")
	outcome = plugin.Run(ctx, "exec", cluster.Name, "--", "ray", "logs", "job", "--id", "logged")
	assert.Assert(t, outcome.Code == 1 && strings.Contains(outcome.Stderr, "you can run ray job logs ID"), outcome)
	outcome = plugin.Run(ctx, "exec", cluster.Name, "--", "ray", "job", "logs", "logged")
	assert.Assert(t, outcome.Code == 0 && strings.Contains(outcome.Stdout, "for the log"), outcome)

	outcome = plugin.Run(ctx, "exec", cluster.Name, "--", "python", testdata("work", "connect.py"))
	assert.Assert(t, outcome.Code == 0 && strings.Contains(outcome.Stdout, "the answer is 42"), outcome)
	left, _ := filepath.Glob(filepath.Join(plugin.Dir, "rayguard-*"))
	assert.Assert(t, is.Len(left, 0))

}

// issueWithRayguard lets the stand-in for CodeFlare's init container make a certificate that Ray can run on.
func issueWithRayguard(pod *corev1.PodSpec) {
	issuer := &pod.InitContainers[0]
	issuer.Image, issuer.Command = os.Getenv("IMG"), nil
	issuer.Args = []string{"issue-cert", "--ca-dir=" + issuer.VolumeMounts[0].MountPath, "--out-dir=" + issuer.VolumeMounts[1].MountPath}
	issuer.Env = []corev1.EnvVar{{Name: "POD_IPS", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIPs"}}}}
}

func TestCodeFlareClusterMigratesAndRunsAJob(t *testing.T) {
	inParallel(t)
	s := newStage(t)
	defer s.saveLogs()
	var codeFlare fixture.CodeFlare
	cluster := s.Cluster("demo", fixture.Groups(0), runnable, codeFlare.Inject, fixture.EveryPod(issueWithRayguard))
	ca, err := pki.NewAuthority(pki.ClusterCAName, time.Now(), time.Hour)
	s.Must(err)
	free, held := codeFlare.Objects(cluster, map[string][]byte{pki.CACertFile: ca.CertPEM, pki.CAKeyFile: ca.KeyPEM})
	s.Create(append(free, held...)...)
	head := s.up(cluster, 1).Head()
	s.Policy(fixture.Ingress)
	s.Is(cluster, ready, "False/MigrationRequired")
	plugin := s.plugin()

	assert.Equal(t, plugin.Run(ctx, "migrate", "demo", "--yes").Code, 3)
	s.dashboard(cluster)
	assert.Equal(t, s.Pods(cluster, 1).Head().UID, head.UID)

	outcome := plugin.Run(ctx, "migrate", "demo", "--yes", "--restart")
	assert.Equal(t, outcome.Code, 0, outcome)
	s.Gone(held[0])
	head = s.up(cluster, 1).Head()
	assert.Assert(t, rayspec.HasCertificate(head) && !slices.ContainsFunc(head.Spec.Containers, func(c corev1.Container) bool { return c.Name == "oauth-proxy" }))
	assert.Equal(t, plugin.Run(ctx, "status", "demo", "--wait").Code, 0)
	s.submit(cluster, head.Name)
}
