package audit

import (
	"maps"
	"slices"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/plugin/survey"
	"github.com/rayguard/rayguard/internal/protect/policy"
)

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
