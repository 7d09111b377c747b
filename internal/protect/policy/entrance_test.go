package policy

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/tests/fixture"
)

type policySpec = v1alpha1.RayGuardPolicySpec

func fromMain(spec *policySpec) { spec.ProxyFrom = "main" }

func TestWhatAPolicyTakesFromAnother(t *testing.T) {
	narrower := func(spec *policySpec) { spec.Network.Peers.Client = v1alpha1.PeerList{} }
	type edits = []fixture.PolicyEdit
	for name, c := range map[string]struct {
		provider, own edits
		problem       string
		relays        bool
	}{
		"a Shared proxy":          {provider: edits{fixture.Ingress}},
		"its relay":               {provider: edits{fixture.Ingress, fixture.Certificates}, own: edits{fixture.Certificates}, relays: true},
		"a relay it has not":      {provider: edits{fixture.Ingress}, own: edits{fixture.Certificates}},
		"a relay it does not ask": {provider: edits{fixture.Ingress, fixture.Certificates}},
		"a relay open to more":    {provider: edits{fixture.Ingress, fixture.Certificates}, own: edits{fixture.Certificates, narrower}},
		"no such policy":          {problem: "does not exist"},
		"Dedicated proxies":       {provider: edits{fixture.Ingress, fixture.Dedicated}, problem: "has no Shared proxy"},
		"a chain":                 {provider: edits{fromMain}, problem: "has a proxyFrom itself"},
	} {
		t.Run(name, func(t *testing.T) {
			var provider *Settings
			if c.provider != nil {
				provider = Resolve(fixture.Policy("main", c.provider...), platform.Facts{})
			}
			s := Resolve(fixture.Policy("team", append(c.own, fromMain, fixture.NoTLS)...), platform.Facts{})
			s.UseProxyOf(provider)
			assert.Assert(t, is.Contains(s.ProxyProblem, c.problem))
			assert.Equal(t, s.HasSharedProxy(), c.problem == "")
			assert.Equal(t, s.Domain == fixture.Domain && s.ProxyNames() == "main", c.problem == "")
			assert.Equal(t, s.Relays(), c.relays)
			assert.Assert(t, !s.RunsSharedProxy() && !s.TLS && s.KeyLifetime > 0, "its own settings stay")
		})
	}
}

func TestFieldsOfTheProxyAreFaultsBesideProxyFrom(t *testing.T) {
	schemaDefaults := func(spec *policySpec) {
		spec.Exposure = v1alpha1.Exposure{Type: v1alpha1.ExposureAuto, DashboardPort: 443, ClientPort: 443}
		spec.Dashboard = v1alpha1.Dashboard{Proxy: v1alpha1.ProxyShared, HideSecrets: new(false), LogsURL: "https://logs.example"}
	}
	for want, edit := range map[string]fixture.PolicyEdit{
		"":                         schemaDefaults,
		"spec.exposure":            fixture.Unexposed,
		"spec.dashboard.proxy":     fixture.Dedicated,
		"spec.dashboard.oidc":      func(spec *policySpec) { spec.Dashboard.OIDC = &v1alpha1.OIDC{} },
		"spec.network.peers.proxy": func(spec *policySpec) { spec.Network.Peers.Proxy = v1alpha1.PeerList{} },
	} {
		_, faults := Check(fixture.Policy("team", fromMain, edit))
		got := ""
		for _, fault := range faults.All() {
			got += fault.Field
		}
		assert.Check(t, is.Equal(got, want))
	}
}

func TestFrontDoorThatCannotWorkIsAFault(t *testing.T) {
	for reason, edits := range map[string][]fixture.PolicyEdit{
		"set it to Shared":         {fixture.LoadBalancer("tls"), fixture.Dedicated},
		"refuses wildcard Routes":  {fixture.Wildcard, func(s *policySpec) { s.Exposure.Type = v1alpha1.ExposureRoute }},
		"it exposes nothing":       {fixture.Unexposed, fixture.Wildcard},
		"exposure.domain: Require": {fixture.Wildcard},
		"name a TLS Secret":        {fixture.LoadBalancer("")},
		"sourceRanges[0]":          {fixture.LoadBalancer("tls"), func(s *policySpec) { s.Exposure.LoadBalancer.SourceRanges = []string{"office"} }},
		"set it to another port":   {fixture.LoadBalancer("tls"), fixture.Certificates, func(s *policySpec) { s.Network.Peers.Client = v1alpha1.PeerList{} }},
	} {
		s := Resolve(fixture.Policy("default", edits...), platform.Facts{})
		assert.Check(t, is.ErrorContains(s.Faults.All().ToAggregate(), reason))
		assert.Check(t, !s.Exposed(), reason)
	}
}
