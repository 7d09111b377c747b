package reach

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Covers reports whether wide admits all that narrow does. Both are peers of policies in namespace. Where that is not certain, it is false.
func Covers(wide, narrow networkingv1.NetworkPolicyPeer, namespace string) bool {
	if wide.IPBlock != nil || narrow.IPBlock != nil {
		return equality.Semantic.DeepEqual(wide.IPBlock, narrow.IPBlock)
	}
	own := &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}}
	narrowNamespaces := cmp.Or(narrow.NamespaceSelector, own)
	wideNamespaces := cmp.Or(wide.NamespaceSelector, own)
	return implies(narrowNamespaces, wideNamespaces) && implies(narrow.PodSelector, wide.PodSelector)
}

func implies(narrow, wide *metav1.LabelSelector) bool {
	given := requirements(narrow)
	for _, wanted := range requirements(wide) {
		if !slices.ContainsFunc(given, func(has metav1.LabelSelectorRequirement) bool { return guarantees(has, wanted) }) {
			return false
		}
	}
	return true
}

func guarantees(given, wanted metav1.LabelSelectorRequirement) bool {
	if given.Key != wanted.Key || given.Operator != metav1.LabelSelectorOpIn {
		return equality.Semantic.DeepEqual(given, wanted)
	}
	return !slices.ContainsFunc(given.Values, func(value string) bool { return !meets(wanted, value, true) })
}

func requirements(selector *metav1.LabelSelector) []metav1.LabelSelectorRequirement {
	if selector == nil {
		return nil
	}
	all := slices.Clone(selector.MatchExpressions)
	for key, value := range selector.MatchLabels {
		all = append(all, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	return all
}
