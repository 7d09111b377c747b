package jobrights

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestWhichBindingsAJobInherits(t *testing.T) {
	noToken := fixture.EveryPod(func(pod *corev1.PodSpec) { pod.AutomountServiceAccountToken = new(false) })
	for name, c := range map[string]struct {
		subject rbacv1.Subject
		edits   []fixture.Edit
		want    int
	}{
		"the default account":  {rbacv1.Subject{Kind: "ServiceAccount", Name: "default"}, nil, 1},
		"it, as a user":        {rbacv1.Subject{Kind: "User", Name: "system:serviceaccount:team:default"}, nil, 1},
		"all of the namespace": {rbacv1.Subject{Kind: "Group", Name: "system:serviceaccounts:team"}, nil, 1},
		"another namespace's":  {rbacv1.Subject{Kind: "ServiceAccount", Namespace: "other", Name: "default"}, nil, 0},
		"a person":             {rbacv1.Subject{Kind: "User", Name: "default"}, nil, 0},
		"no token is mounted":  {rbacv1.Subject{Kind: "ServiceAccount", Name: "default"}, []fixture.Edit{noToken}, 0},
		"the head's account":   {rbacv1.Subject{Kind: "ServiceAccount", Name: "scaler"}, []fixture.Edit{fixture.Autoscaling("scaler")}, 1},
		"KubeRay's account":    {rbacv1.Subject{Kind: "ServiceAccount", Name: "demo"}, []fixture.Edit{fixture.Autoscaling("")}, 0},
	} {
		binding := OfRoleBinding(&rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: "team"}, Subjects: []rbacv1.Subject{c.subject}})
		assert.Check(t, is.Len(Find(rayspec.Declared(fixture.Cluster("team", "demo", c.edits...)), []Binding{binding}), c.want), name)
	}
}

func TestWhichPatchesAnOwnerHasAllowed(t *testing.T) {
	rule := func(verb, resource string, named ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{""}, Verbs: []string{verb}, Resources: []string{resource}, ResourceNames: named}
	}
	for name, c := range map[string]struct {
		rules []rbacv1.PolicyRule
		want  string
	}{
		"reading":      {[]rbacv1.PolicyRule{rule("get", "pods")}, ""},
		"some pods":    {[]rbacv1.PolicyRule{rule("patch", "pods", "b"), rule("*", "pods", "a")}, "[pods] [a b]"},
		"some and all": {[]rbacv1.PolicyRule{rule("patch", "pods", "b"), rule("patch", "pods")}, "[pods] []"},
		"the group":    {[]rbacv1.PolicyRule{rule("patch", "*")}, "[pods] [][pods/resize] []"},
	} {
		got := ""
		for _, patch := range GuardedPatches(c.rules) {
			got += fmt.Sprint(patch.Resources, patch.ResourceNames)
		}
		assert.Check(t, is.Equal(got, c.want), name)
	}
}
