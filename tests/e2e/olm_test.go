//go:build e2e && olm

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// publish pushes a version's operator, digest-pinned bundle and catalog with the Makefile's own targets, and returns the bundle.
func publish(t *testing.T, root, version, catalog string) string {
	t.Helper()
	base, dir := os.Getenv("IMAGE_TAG_BASE"), t.TempDir()
	image, bundle := base+":v"+version, base+"-bundle:v"+version
	variables := []string{
		"VERSION=" + version, "IMG=" + image, "BUNDLE_IMG=" + bundle, "ARCHES=" + runtime.GOARCH, "CHANNELS=alpha", "DEFAULT_CHANNEL=alpha",
		"USE_IMAGE_DIGESTS=true", "BUNDLE_DIR=" + filepath.Join(dir, "bundle"), "CATALOG_DIR=" + catalog, "ROOT=" + root, "BIN=" + harness.Bin(),
	}
	_, err := run("", variables, "bash", "-euc", `make -C "$ROOT" publish; cd "$0"; cp "$ROOT/PROJECT" .; "$ROOT/hack/bundle.sh"; make -C "$ROOT" publish-bundle publish-catalog`, dir)
	assert.NilError(t, err)
	return bundle
}

func sdk(t *testing.T, args ...string) {
	t.Helper()
	_, err := run("", nil, harness.Bin("operator-sdk"), append(args, "--namespace", harness.OperatorNamespace, "--timeout=5m")...)
	assert.NilError(t, err)
}

// steady waits for the CSV to succeed, and checks that it has stayed so.
func (s stage) steady(version string) {
	s.T.Helper()
	var history string
	s.Eventually(func() (err error) {
		history, err = kubectl("get", "csv", "rayguard.v"+version, "-n", harness.OperatorNamespace, "-o", "jsonpath={range .status.conditions[*]} {.phase}/{.reason}{end}")
		return errors.Join(err, testenv.Expect("the CSV has succeeded after"+history, strings.HasSuffix(history, succeeded), true))
	})
	assert.Assert(s.T, strings.Count(history, succeeded) == 1 && !strings.Contains(history, "Failed"), history)
}

const succeeded = " Succeeded/InstallSucceeded"

// watchRefusals tries a new worker ten times a second. The function that it returns logs how often and for how long that was refused.
func (s stage) watchRefusals(cluster *rayv1.RayCluster) (report func()) {
	watching, stop := context.WithCancel(s.T.Context())
	var running sync.WaitGroup
	var tries, refusals int
	var refused time.Duration
	running.Go(func() {
		for ticks, last := time.Tick(100*time.Millisecond), time.Now(); watching.Err() == nil; tries, last = tries+1, time.Now() {
			<-ticks
			pod := fixture.Pod(cluster, names.NodeWorker, "trial")
			if err := admin.Create(ctx, pod, client.DryRunAll); err != nil {
				refusals, refused = refusals+1, refused+time.Since(last)
			} else {
				assert.Check(s.T, rayspec.HasCertificate(pod), "a pod got past the webhook")
			}
		}
	})
	return sync.OnceFunc(func() {
		stop()
		running.Wait()
		s.T.Logf("during the upgrade, %d of %d new Ray pods were refused, over %s", refusals, tries, refused.Round(time.Millisecond))
	})
}

// usesTheNewKinds shows that the upgrade has brought the CRDs and the rights for sites and records.
func (s stage) usesTheNewKinds(policy *v1alpha1.RayGuardPolicy, cluster *rayv1.RayCluster) {
	s.T.Helper()
	s.Must(admin.List(ctx, &v1alpha1.RayRunList{}))
	user := s.certificateUser("erin", "rayguard-dashboard-user")
	key := s.newKey(user, "ci", "--for", cluster.Name, "--access", "Read")
	address := s.dashboard(cluster)
	s.answers("ray_version", "python get.py %s/api/version %s", address, key)

	s.expose(policy, cluster, func(spec *v1alpha1.RayGuardPolicySpec) {
		fixture.Ingress(spec)
		fixture.Shared(spec)
	})
	s.answers("ray_version", "python get.py %s/api/version %s", address, key)
	assert.Equal(s.T, user.Run(ctx, "key", "revoke", "ci").Code, 0)
	s.answers("401 ", "python get.py %s/api/version %s", address, key)
}

