// Package findings says what a policy refuses, blocks or leaves open of a Ray cluster, and how to mend that. It does no
// I/O. Admission, status.findings, kubectl rayguard check and audit all show its results, so they cannot disagree.
package findings

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/policy"
)

// The API server cuts warnings off at 4096 characters in all.
const maxWarnings = 12

// maxInStatus and maxMessage keep a RayAccess small whatever its cluster holds.
const maxInStatus, maxMessage = 16, 700

// Finding is one thing that the cluster's owner or an admin should know.
type Finding struct {
	Reason string `json:"reason"`
	// Field is empty for a finding about other objects.
	Field string `json:"field,omitempty"`
	// Message ends with the remedy.
	Message string `json:"message"`
}

// finding is a reason to refuse or to warn.
type finding struct {
	err *field.Error
	// id stays the same when groups are reordered, so that an update is not blamed for an old problem.
	id     string
	reason string
}

func forbidden(path *field.Path, detail string) finding {
	return finding{err: field.Forbidden(path, detail), id: detail}
}

func invalid[T string | int32](path *field.Path, value T, detail string) finding {
	return finding{err: field.Invalid(path, value, detail), id: fmt.Sprint(value, detail)}
}

// because gives a reason to the findings that have none.
func because(reason string, findings ...finding) []finding {
	for i := range findings {
		findings[i].reason = cmp.Or(findings[i].reason, reason)
	}
	return findings
}

// collector gathers findings. Each message should be short enough for kubectl to show whole.
type collector []finding

func (c *collector) when(holds bool, at *field.Path, detail string) {
	if holds {
		*c = append(*c, forbidden(at, detail))
	}
}

// Review returns all that is wrong with subject and was not wrong with old.
// old is nil on create, and settings where no policy applies.
func Review(subject Subject, old *Subject, settings *policy.Settings) (refusals field.ErrorList, warnings []string) {
	if subject.Meta.DeletionTimestamp != nil {
		return nil, nil
	}
	for _, f := range introduced(subject, old, settings, Subject.refusals) {
		refusals = append(refusals, f.err)
	}
	for _, f := range introduced(subject, old, settings, Subject.warnings) {
		warnings = append(warnings, f.err.Field+": "+f.err.Detail)
	}
	if more := len(warnings) - maxWarnings; more > 0 {
		warnings = append(warnings[:maxWarnings], fmt.Sprintf("and %d more warnings", more))
	}
	return refusals, warnings
}

func introduced(subject Subject, old *Subject, settings *policy.Settings, check func(Subject, *policy.Settings) []finding) []finding {
	findings := check(subject, settings)
	if old == nil {
		return findings
	}
	known := map[string]int{}
	for _, f := range check(*old, settings) {
		known[f.id]++
	}
	return slices.DeleteFunc(findings, func(f finding) bool {
		known[f.id]--
		return known[f.id] >= 0
	})
}

func (s Subject) warnings(settings *policy.Settings) []finding {
	if s.Spec == nil {
		return nil
	}
	return append(s.policyWarnings(settings), because(v1alpha1.FindingKubeRayMayReject, s.advice()...)...)
}

// policyWarnings reads only what rayspec.TrimCluster keeps.
func (s Subject) policyWarnings(settings *policy.Settings) []finding {
	if settings == nil {
		return nil
	}
	return slices.Concat(s.breaches(settings, v1alpha1.AdmissionWarn), s.accessWarnings(settings), s.portWarnings(settings),
		s.publishWarnings(settings), s.tlsWarnings(settings), s.meshWarnings(settings))
}

// policyRefusals reads only what rayspec.TrimCluster keeps.
func (s Subject) policyRefusals(settings *policy.Settings) []finding {
	if settings == nil {
		return nil
	}
	found := s.breaches(settings, v1alpha1.AdmissionRefuse)
	for _, mistake := range s.Extras.Mistakes {
		f := invalid(s.annotationPath(mistake.Annotation), mistake.Entry, mistake.Remedy)
		f.reason = v1alpha1.FindingInvalidAnnotation
		found = append(found, f)
	}
	return found
}

// ForStatus returns the findings about a stored cluster. They have no field, since a trimmed cluster's groups are not the stored ones.
func (s Subject) ForStatus(settings *policy.Settings) []v1alpha1.Finding {
	var found []v1alpha1.Finding
	for _, f := range append(s.policyRefusals(settings), s.policyWarnings(settings)...) {
		entry := v1alpha1.Finding{Reason: f.reason, Message: f.err.Detail}
		if f.reason == v1alpha1.FindingInvalidAnnotation {
			entry.Message = fmt.Sprintf("%s: %.80q is ignored: %s", f.err.Field, f.err.BadValue, f.err.Detail)
		}
		if entry.Message = fmt.Sprintf("%.*s", maxMessage, entry.Message); !slices.Contains(found, entry) && len(found) < maxInStatus {
			found = append(found, entry)
		}
	}
	return found
}

// Preview returns all that settings would mean for the subject.
func (s Subject) Preview(settings *policy.Settings, around Surroundings) []Finding {
	var found []Finding
	for _, f := range s.refusals(settings) {
		found = append(found, Finding{v1alpha1.FindingRefused, f.err.Field, f.err.ErrorBody()})
	}
	if s.Spec == nil {
		return found
	}
	s.monitored = len(around.scrapers()) > 0
	for _, f := range s.warnings(settings) {
		found = append(found, Finding{f.reason, f.err.Field, f.err.Detail})
	}
	return append(found, s.surroundingFindings(settings, around)...)
}
