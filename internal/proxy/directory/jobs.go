package directory

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// jobOutline leaves out the parts of a RayJob that cost much to decode.
type jobOutline struct {
	Metadata struct {
		Created     metav1.Time       `json:"creationTimestamp"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		SubmissionMode rayv1.JobSubmissionMode `json:"submissionMode"`
		RuntimeEnvYAML string                  `json:"runtimeEnvYAML"`
	} `json:"spec"`
	Status rayv1.RayJobStatus `json:"status"`
}

// ReadJob asks the API server about a target that has no site. found is false for anything but a RayJob that exists.
func (d Shared) ReadJob(ctx context.Context, backend Backend) (_ Backend, found bool, err error) {
	target := backend.Target
	if target.Resource != names.RayJobs {
		return backend, false, nil
	}
	raw, err := d.api.Get().
		AbsPath("/apis", rayv1.GroupVersion.String()).
		Namespace(target.Namespace).
		Resource(target.Resource).
		Name(target.Name).
		DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return backend, false, nil
	}
	var outline jobOutline
	if err := cmp.Or(err, json.Unmarshal(raw, &outline)); err != nil {
		return backend, false, fmt.Errorf("reading the RayJob: %w", err)
	}
	job := &rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{Name: target.Name, Annotations: rayspec.Pick(outline.Metadata.Annotations, names.AnnotationCreatedBy)},
		Spec:       rayv1.RayJobSpec{SubmissionMode: outline.Spec.SubmissionMode, RuntimeEnvYAML: outline.Spec.RuntimeEnvYAML},
		Status:     outline.Status,
	}
	const timeToGetASite = 10 * time.Second
	backend.IsUncovered = time.Since(outline.Metadata.Created.Time) > timeToGetASite && len(d.List(target.Namespace)) == 0
	state := proxyconfig.StateOf(history.WithValuesHidden(job))
	state.LogsURL = d.logsURL
	return d.withState(backend, state, nil), true, nil
}
