package integration

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"gotest.tools/v3/fs"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func usesProxyOf(provider *v1alpha1.RayGuardPolicy) fixture.PolicyEdit {
	return func(spec *v1alpha1.RayGuardPolicySpec) { spec.ProxyFrom = provider.Name }
}

func TestThirtyTeamsShareOneFrontDoor(t *testing.T) {
	p := ownPlatform(t, rayClusters(), harness.OpenShift)
	p.start(t)
	home := p.env(t)
	provider := home.Policy()
	var teams []*testenv.Env
	var clusters []*rayv1.RayCluster
	head := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `[{"runtime_env": {"env_vars": {"HF_TOKEN": "hf_secret"}}}]`)
	}))
	defer head.Close()
	for i := range 30 {
		team := p.env(t)
		policy := team.Policy(usesProxyOf(provider), func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.HideSecrets = new(i > 0) })
		assert.Equal(t, policy.Status.HomeURL, provider.Status.HomeURL)
		teams = append(teams, team)
		clusters = append(clusters, team.Cluster("demo", fixture.Param("dashboard-port", fmt.Sprint(head.Listener.Addr().(*net.TCPAddr).Port))))
	}
	for i, team := range teams {
		owns(team, clusters[i], onRoutes)
		assert.Equal(t, census(sharedProxyObjects(team)), "")
	}

	proxy, err := p.RunProxy(t.Context(), p.Config, sharedProxyOf(home))
	assert.NilError(t, err)
	defer proxy.Stop()
	for i, want := range []string{"hf_secret", "(hidden)"} {
		p.runHead(teams[i], clusters[i], "head")
		site := caller{teams[i], proxy, teams[i].Access(clusters[i]).Status.DashboardURL}
		assert.Check(t, is.Contains(site.gets(200, "GET", "/api/jobs/", teams[i].User("viewer", viewerRole)).Body, want))
		site.gets(403, "GET", "/", teams[2].User(fmt.Sprint("neighbour", i), userRole))
	}

	t.Run("a tenant can neither read nor write a site", func(t *testing.T) {
		admin := p.tenant(teams[0], "admin")
		site := owned(teams[0], clusters[0])[slices.IndexFunc(owned(teams[0], clusters[0]), func(obj client.Object) bool { return kindOf(obj) == "RayGuardSite" })]
		assert.Check(t, apierrors.IsForbidden(admin.user.Get(t.Context(), client.ObjectKeyFromObject(site), &v1alpha1.RayGuardSite{})))
		assert.Check(t, apierrors.IsForbidden(admin.user.Delete(t.Context(), site)))

		copied := site.DeepCopyObject().(*v1alpha1.RayGuardSite)
		copied.ObjectMeta = metav1.ObjectMeta{Namespace: teams[0].Namespace, Name: "copy", Labels: site.GetLabels()}
		copied.Spec.Host = "copy.example"
		teams[0].Create(copied)
		caller{teams[0], proxy, "https://copy.example"}.gets(421, "GET", "/", "")
		teams[0].Delete(copied)
	})
	t.Run("check reports a URL that a policy would take away", func(t *testing.T) {
		kubeconfig, err := harness.WriteKubeconfig(p.Dir, p.Config, must(harness.NewAdmin(t.Context(), p.Client, home.Namespace, "admin")))
		assert.NilError(t, err)
		admin := pluginUser{harness.Plugin{Kubeconfig: kubeconfig, Namespace: home.Namespace, Dir: t.TempDir()}, t}
		home.Access(home.Cluster("demo"))
		preview := func(spec string) string {
			text := "{apiVersion: rayguard.io/v1alpha1, kind: RayGuardPolicy, metadata: {name: team}, spec: {priority: 9, " + spec + "}}"
			return fs.NewFile(t, "policy", fs.WithContent(text)).Path()
		}
		admin.gets(3, "URLChanged.*set proxyFrom", "check", "--policy", preview("exposure: {type: None}"))
		admin.gets(0, "", "check", "--policy", preview("proxyFrom: "+provider.Name))
	})
	// Without the provider nothing is served, and the policy says why.
	home.Delete(provider)
	orphan := &v1alpha1.RayGuardPolicy{ObjectMeta: metav1.ObjectMeta{Name: teams[0].Namespace}}
	assert.Check(t, is.Contains(home.PolicyIs(orphan, ready, "False/ExposureUnavailable").Message, "which proxyFrom names, does not exist"))
	teams[0].Is(clusters[0], isolated, "True")
	owns(teams[0], clusters[0], "NetworkPolicy×2 RayAccess Secret")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
