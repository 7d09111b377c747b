//go:build e2e && olm

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

var (
	catalogImage  = regexp.MustCompile(`ref: \S+`)
	preflightStep = regexp.MustCompile(`kubectl patch clusterextension rayguard --type merge -p '([^']*)'`)
)

func (s stage) readFile(path ...string) string {
	s.T.Helper()
	content, err := os.ReadFile(filepath.Join(harness.Root(), filepath.Join(path...)))
	s.Must(err)
	return string(content)
}

// offer applies the manual's file, with the catalog of this version.
func (s stage) offer(version string) {
	s.T.Helper()
	manifest := s.readFile("config", "olm", "clusterextension-with-installer.yaml")
	manifest = catalogImage.ReplaceAllString(manifest, "ref: "+os.Getenv("IMAGE_TAG_BASE")+"-catalog:v"+version)
	_, err := run(manifest, nil, kubectlPath(), "apply", "-f", "-")
	s.Must(err)
}

func (s stage) extensionSays(want string) {
	s.T.Helper()
	s.Eventually(func() error {
		status, err := kubectl("get", "clusterextension", "rayguard", "-o", "jsonpath={.status}")
		return errors.Join(err, testenv.Expect(status+" has "+want, strings.Contains(status, want), true))
	})
}

func (s stage) installs(version string) {
	s.T.Helper()
	s.extensionSays(`"version":"` + version + `"`)
	s.Must(errors.Join(rolledOut(harness.OperatorNamespace, operatorName), harness.WaitForPodWebhook(ctx, admin)))
}

func TestOLMv1(t *testing.T) {
	version, next := os.Getenv("RELEASED_VERSION"), os.Getenv("VERSION")
	catalog := t.TempDir()
	publish(t, harness.Released(), version, catalog)
	publish(t, harness.Root(), next, catalog)
	s := stageOn(t)
	defer s.saveLogs()
	s.Must(errors.Join(installKubeRay(), installTraefik(), startLaptop()))

	s.offer(version)
	s.installs(version)
	policy := s.Policy(fixture.Ingress, fixture.Shared)
	cluster := s.Cluster("demo", runnable)
	pods := s.up(cluster, 2)
	s.submit(cluster, pods[1].Name)
	finish := s.longJob(cluster, pods.Head(), "upgrade")

	proxy := names.Policy(policy.Name).Proxy()
	var oldProxies corev1.PodList
	s.Must(admin.List(ctx, &oldProxies, client.MatchingLabels{names.LabelProxy: proxy}))
	s.offer(next)
	s.extensionSays("default") // It refuses the changed defaults.
	_, err := kubectl("patch", "clusterextension", "rayguard", "--type", "merge", "-p", preflightStep.FindStringSubmatch(s.readFile("CHANGELOG.md"))[1])
	s.Must(err)
	s.installs(next)
	for i := range oldProxies.Items {
		s.Gone(&oldProxies.Items[i])
	}
	s.Must(rolledOut(harness.OperatorNamespace, proxy))
	finish()
	s.neverRestarted(pods...)
	s.submit(cluster, pods[1].Name)
	var runs v1alpha1.RayRunList
	s.Must(admin.List(ctx, &runs))
	assert.Check(t, len(runs.Items) > 0, "the job has no record")

	s.Delete(cluster)
	s.Pods(cluster, 0)
	s.Delete(policy)
	_, err = kubectl("delete", "clusterextension", "rayguard")
	_, installerErr := kubectl("delete", "clusterrolebinding", "rayguard-installer")
	s.Must(errors.Join(err, installerErr))
	nothingIsLeft(s)
}
