// Package admit decides whether a Ray object or a Ray pod is admitted. It refuses what KubeRay could not run
// and what would get at a CA's key, and adds the policy's findings. It does no I/O.
package admit

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
)

// The API server cuts warnings off at 4096 characters in all.
const maxWarnings = 12

// Request is an object with all that its admission depends on.
type Request struct {
	Object rayobject.Object
	// Subject is nil where no policy applies, and for an object without a cluster's spec.
	Subject *findings.Subject
	// Selection holds the refusals of a RayJob's clusterSelector.
	Selection findings.Problems
	// IsCA is nil where Secrets are not known.
	IsCA IsCA
}

// Decide returns all that is wrong with request and was not wrong with old, which is nil on create.
func Decide(request Request, old *Request) (refusals field.ErrorList, warnings []string) {
	if request.Object.Meta.DeletionTimestamp != nil {
		return nil, nil
	}
	problems := introduced(request, old, limitRefusals)
	if len(problems) == 0 {
		problems = introduced(request, old, Refusals)
	}
	for _, problem := range problems {
		refusals = append(refusals, problem.Err)
	}
	for _, problem := range introduced(request, old, Warnings) {
		warnings = append(warnings, problem.Err.Field+": "+problem.Err.Detail)
	}
	if more := len(warnings) - maxWarnings; more > 0 {
		warnings = append(warnings[:maxWarnings], fmt.Sprintf("and %d more warnings", more))
	}
	return refusals, warnings
}

// introduced returns the problems that check finds in request, less as many of each as old had already.
func introduced(request Request, old *Request, check func(Request) findings.Problems) findings.Problems {
	problems := check(request)
	if old == nil || len(problems) == 0 {
		return problems
	}
	known := map[string]int{}
	for _, problem := range check(*old) {
		known[problem.ID]++
	}
	return slices.DeleteFunc(problems, func(problem findings.Problem) bool {
		known[problem.ID]--
		return known[problem.ID] >= 0
	})
}

// Warnings returns every warning about request, whether or not an update introduced it.
func Warnings(request Request) (found findings.Problems) {
	if len(request.Object.Excesses) > 0 {
		return nil
	}
	if request.Subject != nil {
		found = findings.Warnings(*request.Subject)
	}
	if request.Object.Spec != nil {
		found = append(found, advice(request.Object).WithReason(v1alpha1.FindingKubeRayMayReject).AsNotes()...)
	}
	return found
}

// Refusals returns every reason to refuse request, whether or not an update introduced it.
func Refusals(request Request) findings.Problems {
	found := limitRefusals(request)
	if request.Object.UnreadSpec != "" {
		return found
	}
	found = slices.Concat(found, specRefusals(request.Object), request.Selection)
	if request.Subject != nil {
		found = slices.Concat(found, injectionRefusals(request), findings.Refusals(*request.Subject))
	}
	return found
}
