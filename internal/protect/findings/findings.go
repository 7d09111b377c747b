// Package findings says what a policy blocks or objects to in one Ray object, and how to mend that. It does no I/O.
// Admission, status.findings and kubectl rayguard check all show its results, so they cannot disagree.
// It reads only what rayspec.TrimCluster keeps.
package findings

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/jobrights"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// These keep a RayAccess small whatever its cluster holds.
const (
	maxInStatus = 16
	maxMessage  = 700
)

// Subject is a Ray object under a policy.
type Subject struct {
	// Object has a Spec.
	Object   rayobject.Object
	Cluster  rayspec.Cluster
	Settings *policy.Settings
	// Namespace has its labels and annotations, where those are known.
	Namespace metav1.ObjectMeta
	// Network is who reaches the cluster under the policy.
	Network isolation.Model
	// Monitored is set where something is known to read metrics.
	Monitored bool
	// IsStoredCluster is set for a RayCluster that exists, and so keeps running.
	IsStoredCluster bool
	// Bindings are those that may name its pods' ServiceAccounts, where they are known.
	Bindings []jobrights.Binding
}

// Predict returns the subject for an object whose NetworkPolicies are yet to be written.
func Predict(object rayobject.Object, in isolation.Input, namespace metav1.ObjectMeta) Subject {
	network := isolation.Predict(in, isolation.RulesFor(in))
	return Subject{Object: object, Cluster: in.Cluster, Settings: in.Settings, Namespace: namespace, Network: network}
}

// Warnings returns what the policy admits, but blocks or advises against.
func Warnings(s Subject) Problems {
	return slices.Concat(
		breaches(s, v1alpha1.AdmissionWarn),
		accessWarnings(s),
		portWarnings(s),
		publishWarnings(s),
		tlsWarnings(s),
		meshWarnings(s),
		egressWarnings(s),
	)
}

// Refusals returns what the policy forbids.
func Refusals(s Subject) Problems {
	found := breaches(s, v1alpha1.AdmissionRefuse)
	for _, mistake := range s.Cluster.OwnerOptions.Mistakes {
		problem := Invalid(s.Object.AnnotationPath(mistake.Annotation), mistake.Entry, mistake.Remedy)
		problem.Reason = v1alpha1.FindingInvalidAnnotation
		found = append(found, problem)
	}
	return found
}

// ForStatus returns the findings about a stored cluster. They have no field, since a trimmed cluster's groups are not the stored ones.
func ForStatus(s Subject) []v1alpha1.Finding {
	s.IsStoredCluster = true
	found := inheritedRights(s)
	for _, key := range s.Cluster.OwnerOptions.StrayAnnotations {
		found = append(found, v1alpha1.Finding{Reason: v1alpha1.FindingInvalidAnnotation, Message: key + ": " + rayspec.StrayNameRemedy(key)})
	}
	for _, problem := range append(Refusals(s), Warnings(s)...) {
		message := problem.Err.Detail
		if problem.Reason == v1alpha1.FindingInvalidAnnotation {
			message = fmt.Sprintf("%s: %.80q is ignored: %s", problem.Err.Field, problem.Err.BadValue, message)
		}
		entry := v1alpha1.Finding{Reason: problem.Reason, Message: fmt.Sprintf("%.*s", maxMessage, message)}
		if len(found) < maxInStatus && !slices.Contains(found, entry) {
			found = append(found, entry)
		}
	}
	return found
}
