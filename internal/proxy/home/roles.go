package home

import (
	"cmp"
	"context"
	"errors"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/proxy/charged"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

// hints knows where a user may have rights. It only saves access reviews: the API server decides.
type hints struct{ bindings, roles, clusterRoles *charged.Store }

const (
	bySubject = "subject"
	byNamed   = "named"
)

func subjectKey(kind, name string) string { return kind + " " + name }

var (
	bindingIndexers = cache.Indexers{bySubject: func(obj any) (keys []string, _ error) {
		for _, subject := range obj.(*rbacv1.RoleBinding).Subjects {
			keys = append(keys, subjectKey(subject.Kind, subject.Name))
		}
		return keys, nil
	}}
	clusterRoleIndexers = cache.Indexers{byNamed: func(obj any) ([]string, error) {
		return obj.(*rbacv1.ClusterRole).Rules[0].ResourceNames, nil
	}}
)

// boundRoles returns the namespaces in which a RoleBinding names user, each with the Roles that it gives there.
func (h hints) boundRoles(user *auth.User) map[string][]string {
	bound := map[string][]string{}
	add := func(kind, name string) {
		for _, binding := range listwatch.ByIndex[*rbacv1.RoleBinding](h.bindings, bySubject, subjectKey(kind, name)) {
			bound[binding.Namespace] = append(bound[binding.Namespace], binding.RoleRef.Name)
		}
	}
	add(rbacv1.UserKind, user.Username)
	for _, group := range user.Groups {
		add(rbacv1.GroupKind, group)
	}
	return bound
}

// namedBy returns the names of the Ray objects in these Roles.
func (h hints) namedBy(namespace string, roles []string) sets.Set[string] {
	named := sets.New[string]()
	for _, role := range roles {
		if item, found, _ := h.roles.GetByKey(namespace + "/" + role); found {
			named.Insert(item.(*rbacv1.Role).Rules[0].ResourceNames...)
		}
	}
	return named
}

func (h hints) isNamedByClusterRole(name string) bool {
	roles, _ := h.clusterRoles.IndexKeys(byNamed, name)
	return len(roles) > 0
}

func (h hints) areIncomplete(namespace string) bool {
	return h.bindings.LeavesOut(namespace) || h.roles.LeavesOut(namespace)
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
	named = slices.DeleteFunc(slices.Compact(named), func(name string) bool { return len(name) > validation.DNS1123LabelMaxLength })
	return []rbacv1.PolicyRule{{ResourceNames: slices.Clone(named[:min(len(named), limits.NamesPerRole)])}}
}

// trimBinding writes each ServiceAccount as the user that it is.
func trimBinding(full *rbacv1.RoleBinding) *rbacv1.RoleBinding {
	binding := &rbacv1.RoleBinding{ObjectMeta: charged.Version(full), RoleRef: rbacv1.RoleRef{Name: full.RoleRef.Name}}
	for _, subject := range full.Subjects {
		if subject.Kind == rbacv1.ServiceAccountKind {
			subject.Kind = rbacv1.UserKind
			subject.Name = accesskey.AccountPrefix + cmp.Or(subject.Namespace, full.Namespace) + ":" + subject.Name
		}
		binding.Subjects = append(binding.Subjects, rbacv1.Subject{Kind: subject.Kind, Name: subject.Name})
	}
	return binding
}

func watchHints(ctx context.Context, rbac rest.Interface, budget *limits.Budget) hints {
	bindings := listwatch.Source[*rbacv1.RoleBinding]{Client: rbac, Resource: "rolebindings", Empty: &rbacv1.RoleBinding{}, Trim: trimBinding}
	roles := listwatch.Source[*rbacv1.Role]{Client: rbac, Resource: "roles", Empty: &rbacv1.Role{}}
	roles.Trim = func(full *rbacv1.Role) *rbacv1.Role {
		return &rbacv1.Role{ObjectMeta: charged.Version(full), Rules: namesIn(full.Rules)}
	}
	clusterRoles := listwatch.Source[*rbacv1.ClusterRole]{Client: rbac, Resource: "clusterroles", Empty: &rbacv1.ClusterRole{}}
	clusterRoles.Trim = func(full *rbacv1.ClusterRole) *rbacv1.ClusterRole {
		return &rbacv1.ClusterRole{ObjectMeta: charged.Version(full), Rules: namesIn(full.Rules)}
	}
	return hints{
		bindings:     charged.Start(ctx, charged.Kind[*rbacv1.RoleBinding]{Source: bindings, Indexers: bindingIndexers}, budget),
		roles:        charged.Start(ctx, charged.Kind[*rbacv1.Role]{Source: roles}, budget),
		clusterRoles: charged.Start(ctx, charged.Kind[*rbacv1.ClusterRole]{Source: clusterRoles, Indexers: clusterRoleIndexers}, budget),
	}
}

func (h hints) wait(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, auth.ReviewTimeout)
	defer cancel()
	return errors.Join(h.bindings.Wait(ctx), h.roles.Wait(ctx), h.clusterRoles.Wait(ctx))
}
