package overrule_test

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	anp "sigs.k8s.io/network-policy-api/apis/v1alpha1"
	cnp "sigs.k8s.io/network-policy-api/apis/v1alpha2"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/internal/protect/overrule"
)

const (
	everywhere = "subject: {namespaces: {}}"
	fromAll    = "from: [{namespaces: {}}]"
	allowAll   = "ingress: [{action: Allow, " + fromAll + "}]"
)

func admitting(rules []overrule.Rule) string {
	var policies []string
	for _, policy := range overrule.Admitted(rules, metav1.ObjectMeta{Name: "team", Labels: map[string]string{"ray": "yes"}}) {
		policies = append(policies, policy.Name)
	}
	return fmt.Sprint(policies)
}

func TestWhichAdminPoliciesAdmitCallers(t *testing.T) {
	allowing := "{priority: 5, " + everywhere + ", " + allowAll + "}"
	denying := func(priority int, more string) string {
		return fmt.Sprintf("{priority: %d, %s, ingress: [{action: Deny, %s%s}]}", priority, everywhere, fromAll, more)
	}
	for name, c := range map[string]struct {
		specs []string
		want  string
	}{
		"an Allow":                       {[]string{allowing}, "[AdminNetworkPolicy 0]"},
		"one for other namespaces":       {[]string{"{subject: {namespaces: {matchLabels: {ray: other}}}, " + allowAll + "}"}, "[]"},
		"a Deny":                         {[]string{denying(1, "")}, "[]"},
		"after a Deny":                   {[]string{allowing, denying(1, "")}, "[]"},
		"before a Deny":                  {[]string{allowing, denying(9, "")}, "[AdminNetworkPolicy 0]"},
		"beside a Deny of that priority": {[]string{denying(5, ""), allowing}, "[AdminNetworkPolicy 1]"},
		"after a Deny of one port":       {[]string{allowing, denying(1, ", ports: [{portNumber: {port: 80}}]")}, "[AdminNetworkPolicy 0]"},
	} {
		var rules []overrule.Rule
		for i, spec := range c.specs {
			policy := &anp.AdminNetworkPolicy{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}}
			assert.NilError(t, yaml.UnmarshalStrict([]byte(spec), &policy.Spec))
			rules = append(rules, overrule.OfAdminPolicy(policy)...)
		}
		assert.Check(t, is.Equal(admitting(rules), c.want), name)
	}
}

func TestOnlyTheAdminTierOutranksNetworkPolicies(t *testing.T) {
	for tier, want := range map[cnp.Tier]string{cnp.AdminTier: "[ClusterNetworkPolicy open]", cnp.BaselineTier: "[]"} {
		policy := &cnp.ClusterNetworkPolicy{ObjectMeta: metav1.ObjectMeta{Name: "open"}}
		assert.NilError(t, yaml.UnmarshalStrict([]byte("{"+everywhere+", ingress: [{action: Accept, "+fromAll+"}]}"), &policy.Spec))
		policy.Spec.Tier = tier
		assert.Check(t, is.Equal(admitting(overrule.OfClusterPolicy(policy)), want), tier)
	}
}
