package cache

import (
	"reflect"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/protect/grant"
	"github.com/rayguard/rayguard/internal/protect/jobrights"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// maxBoundAccounts bounds what one binding can make the cache hold.
const maxBoundAccounts = 64

// byAccounts indexes bindings by NamespacesWithRights.
const byAccounts = "accounts"

// Rights holds what others' bindings and roles give to ServiceAccounts, and so to jobs.
// A RoleBinding counts only in its own namespace, so that no tenant can add to another's report.
type Rights struct {
	bindings, globalBindings, roles, globalRoles toolscache.SharedIndexInformer
}

func (v *View) watchRights() {
	watch := func(kind client.Object) toolscache.SharedIndexInformer {
		source := v.sources[reflect.TypeOf(kind)]
		source.LabelSelector = names.LabelManagedBy + "!=" + names.ManagedBy
		source.FieldSelector = ""
		source.SmallObjects = false
		source.Trim = trimRights
		return source.Informer(toolscache.Indexers{byAccounts: func(item any) ([]string, error) {
			return NamespacesWithRights(item.(client.Object)), nil
		}})
	}
	v.Rights = Rights{
		bindings:       watch(&rbacv1.RoleBinding{}),
		globalBindings: watch(&rbacv1.ClusterRoleBinding{}),
		roles:          watch(&rbacv1.Role{}),
		globalRoles:    watch(&rbacv1.ClusterRole{}),
	}
}

// Informers returns all four.
func (r Rights) Informers() []toolscache.SharedIndexInformer {
	return []toolscache.SharedIndexInformer{r.bindings, r.globalBindings, r.roles, r.globalRoles}
}

// Local returns the two that hold RoleBindings and Roles, among which are the grants.
func (r Rights) Local() []toolscache.SharedIndexInformer {
	return []toolscache.SharedIndexInformer{r.bindings, r.roles}
}

func trimRights(obj client.Object) client.Object {
	meta := metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), ResourceVersion: obj.GetResourceVersion()}
	if expires, isGrant := grant.Expiry(obj); isGrant {
		meta.Annotations = grant.Annotations(expires)
	}
	switch obj := obj.(type) {
	case *rbacv1.RoleBinding:
		binding := jobrights.OfRoleBinding(obj)
		if binding.IsAutoscalers || len(obj.RoleRef.Name) > validation.DNS1123SubdomainMaxLength {
			return &rbacv1.RoleBinding{ObjectMeta: meta}
		}
		return &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: obj.RoleRef, Subjects: accountsAmong(binding.Subjects, maxBoundAccounts)}
	case *rbacv1.ClusterRoleBinding:
		return &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: obj.RoleRef, Subjects: accountsAmong(obj.Subjects, len(obj.Subjects))}
	case *rbacv1.Role:
		return &rbacv1.Role{ObjectMeta: meta, Rules: jobrights.GuardedPatches(obj.Rules)}
	case *rbacv1.ClusterRole:
		return &rbacv1.ClusterRole{ObjectMeta: meta, Rules: jobrights.GuardedPatches(obj.Rules)}
	default:
		return obj
	}
}

func accountsAmong(subjects []rbacv1.Subject, most int) (kept []rbacv1.Subject) {
	for _, subject := range subjects {
		account, found := jobrights.AccountOf(subject)
		if found && len(kept) < most && len(account.String()) <= 2*validation.DNS1123SubdomainMaxLength {
			kept = append(kept, subject)
		}
	}
	return kept
}

// NamespacesWithRights names those whose clusters a trimmed binding or role may bear on. The empty name stands for all.
func NamespacesWithRights(obj client.Object) (namespaces []string) {
	bearsOnItsOwn := false
	switch obj := obj.(type) {
	case *rbacv1.ClusterRoleBinding:
		for _, subject := range obj.Subjects {
			account, _ := jobrights.AccountOf(subject)
			namespaces = append(namespaces, account.Namespace)
		}
	case *rbacv1.RoleBinding:
		bearsOnItsOwn = len(obj.Subjects) > 0
	case *rbacv1.Role:
		bearsOnItsOwn = len(obj.Rules) > 0
	case *rbacv1.ClusterRole:
		bearsOnItsOwn = len(obj.Rules) > 0
	}
	if bearsOnItsOwn {
		return []string{obj.GetNamespace()}
	}
	return namespaces
}

// Bindings returns the namespace's own that name any ServiceAccount, and the global ones that name one of the namespace.
func (r Rights) Bindings(namespace string) (found []jobrights.Binding) {
	for _, local := range listwatch.ByIndex[*rbacv1.RoleBinding](r.bindings.GetIndexer(), byAccounts, namespace) {
		found = append(found, jobrights.OfRoleBinding(local))
	}
	for _, global := range listwatch.ByIndex[*rbacv1.ClusterRoleBinding](r.globalBindings.GetIndexer(), byAccounts, namespace) {
		found = append(found, jobrights.OfClusterRoleBinding(global))
	}
	return found
}

// GuardedPatches returns that part of a role.
func (r Rights) GuardedPatches(namespace string, role rbacv1.RoleRef) []rbacv1.PolicyRule {
	if role.Kind == "ClusterRole" {
		if item, found, _ := r.globalRoles.GetStore().GetByKey(role.Name); found {
			return item.(*rbacv1.ClusterRole).Rules
		}
	} else if item, found, _ := r.roles.GetStore().GetByKey(namespace + "/" + role.Name); found {
		return item.(*rbacv1.Role).Rules
	}
	return nil
}