func TestOLMv0(t *testing.T) {
	version, next := os.Getenv("RELEASED_VERSION"), os.Getenv("VERSION")
	catalog := t.TempDir()
	first, second := publish(t, harness.Released(), version, catalog), publish(t, harness.Root(), next, catalog)
	assert.NilError(t, applyText(harness.OperatorNamespace, ""))
	sdk(t, append([]string{"run", "bundle", first}, strings.Fields(os.Getenv("RUN_BUNDLE_FLAGS"))...)...)
	assert.NilError(t, harness.WaitForPodWebhook(ctx, admin))

	s := stageOn(t)
	defer s.saveLogs()
	policy := s.Policy(fixture.Ingress, fixture.Dedicated)
	if err := admin.List(ctx, &rayv1.RayClusterList{}); err != nil { // Always so in the sandbox.
		s.PolicyIs(policy, ready, "False/KubeRayNotInstalled")
		t.Log("the CSV succeeded with KubeRay absent")
	}
	s.steady(version)
	s.Must(errors.Join(installKubeRay(), installTraefik(), startLaptop()))
	s.PolicyIs(policy, ready, "True")
	assert.ErrorContains(t, admin.Create(ctx, fixture.Cluster(s.Namespace, "1st")), "start with a letter")

	cluster := s.Cluster("demo", runnable)
	pods := s.up(cluster, 2)
	assert.Assert(t, rayspec.HasCertificate(pods.Head()))
	assert.Assert(t, is.Contains(pods.Head().Spec.InitContainers[0].Image, "@sha256:"))
	s.submit(cluster, pods[1].Name)
	finish := s.longJob(cluster, pods.Head(), "upgrade")
	const certificate = operatorName + "-service-cert"
	secrets := func() string {
		return fmt.Sprint(s.ca(cluster).KeyID(), testenv.GetIn[corev1.Secret](s.Env, harness.OperatorNamespace, certificate).UID)
	}
	keys, proxy := secrets(), names.Of(cluster).Proxy()
	s.steady(version)

	report := s.watchRefusals(cluster)
	defer report()
	sdk(t, "run", "bundle-upgrade", second)
	s.Eventually(func() error {
		image := testenv.Get[appsv1.Deployment](s.Env, proxy).Spec.Template.Spec.Containers[0].Image
		return testenv.Expect("the proxy has the new image", image != pods.Head().Spec.InitContainers[0].Image, true)
	})
	s.Must(errors.Join(rolledOut(s.Namespace, proxy), harness.WaitForPodWebhook(ctx, admin)))
	finish()
	s.Eventually(func() error { // Garbage collection has then decided on the certificate.
		owners := testenv.GetIn[corev1.Secret](s.Env, harness.OperatorNamespace, certificate).OwnerReferences
		return testenv.Expect(fmt.Sprint("the old CSV is among ", owners), strings.Contains(fmt.Sprint(owners), version), false)
	})
	s.steady(next)
	report()
	assert.Equal(t, secrets(), keys)
	for i, pod := range s.Pods(cluster, 2) {
		assert.Assert(t, pod.UID == pods[i].UID && pod.Status.ContainerStatuses[0].RestartCount == 0, "%s was restarted", pod.Name)
	}

	s.usesTheNewKinds(policy, cluster)

	sdk(t, "cleanup", "rayguard")
	s.reaches(laptop, pods.Head(), "6379 8265", "") // The operator went before its policy, so the cluster stays isolated.
	s.Delete(cluster)
	s.Gone(cluster)
	s.Pods(cluster, 0)
	nothingIsLeft(s)
}
