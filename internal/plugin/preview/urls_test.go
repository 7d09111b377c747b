package preview

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestWhichURLsAPolicyWouldChange(t *testing.T) {
	cluster := names.Cluster{Namespace: "team", Name: "demo"}
	under := func(name string, edits ...fixture.PolicyEdit) *policy.Settings {
		return policy.Resolve(fixture.Policy(name, edits...), platform.Facts{})
	}
	borrowing := under("team", func(spec *v1alpha1.RayGuardPolicySpec) { spec.ProxyFrom = "main" }, fixture.Certificates)
	borrowing.UseProxyOf(under("main", fixture.Ingress, fixture.Certificates))
	exposed := v1alpha1.RayAccessStatus{
		Policy:       "main",
		DashboardURL: "https://" + cluster.DashboardHost(fixture.Domain),
		ClientURL:    "ray://" + cluster.ClientHost(fixture.Domain) + ":443",
		Apps:         []v1alpha1.App{{Name: "serve", URL: "https://ray-app-serve." + fixture.Domain}},
	}
	inside := v1alpha1.RayAccessStatus{Policy: "main", DashboardURL: "https://" + names.ServiceHost(cluster.DashboardLabel(), "rayguard-system")}
	onRouter := policy.Resolve(fixture.Policy("main", fixture.Certificates), platform.Facts{APIs: platform.APIs{Routes: true}, IngressDomain: UnknownDomain})
	otherPort := func(spec *v1alpha1.RayGuardPolicySpec) { spec.Exposure.DashboardPort = 8443 }
	for name, c := range map[string]struct {
		now      v1alpha1.RayAccessStatus
		settings *policy.Settings
		want     string
	}{
		"the same policy":           {exposed, under("main", fixture.Ingress, fixture.Certificates), "^$"},
		"with proxyFrom":            {exposed, borrowing, "^$"},
		"an unknown domain":         {exposed, onRouter, "^$"},
		"a team's one line":         {exposed, under("team", fixture.NoTLS), "^the dashboard's .* becomes .*svc; to keep it, set proxyFrom.*\n.* serve.*\n.*relay.* removed.*\n$"},
		"another port":              {exposed, under("main", fixture.Ingress, fixture.Certificates, otherPort), "^(.* becomes .*:8443; .*\n){2}$"},
		"Dedicated":                 {exposed, under("main", fixture.Ingress, fixture.ForCodeFlare), "^the URL of serve.* is removed.*\n$"},
		"no policy":                 {exposed, nil, "^(.* is removed.*\n){3}$"},
		"still not exposed":         {inside, under("main"), "^$"},
		"exposed on a router":       {inside, onRouter, "^the dashboard's .* becomes .*\n$"},
		"a cluster without any yet": {v1alpha1.RayAccessStatus{}, under("main", fixture.Ingress), "^$"},
	} {
		got := ""
		for _, finding := range changedURLs(cluster, c.now, c.settings) {
			assert.Check(t, finding.Severity == Breaks)
			got += finding.Message + "\n"
		}
		assert.Check(t, is.Regexp(c.want, got), name)
	}
}
