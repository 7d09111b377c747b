package jobrights

import (
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// maxNames bounds what a role can make the operator hold and write.
const maxNames = 100

// guarded are the resources on which KubeRay's Role allows more than Ray's autoscaler needs.
var guarded = []rbacv1.PolicyRule{
	{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"patch"}},
	{APIGroups: []string{""}, Resources: []string{"pods/resize"}, Verbs: []string{"patch"}},
	{APIGroups: []string{rayv1.GroupVersion.Group}, Resources: []string{names.RayClusters}, Verbs: []string{"patch"}},
}

// GuardedPatches returns, with one rule for each resource, what rules allow of the requests that the autoscalers' guard checks.
func GuardedPatches(rules []rbacv1.PolicyRule) (allowed []rbacv1.PolicyRule) {
	for _, patch := range guarded {
		objects := sets.New[string]()
		coversAll := false
		for _, rule := range rules {
			named := rule.ResourceNames
			rule.ResourceNames = nil
			if covered, _ := rbacvalidation.Covers([]rbacv1.PolicyRule{rule}, []rbacv1.PolicyRule{patch}); covered {
				objects.Insert(named...)
				coversAll = coversAll || len(named) == 0
			}
		}
		patch.ResourceNames = slices.DeleteFunc(sets.List(objects), func(name string) bool { return len(name) > validation.DNS1123SubdomainMaxLength })
		patch.ResourceNames = slices.Clone(patch.ResourceNames[:min(len(patch.ResourceNames), maxNames)])
		if coversAll {
			patch.ResourceNames = nil
		}
		if coversAll || len(patch.ResourceNames) > 0 {
			allowed = append(allowed, patch)
		}
	}
	return allowed
}
