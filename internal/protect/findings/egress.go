package findings

import "github.com/rayguard/rayguard/api/v1alpha1"

// egressWarnings finds a team's own NetworkPolicy under which Ray cannot start. rayguard opens nothing that this closes.
func egressWarnings(s Subject) (found Problems) {
	if s.Settings.LimitsEgress() {
		return nil
	}
	for _, cutOff := range s.Network.CutOff() {
		found.Add(s.Object.Path, cutOff.String())
	}
	return found.WithReason(v1alpha1.FindingEgressBlocked)
}
