package doctor

import (
	"context"
	"slices"

	routeclient "github.com/openshift/client-go/route/clientset/versioned/typed/route/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/policy"
)

// routeGuard has OpenShift try, as a dry run, a Route that the guard of host names refuses.
func (d *Doctor) routeGuard(ctx context.Context) Result {
	if d.site == nil && (d.policy == nil || !slices.ContainsFunc(d.policy.Status.Conditions, saysRoutesAreUnguarded)) {
		return skipped("%s", d.noSite)
	}
	routes, err := routeclient.NewForConfig(d.Config)
	if err == nil {
		_, err = routes.Routes(d.Namespace).Create(ctx, platform.TestRoute(d.Namespace), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}
	switch {
	case platform.IsGuardsRefusal(err):
		return passed("No tenant can make a Route for a cluster's host name.")
	case err == nil:
		return failed("Update OpenShift to a patch of 4.18 or later from February 2026 or newer.", "A reserved Route is admitted, so a tenant could take another's host name.")
	case apierrors.IsNotFound(err):
		return skipped("This is not OpenShift.")
	default:
		return skipped("A Route cannot be tried in the namespace %s: %v", d.Namespace, err)
	}
}

func saysRoutesAreUnguarded(condition metav1.Condition) bool {
	return condition.Message == policy.RoutesUnguarded
}
