//go:build e2e

package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// oldCluster is a cluster that was started, and used, under the last release.
type oldCluster struct {
	stage
	cluster     *rayv1.RayCluster
	policy      *v1alpha1.RayGuardPolicy
	proxy       client.ObjectKey
	head        *corev1.Pod
	plugin      harness.Plugin
	certificate string
	stored      map[string]string
	finishJob   func()
}

// It replaces and stops the operator, so no other test may run beside it.
func TestUpgradeFromTheLastRelease(t *testing.T) {
	dedicated, shared := &oldCluster{stage: newStage(t)}, &oldCluster{stage: newStage(t)}
	defer dedicated.saveLogs()
	defer shared.saveLogs()
	t.Cleanup(func() { assert.Check(t, installRayguard(harness.Root(), os.Getenv("IMG"))) })
	assert.NilError(t, installRayguard(harness.Released(), os.Getenv("RELEASED_IMG")))

	dedicated.create(fixture.Ingress) // The last release stores its own defaults.
	dedicated.proxy = client.ObjectKey{Namespace: dedicated.Namespace, Name: names.Of(dedicated.cluster).Proxy()}
	shared.create(fixture.Ingress, fixture.Shared, throughTheService)
	shared.proxy = client.ObjectKey{Namespace: harness.OperatorNamespace, Name: names.Policy(shared.policy.Name).Proxy()}
	for _, old := range []*oldCluster{dedicated, shared} {
		old.use()
	}
	stillSignedIn := func() {}
	if os.Getenv("RELEASED_VERSION") != "0.1.0" { // That had neither keys nor sessions.
		stillSignedIn = shared.signsIn()
	}

	droppedNothing := shared.keepsCalling()
	assert.NilError(t, installRayguard(harness.Root(), os.Getenv("IMG")))
	for _, old := range []*oldCluster{dedicated, shared} {
		old.survives()
	}

	droppedNothing()
	stillSignedIn()
	dedicated.movesToTheNewDefaults()
	dedicated.sub("OperatorOutage", func(_ *testing.T, s stage) { s.outlastsAnOutage(dedicated.cluster, dedicated.head) })

	// A worker is ready only once it has joined the head.
	dedicated.Edit(dedicated.cluster, func() { dedicated.cluster.Spec.WorkerGroupSpecs[0].Replicas = new(int32(1)) })
	assert.Assert(t, rayspec.HasCertificate(dedicated.up(dedicated.cluster, 2)[1]))
}

// throughTheService lets kube-proxy choose the pod. Before 3.7.5, Traefik's nginx provider goes on sending to one that has ended.
func throughTheService(spec *v1alpha1.RayGuardPolicySpec) {
	spec.Exposure.Ingress.Annotations = map[string]string{"nginx.ingress.kubernetes.io/service-upstream": "true"}
}

func (o *oldCluster) create(edits ...fixture.PolicyEdit) {
	o.policy = o.Policy(edits...)
	o.cluster = o.Cluster("demo", runnable, fixture.Param("num-cpus", "2"), func(c *rayv1.RayCluster) { c.Spec.WorkerGroupSpecs[0].Replicas = new(int32(0)) })
}

func (o *oldCluster) use() {
	o.T.Helper()
	o.head = o.up(o.cluster, 1).Head()
	assert.Equal(o.T, o.head.Spec.InitContainers[0].Image, os.Getenv("RELEASED_IMG"))
	o.Is(o.cluster, ready, "True")
	o.finishJob = o.longJob(o.cluster, o.head, "upgrade")

	o.plugin = o.stage.plugin()
	o.plugin.Program = harness.Released("bin", "kubectl-rayguard")
	dir := o.T.TempDir()
	outcome := o.plugin.Run(ctx, "credentials", o.cluster.Name, "--dir", dir)
	assert.Equal(o.T, outcome.Code, 0, outcome)
	o.certificate = "/tmp/" + o.Namespace
	for _, name := range []string{pki.CACertFile, pki.CertFile, pki.KeyFile} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		o.Must(errors.Join(err, put(laptop, o.certificate+"/"+name, string(content))))
	}
	o.stored = o.keysAndURLs()
}

// signsIn gets a key and a browser's session. The function that it returns checks that both still work.
func (o *oldCluster) signsIn() (stillSignedIn func()) {
	o.T.Helper()
	_, providersCA := o.signInThrough(o.policy)
	o.Must(put(laptop, "/tmp/browser-ca.crt", o.sh(laptop, "cat /tmp/router-ca.crt")+string(providersCA)))
	o.resolve(o.policy.Status.RedirectURI)
	address := o.dashboard(o.cluster) + "/api/version"
	const browse = "REQUESTS_CA_BUNDLE=/tmp/browser-ca.crt python browse.py %s /tmp/cookies %s"
	o.Must(rolledOut(o.proxy.Namespace, o.proxy.Name))
	o.answers("ray_version", browse, address, "carol")

	key := o.newKey(o.plugin, "ci", "--for", o.cluster.Name, "--access", "Read")
	stillSignedIn = func() {
		o.answers("ray_version", "python get.py %s %s", address, key)
		o.answers("ray_version", browse, address, "")
	}
	stillSignedIn()
	return stillSignedIn
}

