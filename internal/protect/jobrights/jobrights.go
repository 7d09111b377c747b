// Package jobrights says which Kubernetes rights a job inherits from the ServiceAccounts of its cluster's pods. It does no I/O.
package jobrights

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Binding is a RoleBinding or a ClusterRoleBinding.
type Binding struct {
	// Name starts with the kind and a slash.
	Name     string
	Role     rbacv1.RoleRef
	Subjects []rbacv1.Subject
	// IsAutoscalers is set for one that KubeRay or rayguard made for an autoscaler's account.
	IsAutoscalers bool
}

// OfRoleBinding fills in the namespace of each ServiceAccount.
func OfRoleBinding(stored *rbacv1.RoleBinding) Binding {
	b := Binding{Name: "RoleBinding/" + stored.Name, Role: stored.RoleRef, Subjects: slices.Clone(stored.Subjects)}
	for i := range b.Subjects {
		if b.Subjects[i].Kind == rbacv1.ServiceAccountKind {
			b.Subjects[i].Namespace = cmp.Or(b.Subjects[i].Namespace, stored.Namespace)
		}
	}
	cluster, isOurs := names.FromLabels(stored)
	isKubeRays := stored.Labels[names.LabelRayCluster] != "" && stored.Labels[names.LabelCreatedBy] == names.KubeRayOperator
	b.IsAutoscalers = isKubeRays || (isOurs && stored.Name == cluster.OwnRights())
	return b
}

// OfClusterRoleBinding returns one that holds in every namespace.
func OfClusterRoleBinding(stored *rbacv1.ClusterRoleBinding) Binding {
	return Binding{Name: "ClusterRoleBinding/" + stored.Name, Role: stored.RoleRef, Subjects: stored.Subjects}
}

const (
	accountPrefix = "system:serviceaccount:"
	groupPrefix   = "system:serviceaccounts:"
	// AnyAccount stands for all of a namespace.
	AnyAccount = "*"
)

// AccountOf returns the ServiceAccount that a subject stands for. It is false for others, and for the groups that hold every account.
func AccountOf(subject rbacv1.Subject) (account types.NamespacedName, found bool) {
	switch subject.Kind {
	case rbacv1.ServiceAccountKind:
		return types.NamespacedName{Namespace: subject.Namespace, Name: subject.Name}, true
	case rbacv1.GroupKind:
		account.Name = AnyAccount
		account.Namespace, found = strings.CutPrefix(subject.Name, groupPrefix)
	default:
		var rest string
		rest, found = strings.CutPrefix(subject.Name, accountPrefix)
		account.Namespace, account.Name, _ = strings.Cut(rest, ":")
	}
	return account, found
}

// Grants reports whether the binding gives its role to an account, beyond what KubeRay and the platform give.
func (b Binding) Grants(account types.NamespacedName) bool {
	if b.IsAutoscalers || b.Role.Name == "system:image-puller" { // OpenShift binds that in every namespace.
		return false
	}
	return slices.ContainsFunc(b.Subjects, func(subject rbacv1.Subject) bool {
		bound, found := AccountOf(subject)
		return found && bound.Namespace == account.Namespace && (bound.Name == account.Name || bound.Name == AnyAccount)
	})
}

// Inherited is a role that every job on a cluster has.
type Inherited struct {
	Account string
	Binding
}

// Find returns what the bindings give to the cluster's jobs, sorted.
func Find(cluster rayspec.Cluster, bindings []Binding) (found []Inherited) {
	for _, account := range Accounts(cluster) {
		for _, b := range bindings {
			if b.Grants(types.NamespacedName{Namespace: cluster.Ray.Namespace, Name: account}) {
				found = append(found, Inherited{Account: account, Binding: b})
			}
		}
	}
	slices.SortFunc(found, func(a, b Inherited) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Name, b.Name))
	})
	return found
}

// Accounts names, sorted, the ServiceAccounts whose tokens job code can read now, or on a pod that may start.
func Accounts(cluster rayspec.Cluster) []string {
	accounts := sets.New[string]()
	add := func(pod *corev1.PodSpec) {
		if ptr.Deref(pod.AutomountServiceAccountToken, true) {
			accounts.Insert(cmp.Or(pod.ServiceAccountName, "default"))
		}
	}
	for i, group := range rayspec.Groups(&cluster.Ray.Spec) {
		usesKubeRaysAccount := i == 0 && rayspec.Autoscales(&cluster.Ray.Spec) && group.Pod.ServiceAccountName == ""
		if !usesKubeRaysAccount { // The pod webhook gives that account's token only to the autoscaler.
			add(group.Pod)
		}
	}
	for _, pod := range cluster.AllPods() {
		add(&pod.Spec)
	}
	return sets.List(accounts)
}

// HasAutoscalersAccount reports whether job code can read the token of the account to which KubeRay binds its Role.
func HasAutoscalersAccount(cluster rayspec.Cluster) bool {
	return cluster.Autoscales() && slices.Contains(Accounts(cluster), rayspec.HeadAccount(cluster.Ray))
}
