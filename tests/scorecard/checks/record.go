package checks

import (
	"context"
	"fmt"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// recordIsKept makes a RayJob that starts nothing. Its record must name the creator and the command.
func recordIsKept(ctx context.Context, c client.Client, namespace string) error {
	job := &rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "scorecard-"},
		Spec:       rayv1.RayJobSpec{Entrypoint: "true", ClusterSelector: map[string]string{names.LabelRayCluster: "scorecard-none"}},
	}
	if err := c.Create(ctx, job); err != nil {
		return err
	}
	defer func() { _ = c.Delete(ctx, job) }()
	var run v1alpha1.RayRun
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: history.NameFor(job)}, &run)
		return err == nil, client.IgnoreNotFound(err)
	}); err != nil {
		return fmt.Errorf("a RayJob got no RayRun: %w", err)
	}
	if run.Spec.User == "" || run.Spec.Entrypoint != job.Spec.Entrypoint {
		return fmt.Errorf("the RayRun %s does not say who ran what", run.Name)
	}
	return nil
}
