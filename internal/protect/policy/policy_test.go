package policy

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestHighestPriorityWinsThenTheFirstName(t *testing.T) {
	named := func(name string, priority int32, labels map[string]string) v1alpha1.RayGuardPolicy {
		return v1alpha1.RayGuardPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.RayGuardPolicySpec{
			Priority: priority, NamespaceSelector: metav1.LabelSelector{MatchLabels: labels},
		}}
	}
	deleted := named("deleted", 9, nil)
	deleted.DeletionTimestamp = new(metav1.Now())
	for want, policies := range map[string][]v1alpha1.RayGuardPolicy{
		"":         {named("other", 0, map[string]string{"team": "b"}), deleted},
		"a-first":  {named("z-last", 0, nil), named("a-first", 0, map[string]string{"team": "a"})},
		"z-higher": {named("a", -1, nil), named("z-higher", 0, nil)},
		"valid":    {named("typo", 9, map[string]string{"not a key": "a"}), named("valid", 0, nil)},
	} {
		winner, _ := Select(policies, map[string]string{"team": "a"})
		assert.Check(t, is.Equal(cmp.Or(winner, &v1alpha1.RayGuardPolicy{}).Name, want))
	}
}

func TestWhatAPolicyMeansOnEachPlatform(t *testing.T) {
	plain, gateways := platform.Facts{}, platform.Facts{APIs: platform.APIs{HTTPRoutes: true, BackendTLSPolicies: true}}
	openShift := platform.Facts{APIs: platform.APIs{Routes: true}, IngressDomain: "apps.example", OAuth: true}
	externalOIDC, noDomain := openShift, openShift
	externalOIDC.OAuth, noDomain.IngressDomain = false, ""
	const oidc = `dashboard: {oidc: {issuer: "https://id.example", clientID: a, secretName: `
	for _, c := range []struct {
		facts      platform.Facts
		spec, want string
	}{
		{plain, ``, "None"},
		{plain, `exposure: {domain: a.example}`, "Ingress a.example"},
		{plain, `exposure: {type: Route}`, "None unavailable"},
		{plain, `exposure: {domain: a.example}, ` + oidc + `b}}`, "Ingress a.example oidc"},
		{plain, `exposure: {domain: a.example}, ` + oidc + `Not A Name}}`, "Ingress a.example"},
		{plain, `exposure: {domain: a.example, ingress: {className: Not A Name}}`, "None unavailable"},
		{plain, `exposure: {type: Gateway, domain: a.example}`, "None unavailable"},
		{gateways, `exposure: {type: Gateway, domain: a.example}, client: {expose: true}`, "Gateway a.example no-client"},
		{gateways, `exposure: {type: Gateway, domain: a.example}`, "Gateway a.example"},
		{openShift, ``, "Route apps.example openshift service-ca"},
		{openShift, `exposure: {domain: a.example}`, "Route a.example openshift service-ca"},
		{openShift, `exposure: {type: None}, dashboard: {proxy: Dedicated}`, "None service-ca"},
		{openShift, `exposure: {type: None}`, "None"},
		{openShift, `dashboard: {enabled: false}`, "Route apps.example service-ca"},
		{externalOIDC, ``, "Route apps.example service-ca"},
		{noDomain, ``, "None unavailable"},
	} {
		var stored v1alpha1.RayGuardPolicy
		assert.NilError(t, yaml.UnmarshalStrict([]byte("spec: {"+c.spec+"}"), &stored))
		s := Resolve(&stored, c.facts)
		when := func(holds bool, word string) string { return map[bool]string{true: word}[holds] }
		got := fmt.Sprintln(s.Exposure, s.Domain, s.SignIn, when(s.ServiceCA, "service-ca"), when(s.ExposureProblem != "", "unavailable"), when(s.ClientProblem != "", "no-client"))
		assert.Check(t, is.Equal(strings.Join(strings.Fields(got), " "), c.want), c.spec)
	}
}

func TestOnlyFaultyEntriesAreLeftOut(t *testing.T) {
	parse := func(spec string) *v1alpha1.RayGuardPolicy {
		var parsed v1alpha1.RayGuardPolicy
		assert.NilError(t, yaml.UnmarshalStrict([]byte("spec: "+spec), &parsed))
		return &parsed
	}
	const faulty = `{network: {peers: {client: [{}], serve: [{ipBlock: {cidr: 10.0.0.1}}, {ipBlock: {cidr: 10.1.2.3/8}}]}},
dashboard: {nodeSelector: {pool: a, "a b": c}, tolerations: [{value: a}, {key: b}], resources: {limits: {cpu: 1, memory: -1}}}}`
	stored := parse(strings.ReplaceAll(faulty, "\n", " "))
	before := stored.DeepCopy()
	usable, faults := Check(stored)
	assert.DeepEqual(t, usable, parse(`{network: {peers: {client: [], serve: [{ipBlock: {cidr: 10.0.0.0/8}}]}}, dashboard: {nodeSelector: {pool: a}, tolerations: [{key: b}]}}`))
	assert.Assert(t, len(faults.Peers) == 2 && len(faults.Other) == 3, faults)
	assert.DeepEqual(t, stored, before)
}

func TestMistakeInARoutesLabelsExposesNothing(t *testing.T) {
	settings := Resolve(fixture.Policy("default", func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Exposure.Route.Labels = map[string]string{"shard": "in ternal"}
	}), platform.Facts{APIs: platform.APIs{Routes: true}, IngressDomain: "apps.example"})
	assert.Assert(t, !settings.Exposed() && strings.Contains(settings.ExposureProblem, "exposure.route"))
}
