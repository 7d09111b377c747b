// Package policy decides which RayGuardPolicy applies, and what it means on this cluster.
package policy

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// Select returns the policy in force for a namespace with these labels, or nil.
// It also returns the policies whose selector cannot be read: see StillInForce.
func Select(
	policies []v1alpha1.RayGuardPolicy, namespaceLabels map[string]string,
) (winner *v1alpha1.RayGuardPolicy, unreadable []*v1alpha1.RayGuardPolicy) {
	for i := range policies {
		candidate := &policies[i]
		if candidate.DeletionTimestamp != nil {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(&candidate.Spec.NamespaceSelector)
		switch {
		case err != nil:
			unreadable = append(unreadable, candidate)
		case selector.Matches(labels.Set(namespaceLabels)) && outranks(candidate, winner):
			winner = candidate
		}
	}
	return winner, unreadable
}

// StillInForce returns the one of unreadable that selected a namespace before its typo, or nil. A typo
// must not strip protection, so such a policy keeps those namespaces unless another selects them.
// Release 0.1 did not record the selector, so the namespace's RayAccess objects count too.
func StillInForce(
	unreadable []*v1alpha1.RayGuardPolicy, namespaceLabels labels.Set, accesses []v1alpha1.RayAccess,
) (winner *v1alpha1.RayGuardPolicy) {
	for _, candidate := range unreadable {
		last, err := metav1.LabelSelectorAsSelector(candidate.Status.LastValidSelector)
		reported := slices.ContainsFunc(accesses, func(access v1alpha1.RayAccess) bool { return access.Status.Policy == candidate.Name })
		selectedBefore := reported || (err == nil && last.Matches(namespaceLabels))
		if selectedBefore && outranks(candidate, winner) {
			winner = candidate
		}
	}
	return winner
}

func outranks(a, b *v1alpha1.RayGuardPolicy) bool { return b == nil || ByRank(a, b) < 0 }

// ByRank sorts first the policy that wins where both select a namespace.
func ByRank(a, b *v1alpha1.RayGuardPolicy) int {
	return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Name, b.Name))
}
