package admission

import (
	"context"
	"fmt"
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/internal/lenient"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// The API server cuts warnings off at 4096 characters in all.
const maxWarnings = 12

// maxRefusals keeps an answer short whatever the request holds.
const maxRefusals = 50

// Subject is a RayCluster, RayJob or RayService.
type Subject struct {
	Kind string
	Meta metav1.ObjectMeta
	// Spec is nil for a RayJob that only selects a cluster.
	Spec *rayv1.RayClusterSpec
	Path *field.Path
	// IsCA is nil where Secrets are not known.
	IsCA IsCA

	unreadable field.ErrorList
}

// finding is a reason to refuse or to warn.
type finding struct {
	err *field.Error
	// id stays the same when groups are reordered, so that an update is not blamed for an old problem.
	id string
}

// Decode reads an object of kind. Fields that our types lack are passed over.
func Decode(kind string, raw []byte) (Subject, error) {
	spec := field.NewPath("spec")
	switch kind {
	case rayspec.KindRayJob:
		var job rayv1.RayJob
		unreadable, err := lenient.Unmarshal(raw, &job)
		return Subject{Kind: kind, Meta: job.ObjectMeta, Spec: job.Spec.RayClusterSpec, Path: spec.Child("rayClusterSpec"), unreadable: unreadable}, err
	case rayspec.KindRayService:
		var service rayv1.RayService
		unreadable, err := lenient.Unmarshal(raw, &service)
		return Subject{Kind: kind, Meta: service.ObjectMeta, Spec: &service.Spec.RayClusterSpec, Path: spec.Child("rayClusterConfig"), unreadable: unreadable}, err
	default:
		var cluster rayv1.RayCluster
		unreadable, err := lenient.Unmarshal(raw, &cluster)
		return Subject{Kind: kind, Meta: cluster.ObjectMeta, Spec: &cluster.Spec, Path: spec, unreadable: unreadable}, err
	}
}

func (w *Webhooks) validate(ctx context.Context, v *cache.View, request admission.Request) (admission.Response, error) {
	subject, err := Decode(request.Kind.Kind, request.Object.Raw)
	var old *Subject
	if err == nil && len(request.OldObject.Raw) > 0 {
		old = &Subject{}
		*old, err = Decode(request.Kind.Kind, request.OldObject.Raw)
	}
	if err != nil {
		return admission.Response{}, fmt.Errorf("reading the %s: %w", request.Kind.Kind, err)
	}
	coverage, err := v.PolicyFor(ctx, request.Namespace)
	if err != nil {
		return admission.Response{}, err
	}
	subject.IsCA = func(secret string) bool {
		return v.IsCASecret(ctx, client.ObjectKey{Namespace: request.Namespace, Name: secret})
	}
	if old != nil {
		old.IsCA = subject.IsCA
	}
	refusals, warnings := Review(subject, old, coverage.Settings)
	return validationResponse(request, refusals).WithWarnings(warnings...), nil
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

// group is a head or worker group with its place in the subject.
type group struct {
	rayspec.Group
	path *field.Path
	// worker is nil for the head.
	worker *rayv1.WorkerGroupSpec
}

func (g group) podPath() *field.Path { return g.path.Child("template", "spec") }

// perGroup runs check on each group, and ties its findings to the group's name.
func (s Subject) perGroup(check func(group) []finding) []finding {
	var findings []finding
	for i, member := range rayspec.Groups(s.Spec) {
		g, name := group{Group: member, path: s.Path.Child("headGroupSpec")}, "head"
		if i > 0 {
			g.worker, g.path = &s.Spec.WorkerGroupSpecs[i-1], s.Path.Child("workerGroupSpecs").Index(i-1)
			name = "worker " + g.worker.GroupName
		}
		for _, f := range check(g) {
			findings = append(findings, finding{f.err, name + ": " + f.id})
		}
	}
	return findings
}

func forbidden(path *field.Path, detail string) finding {
	return finding{field.Forbidden(path, detail), detail}
}

func invalid[T string | int32](path *field.Path, value T, detail string) finding {
	return finding{field.Invalid(path, value, detail), fmt.Sprint(value, detail)}
}
