package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/protect/policy"
)

// rankedPolicy is a policy with the selector that is in force for it.
type rankedPolicy struct {
	*policy.Settings
	selector *metav1.LabelSelector
}

// ranking lets a guard tell which policy applies to a request's namespace, as policy.Select does.
type ranking []rankedPolicy

func rank(policies []*policy.Settings) ranking {
	var readable, unreadable ranking
	byRank := func(a, b *policy.Settings) int { return policy.ByRank(a.RayGuardPolicy, b.RayGuardPolicy) }
	for _, settings := range slices.SortedFunc(slices.Values(policies), byRank) {
		if len(settings.Faults.Selector) == 0 {
			readable = append(readable, rankedPolicy{Settings: settings, selector: &settings.Spec.NamespaceSelector})
		} else if last := settings.Status.LastValidSelector; last != nil {
			unreadable = append(unreadable, rankedPolicy{Settings: settings, selector: last})
		}
	}
	return append(readable, unreadable...)
}

// variables defines variables.policy, which is the index of the policy in force, or -1.
func (r ranking) variables() []admissionv1.Variable {
	var selects []string
	for _, ranked := range r {
		selects = append(selects, selectsLabels(ranked.selector))
	}
	selects = append(selects, "false") // An empty list would have no type.
	return []admissionv1.Variable{
		{Name: "labels", Expression: "namespaceObject.metadata.labels"},
		{Name: "policy", Expression: "[" + strings.Join(selects, ",\n") + "].indexOf(true)"},
	}
}

// inForce returns a CEL expression that is true if the policy in force is one for which holds is true.
func (r ranking) inForce(holds func(*policy.Settings) bool) string {
	var indexes []string
	for i, ranked := range r {
		if holds(ranked.Settings) {
			indexes = append(indexes, strconv.Itoa(i))
		}
	}
	if indexes == nil {
		return "false"
	}
	return "variables.policy in [" + strings.Join(indexes, ", ") + "]"
}

// selectsLabels turns a valid selector into a CEL expression about variables.labels.
func selectsLabels(selector *metav1.LabelSelector) string {
	var terms []string
	isOneOf := func(key string, values ...string) string {
		return fmt.Sprintf("variables.labels[?%q].orValue('?') in %s", key, celList(values...)) // No label's value is "?".
	}
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		terms = append(terms, isOneOf(key, selector.MatchLabels[key]))
	}
	for _, requirement := range selector.MatchExpressions {
		term := fmt.Sprintf("%q in variables.labels", requirement.Key)
		if len(requirement.Values) > 0 {
			term = isOneOf(requirement.Key, requirement.Values...)
		}
		if requirement.Operator == metav1.LabelSelectorOpNotIn || requirement.Operator == metav1.LabelSelectorOpDoesNotExist {
			term = "!(" + term + ")"
		}
		terms = append(terms, term)
	}
	return cmp.Or(strings.Join(terms, " && "), "true")
}

func celList(texts ...string) string {
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, strconv.Quote(text))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
