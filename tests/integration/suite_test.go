// Package integration runs the rayguard binary against real API servers, under the bundle's RBAC and webhooks.
package integration

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// platform is an API server with rayguard on it. Its operator talks through front.
type platform struct {
	*harness.Installation
	apiProxy *harness.APIProxy
	operator *harness.Operator
	// withheld is a refusal that the test brings about, as the log words it.
	withheld string
	isShared bool
}

// oldCRDs is set when the suite runs on another KubeRay's CRDs than those in go.mod.
var oldCRDs = os.Getenv("KUBERAY_VERSION")

// onAnyKubeRay is the admin's way round a KubeRay that has no token mode.
func onAnyKubeRay(spec *v1alpha1.RayGuardPolicySpec) {
	if oldCRDs != "" {
		fixture.NoTokenNeeded(spec)
	}
}

func kubeRay() harness.API {
	if oldCRDs != "" {
		return harness.KubeRay.At(oldCRDs)
	}
	return harness.KubeRay
}

func rayClusters() harness.API { return kubeRay().ClustersOnly() }

// sharedPlatform starts when it is first needed. Tests use it one at a time, each in its own namespace.
type sharedPlatform struct {
	lane
	running *platform
}

var (
	sharedOpenShift, sharedKubeRay sharedPlatform
	// Most tests need only these, and take them in turn.
	sharedPlain [2]sharedPlatform
	plainTests  int
)

func (s *sharedPlatform) use(t *testing.T, apis ...harness.API) (p *platform, fresh bool) {
	t.Helper()
	s.waitForTurn(t)
	fresh = s.running == nil
	if fresh {
		s.running = startPlatform(t, apis...)
		s.running.isShared = true
		s.running.start(t)
	}
	t.Cleanup(func() { s.running.checkLogs(t) })
	return s.running, fresh
}

func openShift(t *testing.T) *platform {
	t.Helper()
	p, _ := sharedOpenShift.use(t, rayClusters(), harness.OpenShift)
	return p
}

func plain(t *testing.T) *platform {
	t.Helper()
	plainTests++
	p, _ := sharedPlain[plainTests%len(sharedPlain)].use(t, kubeRay(), harness.Gateway)
	return p
}

// withKubeRay has the real KubeRay operator making pods, which nothing runs.
func withKubeRay(t *testing.T) *platform {
	t.Helper()
	p, fresh := sharedKubeRay.use(t, kubeRay())
	if fresh {
		_, err := p.StartKubeRay()
		assert.NilError(t, err)
	}
	return p
}

// ownPlatform is for a test that changes the platform itself. The operator is not started.
func ownPlatform(t *testing.T, apis ...harness.API) *platform {
	t.Helper()
	waitForRoom(t)
	return platformAlone(t, apis...)
}

// patientPlatform is ownPlatform for a test that mostly waits. It starts at once, so that the suite does not end in its waiting.
func patientPlatform(t *testing.T, apis ...harness.API) *platform {
	t.Helper()
	t.Parallel()
	return platformAlone(t, apis...)
}

// platformAlone is ownPlatform for a test that needs the CPU to itself. Such a test runs before the lanes start.
func platformAlone(t *testing.T, apis ...harness.API) *platform {
	t.Helper()
	p := startPlatform(t, apis...)
	t.Cleanup(func() {
		p.checkLogs(t)
		p.Stop()
	})
	return p
}

func startPlatform(t *testing.T, apis ...harness.API) *platform {
	t.Helper()
	cluster, err := harness.Start(context.Background(), apis...)
	assert.NilError(t, err)
	p := &platform{}
	if p.Installation, err = cluster.InstallRayguard(t.Context()); err == nil {
		p.apiProxy, err = cluster.NewAPIProxy()
	}
	if err != nil {
		cluster.Stop()
		t.Fatal(err)
	}
	p.API = p.apiProxy.Config
	return p
}

func (p *platform) start(t *testing.T, env ...string) {
	t.Helper()
	var err error
	p.operator, err = p.Start(t.Context(), env...)
	assert.NilError(t, err)
}

func (p *platform) env(t *testing.T) *testenv.Env {
	t.Helper()
	return testenv.New(t, p.Client)
}

// settle waits until the operator has nothing left to do.
func (p *platform) settle(t *testing.T, passes int) harness.Metrics {
	t.Helper()
	if p.isShared {
		assert.NilError(t, harness.Wait(t.Context(), time.Minute, func() error { return p.gracePeriodsHaveEnded(t.Context()) }))
	}
	return p.waitIdle(t, passes)
}

// waitIdle is settle for a test that holds a NetworkPolicy itself.
func (p *platform) waitIdle(t *testing.T, passes int) harness.Metrics {
	t.Helper()
	scrape, err := p.Scraper(t.Context(), p.operator)
	assert.NilError(t, err)
	assert.NilError(t, harness.WaitIdle(t.Context(), time.Minute, passes, scrape))
	metrics, err := scrape()
	assert.NilError(t, err)
	return metrics
}

// gracePeriodsHaveEnded is for the pods that earlier tests left in their deleted namespaces. They are released a moment after their policy has gone.
func (p *platform) gracePeriodsHaveEnded(ctx context.Context) error {
	var stored networkingv1.NetworkPolicyList
	if err := p.Client.List(ctx, &stored); err != nil {
		return err
	}
	for _, policy := range stored.Items {
		if slices.Contains(policy.Finalizers, names.FinalizerPods) {
			return fmt.Errorf("the NetworkPolicy %s/%s is still held", policy.Namespace, policy.Name)
		}
	}
	return nil
}

var alarming = regexp.MustCompile(`DATA RACE(?s:.{0,1000})|.*[Pp]anic.*|.*PRIVATE KEY.*|.*eyJhbGci.*|.*rayguard_[-a-z0-9.]+_[A-Z2-7]{26}.*|.*rayguard-operator\\" cannot .*`)

// checkLogs fails on a race, a panic, a credential, or a right that the bundle lacks.
func (p *platform) checkLogs(t *testing.T) {
	logs, _ := filepath.Glob(filepath.Join(p.Dir, "rayguard*.log"))
	for _, path := range logs {
		content, _ := os.ReadFile(path)
		for _, found := range alarming.FindAllString(string(content), -1) {
			if p.withheld == "" || !strings.Contains(found, p.withheld) {
				t.Errorf("in %s: %s", filepath.Base(path), found)
				break
			}
		}
	}
	if t.Failed() && p.operator != nil {
		log := p.operator.Log()
		t.Logf("the operator's last words:\n%s", log[max(0, len(log)-2500):])
	}
}

func TestMain(m *testing.M) {
	if oldCRDs != "" {
		fmt.Println("on the CRDs of KubeRay", oldCRDs)
	}
	harness.StopOnInterrupt()
	flag.Parse()
	// The lanes limit how many tests run. Under go test's own limit, those that wait for their turn would take every place.
	if err := flag.Set("test.parallel", "1000"); err != nil {
		panic(err)
	}
	code := m.Run()
	var stopping sync.WaitGroup
	for _, shared := range append(sharedPlain[:], sharedOpenShift, sharedKubeRay) {
		if shared.running != nil {
			stopping.Go(shared.running.Stop)
		}
	}
	stopping.Wait()
	os.Exit(code)
}
