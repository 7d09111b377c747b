package findings

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/protect/raytoken"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// mayDoWithout is the admin's way round a refusal under Auto.
const mayDoWithout = "or ask an admin to set the policy's admission.noRayToken to Warn"

// tokenAction resolves Auto.
func tokenAction(s Subject) v1alpha1.AdmissionAction {
	action := s.Settings.Admission.NoRayToken
	isOnlyBarrier := raytoken.WhyOnlyBarrier(s.Object.Kind, s.Cluster, s.Settings) != ""
	switch {
	case action != v1alpha1.AdmissionAuto:
		return action
	case isOnlyBarrier && !s.IsStoredCluster:
		return v1alpha1.AdmissionRefuse
	case isOnlyBarrier || (s.Settings.AddsRayToken() && !rayspec.ManagedElsewhere(s.Object.Spec)):
		return v1alpha1.AdmissionWarn
	default:
		return v1alpha1.AdmissionAllow
	}
}

func lacksRayToken(s Subject) Problems {
	why := raytoken.WhyAbsent(s.Cluster, s.Settings)
	if why == "" {
		return nil
	}
	detail := "Ray itself checks no token: " + why
	if s.Settings.Admission.NoRayToken == v1alpha1.AdmissionAuto && tokenAction(s) == v1alpha1.AdmissionRefuse {
		detail = fmt.Sprintf("the cluster needs Ray's token, because %s, but %s; %s",
			raytoken.WhyOnlyBarrier(s.Object.Kind, s.Cluster, s.Settings), why, mayDoWithout)
	}
	// One ID for all causes, so that an object which has no token yet can be changed.
	return Problems{{Err: field.Forbidden(s.Object.Path.Child("authOptions"), detail), ID: v1alpha1.FindingNoRayToken, IsNote: true}}
}

// SelectionRefusals is for a RayJob that selects this cluster.
func SelectionRefusals(selected rayspec.Cluster, settings *policy.Settings) (found Problems) {
	why := raytoken.WhyAbsent(selected, settings)
	found.AddIf(why != "" && settings.KubeRayNeedsToken(), field.NewPath("spec", "clusterSelector"), fmt.Sprintf(
		"KubeRay, which another tenant can misdirect, may not call the cluster %s, because its head checks no token: %s; %s",
		selected.Ray.Name, why, mayDoWithout))
	return found.WithReason(v1alpha1.FindingNoRayToken)
}
