package home

import (
	"context"
	"errors"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// namedGrants knows which Ray objects any Role or ClusterRole names. It only saves access reviews: the API server decides.
type namedGrants struct{ roles, clusterRoles cache.Indexer }

const byNamed = "named"

// has reports whether a Role of the namespace, or any ClusterRole, names the object.
func (g namedGrants) has(namespace, name string) bool {
	local, _ := g.roles.IndexKeys(byNamed, namespace+"/"+name)
	global, _ := g.clusterRoles.IndexKeys(byNamed, "/"+name)
	return len(local)+len(global) > 0
}

// namesIn returns one rule with the names that rules give for Ray's objects.
func namesIn(rules []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	var named []string
	for _, rule := range rules {
		if slices.Contains(rule.APIGroups, directory.RayGroup) || slices.Contains(rule.APIGroups, rbacv1.APIGroupAll) {
			named = append(named, rule.ResourceNames...)
		}
	}
	slices.Sort(named)
	named = slices.Compact(named)
	named = slices.DeleteFunc(named, func(name string) bool {
		return len(name) > validation.DNS1123LabelMaxLength
	})
	if len(named) == 0 {
		return nil
	}
	return []rbacv1.PolicyRule{{
		APIGroups:     []string{directory.RayGroup},
		ResourceNames: slices.Clone(named[:min(len(named), limits.NamesPerRole)]),
	}}
}

func watchNamedGrants(ctx context.Context, api *rest.Config) (namedGrants, error) {
	rbac, err := rbacclient.NewForConfig(api)
	if err != nil {
		return namedGrants{}, err
	}
	roleSource := listwatch.Source[*rbacv1.Role]{
		Client:   rbac.RESTClient(),
		Resource: "roles",
		Empty:    &rbacv1.Role{},
		Trim: func(role *rbacv1.Role) *rbacv1.Role {
			return &rbacv1.Role{ObjectMeta: rayspec.TrimMeta(role), Rules: namesIn(role.Rules)}
		},
	}
	clusterRoleSource := listwatch.Source[*rbacv1.ClusterRole]{
		Client:   rbac.RESTClient(),
		Resource: "clusterroles",
		Empty:    &rbacv1.ClusterRole{},
		Trim: func(role *rbacv1.ClusterRole) *rbacv1.ClusterRole {
			return &rbacv1.ClusterRole{ObjectMeta: rayspec.TrimMeta(role), Rules: namesIn(role.Rules)}
		},
	}
	roles, rolesErr := roleSource.Informer(cache.Indexers{byNamed: indexRole})
	clusterRoles, clusterRolesErr := clusterRoleSource.Informer(cache.Indexers{byNamed: indexClusterRole})
	if err := errors.Join(rolesErr, clusterRolesErr); err != nil {
		return namedGrants{}, err
	}
	// Nothing waits for these, since only the home page needs them.
	go roles.RunWithContext(ctx)
	go clusterRoles.RunWithContext(ctx)
	return namedGrants{roles: roles.GetIndexer(), clusterRoles: clusterRoles.GetIndexer()}, nil
}

func indexRole(obj any) ([]string, error) {
	role := obj.(*rbacv1.Role)
	return indexKeys(role.Namespace, role.Rules), nil
}

func indexClusterRole(obj any) ([]string, error) {
	return indexKeys("", obj.(*rbacv1.ClusterRole).Rules), nil
}

// indexKeys returns NAMESPACE/NAME for each object that rules name.
func indexKeys(namespace string, rules []rbacv1.PolicyRule) (keys []string) {
	for _, rule := range rules {
		for _, name := range rule.ResourceNames {
			keys = append(keys, namespace+"/"+name)
		}
	}
	return keys
}
