package checks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/manifests"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rayguard/rayguard/docs"
)

// The right to bind any other role would let the operator grant what it does not hold.
var bindableRoles = []string{"rayguard-dedicated-proxy", "rayguard-token-reviewer"}

// right is one verb on one resource, for a role or ServiceAccount.
type right struct{ holder, group, resource, verb string }

// documentedRights reads the tables of docs/reference/rbac.md, each under its holder's heading.
func documentedRights() map[right]bool {
	rights := map[right]bool{}
	var holder string
	for line := range strings.Lines(strings.ReplaceAll(docs.RBAC, "`", "")) {
		if heading, ok := strings.CutPrefix(line, "## "); ok {
			holder = strings.TrimSpace(heading)
		}
		cells := strings.Split(line, " | ")
		if len(cells) < 4 || cells[0] == "| API group" {
			continue
		}
		for resource := range strings.FieldsSeq(cells[1]) {
			for verb := range strings.FieldsSeq(cells[2]) {
				rights[right{holder, strings.TrimPrefix(cells[0], "| "), resource, verb}] = true
			}
		}
	}
	return rights
}

func grantedRights(bundle *manifests.Bundle) ([]right, error) {
	var rights []right
	strategy := bundle.CSV.Spec.InstallStrategy.StrategySpec
	for _, permissions := range slices.Concat(strategy.ClusterPermissions, strategy.Permissions) {
		rights = appendRights(rights, permissions.ServiceAccountName, permissions.Rules)
	}
	for _, obj := range bundle.Objects {
		switch obj.GetKind() {
		case "ClusterRoleBinding", "RoleBinding":
			return nil, fmt.Errorf("the %s %s grants rights outside the CSV", obj.GetKind(), obj.GetName())
		case "ClusterRole", "Role":
			var role rbacv1.ClusterRole
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &role); err != nil {
				return nil, err
			}
			rights = appendRights(rights, role.Name, role.Rules)
		}
	}
	return rights, nil
}

func appendRights(rights []right, holder string, rules []rbacv1.PolicyRule) []right {
	for _, rule := range rules {
		for _, verb := range rule.Verbs {
			if verb == "bind" && !slices.Equal(rule.ResourceNames, bindableRoles) {
				verb = "bind more than " + strings.Join(bindableRoles, " and ") + " among the"
			}
			for _, url := range rule.NonResourceURLs {
				rights = append(rights, right{holder, "none", url, verb})
			}
			for _, group := range rule.APIGroups {
				if group == "" {
					group = "core"
				}
				for _, resource := range rule.Resources {
					rights = append(rights, right{holder, group, resource, verb})
				}
			}
		}
	}
	return rights
}

func undocumentedRights(bundle *manifests.Bundle) []string {
	granted, err := grantedRights(bundle)
	if err != nil {
		return []string{err.Error()}
	}
	var problems []string
	documented := documentedRights()
	for _, r := range granted {
		if !documented[r] {
			problems = append(problems, fmt.Sprintf("%s may %s %s in %s, which docs/reference/rbac.md does not list", r.holder, r.verb, r.resource, r.group))
		}
	}
	return problems
}
