// Package audit finds the Ray clusters that are open. It judges by what is in
// force, NetworkPolicies, pods and routes, whoever made them.
package audit

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/plugin/survey"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Finding is one way in which a cluster is open.
type Finding struct {
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`
	Kind      string `json:"kind"`
	// Object is KIND/NAME of what must change, if that is not the cluster itself.
	Object string `json:"object,omitempty"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Report is the result of an audit.
type Report struct {
	Clusters int `json:"clusters"`
	// Pods counts those with one of Ray's labels that have not finished.
	Pods     int       `json:"pods"`
	Findings []Finding `json:"findings"`
	// Notes are what a policy leaves open on purpose, or blocks. They do not change the exit code.
	Notes []Finding `json:"notes"`
}

// Of audits all that a survey has found.
func Of(found *survey.Survey) Report {
	report := Report{Clusters: len(found.Subjects), Findings: []Finding{}, Notes: []Finding{}}
	existing := sets.New[names.Cluster]()
	withRay := sets.New[string]()
	for _, subject := range found.Subjects {
		existing.Insert(names.Of(&subject.Meta))
		withRay.Insert(subject.Meta.Namespace)
		newCluster(found, subject, &report).audit()
	}
	for _, name := range slices.Sorted(maps.Keys(found.Namespaces)) {
		rayPods := report.addPods(found, name, existing)
		if rayPods > 0 || withRay.Has(name) {
			report.addCoverage(found, name)
		}
	}
	report.addWeakerSettings(found)
	return report
}

// addWeakerSettings reads the policies, and the clusters' reports for a user who may not list those.
func (r *Report) addWeakerSettings(found *survey.Survey) {
	byPolicy := map[string][]v1alpha1.WeakerSetting{}
	for _, namespace := range found.Namespaces {
		for _, access := range namespace.Accesses {
			byPolicy[access.Policy] = access.WeakerSettings
		}
	}
	for i := range found.Policies {
		stored := &found.Policies[i]
		byPolicy[stored.Name] = policy.Resolve(stored, platform.Facts{}).Weaker()
	}
	for _, name := range slices.Sorted(maps.Keys(byPolicy)) {
		for _, setting := range byPolicy[name] {
			r.Notes = append(r.Notes, Finding{
				Kind:   WeakerSetting,
				Object: "RayGuardPolicy/" + name,
				Detail: setting.Field + ": " + setting.Message,
				Remedy: "remove that field from the policy to get the default",
			})
		}
	}
}