// keepsCalling calls the dashboard until the function that it returns has seen the old records go, and checks that no call failed.
func (o *oldCluster) keepsCalling() (droppedNothing func()) {
	o.T.Helper()
	o.sh(laptop, "cd %s && (python traffic.py %s/api/version %s /tmp/upgraded >/tmp/traffic 2>&1 &)", workDir, o.dashboard(o.cluster), o.editor)
	return func() {
		o.Eventually(func() error {
			route := testenv.GetIn[networkingv1.Ingress](o.Env, harness.OperatorNamespace, names.Of(o.cluster).DashboardLabel())
			return testenv.Expect("the record of release 0.3", route.Annotations["rayguard.io/cluster"], "")
		})
		o.sh(laptop, "touch /tmp/upgraded")
		result := o.answers("failures:", "cat /tmp/traffic")
		o.T.Log(result)
		assert.Check(o.T, is.Contains(result, "failures: 0 of"))
	}
}

var defaultsPatch = regexp.MustCompile(`kubectl patch rayguardpolicy \S+ --type merge -p '([^']*)'`)

// movesToTheNewDefaults applies the changelog's patch.
func (o *oldCluster) movesToTheNewDefaults() {
	o.T.Helper()
	o.reaches(laptop, o.head, headPorts, "10001")
	assert.Check(o.T, is.Contains(fmt.Sprint(o.Access(o.cluster).Status.WeakerSettings), "dashboard.proxy Dedicated"))
	changelog, err := os.ReadFile(filepath.Join(harness.Root(), "CHANGELOG.md"))
	o.Must(err)
	_, err = kubectl("patch", "rayguardpolicy", o.policy.Name, "--type", "merge", "-p", string(defaultsPatch.FindSubmatch(changelog)[1]))
	o.Must(err)
	o.reaches(laptop, o.head, headPorts, "")
	o.Gone(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: o.proxy.Namespace, Name: o.proxy.Name}})
	assert.Check(o.T, is.Len(o.Access(o.cluster).Status.WeakerSettings, 0))
	assert.Equal(o.T, o.dashboard(o.cluster), o.stored["dashboard"])
}

func (o *oldCluster) keysAndURLs() map[string]string {
	o.T.Helper()
	status := o.Access(o.cluster).Status
	found := map[string]string{"dashboard": status.DashboardURL, "client": status.ClientURL}
	for _, key := range []client.ObjectKey{o.proxy, {Namespace: o.Namespace, Name: names.Of(o.cluster).CASecret(o.cluster.UID)}} {
		for name, value := range testenv.GetIn[corev1.Secret](o.Env, key.Namespace, key.Name).Data {
			found[key.Name+"/"+name] = fmt.Sprintf("%x", sha256.Sum256(value))
		}
	}
	return found
}

func (o *oldCluster) survives() {
	o.T.Helper()
	o.Eventually(func() error {
		image := testenv.GetIn[appsv1.Deployment](o.Env, o.proxy.Namespace, o.proxy.Name).Spec.Template.Spec.Containers[0].Image
		return testenv.Expect("the proxy's image", image, os.Getenv("IMG"))
	})
	o.Must(rolledOut(o.proxy.Namespace, o.proxy.Name))
	o.PolicyIs(o.policy, ready, "True")
	o.Is(o.cluster, ready, "True")
	o.Is(o.cluster, tlsActive, "True/Encrypted")
	o.Is(o.cluster, tokenRequired, "False/OneBarrier")
	o.finishJob()
	now := o.keysAndURLs()
	maps.DeleteFunc(now, func(name, _ string) bool { return o.stored[name] == "" }) // A release may add keys.
	assert.DeepEqual(o.T, now, o.stored)
	o.connects(o.cluster, o.certificate)
	o.podsKeyOpensNothing(o.cluster, o.head, o.certificate)

	assert.Equal(o.T, o.plugin.Run(ctx, "status", o.cluster.Name).Code, 0)
	outcome := o.plugin.Run(ctx, "exec", o.cluster.Name, "--", "ray", "job", "status", "upgrade")
	assert.Assert(o.T, outcome.Code == 0 && strings.Contains(outcome.Stdout, "succeeded"), outcome)

	head := o.Pods(o.cluster, 1).Head()
	assert.Assert(o.T, head.UID == o.head.UID && head.Status.ContainerStatuses[0].RestartCount == 0, "%s was restarted", head.Name)
}

func (s stage) outlastsAnOutage(cluster *rayv1.RayCluster, head *corev1.Pod) {
	finish := s.longJob(cluster, head, "outage")
	operator := testenv.GetIn[appsv1.Deployment](s.Env, harness.OperatorNamespace, operatorName)
	replicas := operator.Spec.Replicas
	s.Edit(operator, func() { operator.Spec.Replicas = new(int32(0)) })
	defer func() {
		s.Edit(operator, func() { operator.Spec.Replicas = replicas })
		s.Must(rolledOut(harness.OperatorNamespace, operatorName))
		s.Must(harness.WaitForPodWebhook(ctx, admin))
	}()
	_, err := kubectl("wait", "-n", harness.OperatorNamespace, "pods", "-l", "app.kubernetes.io/name="+operatorName, "--for=delete", "--timeout=2m")
	s.Must(err)
	s.answers("ray_version", "python get.py %s/api/version %s", s.dashboard(cluster), s.User("newcomer", "view"))
	finish()
}
