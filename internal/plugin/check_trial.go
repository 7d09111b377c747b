package plugin

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/plugin/preview"
	"github.com/rayguard/rayguard/internal/plugin/survey"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// trial is a set of policies to preview.
type trial struct {
	policies []v1alpha1.RayGuardPolicy
	// isNew is set if namespaces may not have been labelled for them yet.
	isNew bool
}

func (t trial) run(found *survey.Survey, facts platform.Facts) ([]checkResult, error) {
	resolved, err := t.resolve(found.Policies, facts)
	if err != nil {
		return nil, err
	}
	selected := selectedClusters(found.Subjects)
	results := []checkResult{}
	tables := map[string][]preview.PortReach{}
	for i, subject := range found.Subjects {
		found.Subjects[i] = survey.Subject{} // A large file's specs and results need not be in memory at once.
		result := checkResult{Kind: subject.Kind, Namespace: subject.Meta.Namespace, Name: subject.Meta.Name}
		namespaceLabels, _ := found.LabelsOf(result.Namespace)
		result.Policy, result.Assumed = t.policyFor(result.Namespace, namespaceLabels)
		around := found.Around(subject)
		around.IsTried = t.isNew
		around.Selected = selected[types.NamespacedName{Namespace: result.Namespace, Name: subject.Selected}]
		_, around.IsSelected = selected[types.NamespacedName{Namespace: result.Namespace, Name: result.Name}]
		result.Result = preview.Of(subject.Object, resolved[result.Policy], around)
		result.Reach = internTable(tables, result.Reach)
		if subject.Holder != nil {
			result.moveInto(*subject.Holder)
		}
		results = append(results, result)
	}
	return results, nil
}

// resolve looks for the policy that proxyFrom names among those that are tried, and then among the stored ones.
func (t trial) resolve(stored []v1alpha1.RayGuardPolicy, facts platform.Facts) (map[string]*policy.Settings, error) {
	resolved := map[string]*policy.Settings{}
	for _, known := range slices.Concat(stored, t.policies) {
		resolved[known.Name] = policy.Resolve(&known, facts)
	}
	for _, tried := range t.policies {
		settings := resolved[tried.Name]
		if faults := settings.Faults.All(); len(faults) > 0 {
			return nil, fmt.Errorf("correct the RayGuardPolicy %s first: %w", settings.Name, faults.ToAggregate())
		}
		if name := settings.Spec.ProxyFrom; name != "" && resolved[name] == nil {
			return nil, fmt.Errorf("the RayGuardPolicy %s uses the proxy of %s, which was not found: add that policy to the file", settings.Name, name)
		} else if name != "" {
			settings.UseProxyOf(resolved[name])
		}
	}
	return resolved, nil
}

// selectedClusters finds the RayClusters that RayJobs select.
func selectedClusters(subjects []survey.Subject) map[types.NamespacedName]*rayobject.Object {
	selected := map[types.NamespacedName]*rayobject.Object{}
	for _, job := range subjects {
		if job.Selected != "" {
			selected[types.NamespacedName{Namespace: job.Meta.Namespace, Name: job.Selected}] = nil
		}
	}
	for _, cluster := range subjects {
		key := types.NamespacedName{Namespace: cluster.Meta.Namespace, Name: cluster.Meta.Name}
		if _, isSelected := selected[key]; isSelected && cluster.Kind == rayspec.KindRayCluster && cluster.Spec != nil {
			selected[key] = &cluster.Object
		}
	}
	return selected
}

// internTable returns an earlier table that is equal. That saves memory, since most clusters have the same one.
func internTable(tables map[string][]preview.PortReach, table []preview.PortReach) []preview.PortReach {
	key := fmt.Sprintf("%#v", table)
	if tables[key] == nil {
		tables[key] = table
	}
	return tables[key]
}

// policyFor returns the policy that selects a namespace, or else one that would if the namespace had more labels.
// known is nil if the namespace's labels are not known.
func (t trial) policyFor(namespace string, known labels.Set) (name string, assumed bool) {
	present := labels.Merge(known, labels.Set{corev1.LabelMetadataName: namespace})
	if winner, _ := policy.Select(t.policies, present); winner != nil {
		return winner.Name, false
	}
	if known != nil && !t.isNew {
		return "", false
	}
	// Reporting that no policy applies would hide what breaks once the namespace is labelled.
	var best *v1alpha1.RayGuardPolicy
	for i, candidate := range t.policies {
		selector := &candidate.Spec.NamespaceSelector
		couldSelect := reach.Matches(selector, labels.Merge(labelsFor(selector), present))
		if couldSelect && (best == nil || candidate.Spec.Priority > best.Spec.Priority) {
			best = &t.policies[i]
		}
	}
	if best == nil {
		return "", false
	}
	return best.Name, true
}

// labelsFor returns labels that a selector asks for.
func labelsFor(selector *metav1.LabelSelector) labels.Set {
	wanted := labels.Merge(selector.MatchLabels, nil)
	for _, requirement := range selector.MatchExpressions {
		switch {
		case requirement.Operator == metav1.LabelSelectorOpExists:
			wanted[requirement.Key] = ""
		case requirement.Operator == metav1.LabelSelectorOpIn && len(requirement.Values) > 0:
			wanted[requirement.Key] = requirement.Values[0]
		}
	}
	return wanted
}

// moveInto names the object that holds the spec, and the places in it.
func (c *checkResult) moveInto(holder survey.Holder) {
	c.Kind = holder.Kind
	c.Name = holder.Name
	// The holder chooses the name.
	c.Findings = slices.DeleteFunc(c.Findings, func(f preview.Finding) bool { return f.Field == "metadata.name" })
	for i, finding := range c.Findings {
		if below, inSpec := strings.CutPrefix(finding.Field, "spec"); inSpec {
			c.Findings[i].Field = holder.Path + below
		}
	}
}
