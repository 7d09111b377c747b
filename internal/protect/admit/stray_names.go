package admit

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// strayNameRefusals finds the labels and annotations under rayguard.io that would be ignored where they stand.
// A pod that a RayJob submits from is an ordinary pod, which the guard for those checks.
func strayNameRefusals(o rayobject.Object) findings.Problems {
	at := field.NewPath("metadata")
	found := strayIn(at.Child("labels"), rayspec.StrayNames(o.Meta.Labels))
	if o.Kind == rayspec.KindRayCronJob { // Its jobs get only the metadata in its template.
		found = append(found, strayIn(at.Child("annotations"), rayspec.StrayNames(o.Meta.Annotations, names.AnnotationCreatedBy))...)
		at = field.NewPath("spec", "jobTemplate", "metadata")
		found = append(found, strayIn(at.Child("labels"), rayspec.StrayNames(o.JobMeta.Labels))...)
	}
	found = append(found, strayIn(at.Child("annotations"), rayspec.StrayAnnotations(o.Options.Annotations))...)
	if o.Spec == nil {
		return found
	}
	return append(found, findings.PerGroup(o, func(g rayobject.Group) findings.Problems {
		at := g.Path.Child("template", "metadata")
		var allowed []string
		if g.PodLabels()[names.LabelConnect] != "" { // Asking for the sidecar has a refusal of its own.
			allowed = []string{names.AnnotationTarget}
		}
		labels := strayIn(at.Child("labels"), rayspec.StrayNames(g.PodLabels(), names.LabelConnect))
		return append(labels, strayIn(at.Child("annotations"), rayspec.StrayNames(g.Meta.Annotations, allowed...))...)
	})...)
}

func strayIn(at *field.Path, keys []string) (found findings.Problems) {
	for _, key := range keys {
		found = append(found, findings.Invalid(at, key, rayspec.StrayNameRemedy(key)))
	}
	return found
}
