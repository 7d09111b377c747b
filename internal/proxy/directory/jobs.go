package directory

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// Jobs finds out how a RayJob has ended that no longer has a route.
type Jobs struct{ api rest.Interface }

// jobOutline leaves out the parts of a RayJob that a tenant can make large.
type jobOutline struct {
	Spec struct {
		SubmissionMode rayv1.JobSubmissionMode `json:"submissionMode"`
	} `json:"spec"`
	Status struct {
		JobStatus           rayv1.JobStatus           `json:"jobStatus"`
		JobDeploymentStatus rayv1.JobDeploymentStatus `json:"jobDeploymentStatus"`
	} `json:"status"`
}

// EndOf returns nil for anything but a RayJob that exists and has ended.
func (j Jobs) EndOf(ctx context.Context, target names.Target) (*JobEnd, error) {
	if target.Resource != names.RayJobs {
		return nil, nil
	}
	raw, err := j.api.Get().AbsPath("/apis", rayv1.GroupVersion.String()).Namespace(target.Namespace).Resource(target.Resource).Name(target.Name).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	var outline jobOutline
	if err := cmp.Or(err, json.Unmarshal(raw, &outline)); err != nil {
		return nil, fmt.Errorf("reading the RayJob: %w", err)
	}
	job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Name: target.Name}}
	job.Spec.SubmissionMode = outline.Spec.SubmissionMode
	job.Status.JobStatus = outline.Status.JobStatus
	job.Status.JobDeploymentStatus = outline.Status.JobDeploymentStatus
	if rayspec.JobOutcome(job) == "" {
		return nil, nil
	}
	return &JobEnd{Outcome: rayspec.JobOutcome(job), HasSubmitter: rayspec.HasSubmitter(job)}, nil
}

// NewJobs returns a reader that asks the API server at config.
func NewJobs(config *rest.Config) (Jobs, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config) // For its plain REST client.
	if err != nil {
		return Jobs{}, err
	}
	return Jobs{api: client.RESTClient()}, nil
}
