package checks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	scorecard "github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"
	"github.com/operator-framework/api/pkg/manifests"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

// Live checks the installed operator, in namespace. It starts no Ray pod, and removes what it creates.
func Live(ctx context.Context, bundle *manifests.Bundle, c client.Client, namespace string) []scorecard.TestResult {
	policy, policyErr := createExample(ctx, bundle, c, namespace)
	securesErr, keyErr, recordErr := policyErr, policyErr, policyErr
	if policyErr == nil {
		securesErr = secures(ctx, c, policy, namespace)
		keyErr = keyNamesItsCreator(ctx, c, namespace)
		recordErr = recordIsKept(ctx, c, namespace)
		_ = c.Delete(ctx, policy)
	}
	return []scorecard.TestResult{
		result("example-policy-secures-a-cluster", messages(securesErr)),
		result("duplicate-worker-group-is-refused", messages(duplicateRefused(ctx, c, namespace))),
		result("key-names-its-creator", messages(keyErr)),
		result("rayjob-gets-a-record", messages(recordErr)),
	}
}

func messages(err error) []string {
	if err == nil {
		return nil
	}
	return []string{err.Error()}
}

func createExample(ctx context.Context, bundle *manifests.Bundle, c client.Client, namespace string) (*v1alpha1.RayGuardPolicy, error) {
	var examples []v1alpha1.RayGuardPolicy
	err := json.Unmarshal([]byte(bundle.CSV.Annotations["alm-examples"]), &examples)
	i := slices.IndexFunc(examples, func(example v1alpha1.RayGuardPolicy) bool { return example.Kind == "RayGuardPolicy" })
	if i < 0 {
		return nil, errors.Join(errors.New("alm-examples has no RayGuardPolicy"), err)
	}
	// The example selects every namespace. A test must touch only its own.
	policy, own := &examples[i], fixture.Policy(namespace)
	policy.Name, policy.Spec.NamespaceSelector, policy.Spec.Priority = own.Name, own.Spec.NamespaceSelector, math.MaxInt32
	return policy, c.Create(ctx, policy)
}

func secures(ctx context.Context, c client.Client, policy *v1alpha1.RayGuardPolicy, namespace string) error {
	cluster := fixture.Cluster(namespace, "scorecard", fixture.Suspended)
	if err := c.Create(ctx, cluster); err != nil {
		return err
	}
	defer func() { _ = c.Delete(ctx, cluster) }()

	var access v1alpha1.RayAccess
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, client.ObjectKeyFromObject(cluster), &access)
		return access.Status.Policy == policy.Name && access.Status.DashboardURL != "", client.IgnoreNotFound(err)
	}); err != nil {
		return fmt.Errorf("the cluster got no RayAccess with a dashboard URL: %w", err)
	}
	for _, conditionType := range []string{v1alpha1.ConditionNetworkIsolated, v1alpha1.ConditionTLSActive} {
		if !meta.IsStatusConditionTrue(access.Status.Conditions, conditionType) {
			return fmt.Errorf("%s is not true: %v", conditionType, meta.FindStatusCondition(access.Status.Conditions, conditionType))
		}
	}

	return headGetsCertificate(ctx, c, cluster)
}

// headGetsCertificate tries more than once, as another replica may not have seen the policy yet.
func headGetsCertificate(ctx context.Context, c client.Client, cluster *rayv1.RayCluster) error {
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		head := fixture.Pod(cluster, names.NodeHead, "scorecard-head")
		head.OwnerReferences = nil
		err := c.Create(ctx, head, client.DryRunAll)
		return rayspec.HasCertificate(head), err
	}); err != nil {
		return fmt.Errorf("a head pod gets no certificate: %w", err)
	}
	return nil
}

// duplicateRefused also sends a mistake that no CRD catches, since newer KubeRay's CRD refuses duplicates before any webhook sees them.
func duplicateRefused(ctx context.Context, c client.Client, namespace string) error {
	duplicate, inverted := fixture.Cluster(namespace, "duplicate"), fixture.Cluster(namespace, "inverted")
	duplicate.Spec.WorkerGroupSpecs = append(duplicate.Spec.WorkerGroupSpecs, duplicate.Spec.WorkerGroupSpecs[0])
	inverted.Spec.WorkerGroupSpecs[0].MinReplicas = new(int32(99))
	for path, cluster := range map[string]*rayv1.RayCluster{"spec.workerGroupSpecs[1]": duplicate, "spec.workerGroupSpecs[0].minReplicas": inverted} {
		if err := c.Create(ctx, cluster, client.DryRunAll); err == nil || !strings.Contains(err.Error(), path) {
			return errors.Join(fmt.Errorf("the cluster %s was not refused at %s", cluster.Name, path), err)
		}
	}
	return nil
}
