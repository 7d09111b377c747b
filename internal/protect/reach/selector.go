package reach

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Matches reports whether a selector selects a set of labels. A nil one selects nothing.
// Kubernetes' own function would first validate the selector, which costs far more than the match.
func Matches(selector *metav1.LabelSelector, set labels.Set) bool {
	return selector != nil && mayMatch(selector, set, false)
}

// mayMatch reports whether selector can match set. If the set is partial, a label that it lacks could have any value.
func mayMatch(selector *metav1.LabelSelector, set labels.Set, partial bool) bool {
	for key, wanted := range selector.MatchLabels {
		value, has := set[key]
		if (has && value != wanted) || (!has && !partial) {
			return false
		}
	}
	for _, requirement := range selector.MatchExpressions {
		value, has := set[requirement.Key]
		if (has || !partial) && !meets(requirement, value, has) {
			return false
		}
	}
	return true
}

func meets(requirement metav1.LabelSelectorRequirement, value string, has bool) bool {
	switch requirement.Operator {
	case metav1.LabelSelectorOpIn:
		return has && slices.Contains(requirement.Values, value)
	case metav1.LabelSelectorOpNotIn:
		return !has || !slices.Contains(requirement.Values, value)
	case metav1.LabelSelectorOpExists:
		return has
	case metav1.LabelSelectorOpDoesNotExist:
		return !has
	default:
		return false
	}
}

// Pinned returns the one value under key that a selector can match, or is empty.
func Pinned(selector *metav1.LabelSelector, key string) string {
	if selector == nil {
		return ""
	}
	for _, requirement := range selector.MatchExpressions {
		if requirement.Key == key && requirement.Operator == metav1.LabelSelectorOpIn && len(requirement.Values) == 1 {
			return requirement.Values[0]
		}
	}
	return selector.MatchLabels[key]
}

func selectorSize(selector *metav1.LabelSelector) int {
	size := 1 + len(selector.MatchLabels)
	for _, requirement := range selector.MatchExpressions {
		size += 1 + len(requirement.Values)
	}
	return size
}
