package plan_test

import (
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	given "github.com/rayguard/rayguard/tests/planfixture"
)

func TestEndedJobKeepsItsAddressForThirtyDays(t *testing.T) {
	cluster := given.Cluster(t, given.Policy(fixture.Shared))
	job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{rayspec.AnnotationPublish: "board, Not A Name, board"}}}
	job.Status = rayv1.RayJobStatus{JobDeploymentStatus: rayv1.JobDeploymentStatusFailed, EndTime: new(metav1.NewTime(cluster.Now))}
	in := plan.AddressInput{Operator: cluster.Operator, Settings: cluster.Settings, Now: cluster.Now, Object: job, Target: names.Target{Namespace: "team", Resource: names.RayJobs, Name: "job"}}
	stages, expiry := plan.Addresses(in)
	for _, stage := range stages {
		in.Stored = append(in.Stored, stage.Ensure...)
	}
	assert.Assert(t, is.Len(in.Stored, 4))
	site := in.Stored[2].(*v1alpha1.RayGuardSite).Spec
	assert.Equal(t, site.App+" "+site.Destination.Outcome, "board Failed")
	assert.Equal(t, expiry.Sub(in.Now), 30*24*time.Hour)

	in.Now = expiry
	stages, _ = plan.Addresses(in)
	assert.Assert(t, len(stages) == 1 && len(stages[0].Delete) == 4)
}
