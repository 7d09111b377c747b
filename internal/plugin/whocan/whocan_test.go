package whocan

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/tests/fixture"
)

func holders(t *testing.T, objects ...client.Object) string {
	t.Helper()
	report, err := Find(t.Context(), fixture.API(objects...), "team", []string{"rayclusters/demo", "rayjobs/job"}, nil)
	assert.NilError(t, err)
	found := ""
	for _, holder := range report.Holders {
		found += fmt.Sprint(holder.Name, holder.Direct, holder.Indirect)
	}
	return found
}

func TestWhichWaysARuleGives(t *testing.T) {
	for rule, want := range map[string]string{
		"get ray.io rayclusters/dashboard":          "bob[read] []",
		"create ray.io rayjobs/dashboard job":       "bob[run] []",
		"create ray.io rayclusters/dashboard other": "",
		"create ray.io */apps":                      "bob[app] []",
		"get ray.io rayclusters":                    "",
		"patch ray.io rayclusters demo":             "bob[] [create-pods edit-object]",
		"patch apps deployments":                    "bob[] [create-pods]",
		"get core pods/exec":                        "bob[] [exec]",
		"get core secrets one":                      "bob[] [read-secrets]",
		"create core secrets":                       "bob[] [write-secrets]",
		"get core pods/proxy":                       "bob[] [api-proxy]",
		"create networking.k8s.io networkpolicies":  "bob[] [open-network]",
	} {
		words := strings.Fields(rule)
		meta := metav1.ObjectMeta{Namespace: "team", Name: "role"}
		role := &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{
			Verbs: words[:1], APIGroups: []string{strings.TrimPrefix(words[1], "core")}, Resources: words[2:3], ResourceNames: words[3:],
		}}}
		binding := &rbacv1.RoleBinding{
			ObjectMeta: meta,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "bob"}},
		}
		assert.Check(t, is.Equal(holders(t, role, binding), want), rule)
	}
}

func TestWhichKeysAreListed(t *testing.T) {
	type key = v1alpha1.RayAccessKey
	for name, c := range map[string]struct {
		edit func(*key)
		want string
	}{
		"a personal key":  {func(*key) {}, "ci[read] []"},
		"a service key":   {func(k *key) { k.Spec.Service = true }, "ci[app] []"},
		"revoked":         {func(k *key) { k.Spec.Revoked = true }, ""},
		"expired":         {func(k *key) { k.Spec.Expires = metav1.Unix(1, 0) }, ""},
		"another cluster": {func(k *key) { k.Spec.Target.Name = "other" }, ""},
	} {
		assert.Check(t, is.Equal(holders(t, fixture.Key("team", "ci", c.edit)), c.want), name)
	}
}
