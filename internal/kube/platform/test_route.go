package platform

import (
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// TestRoute returns one that the guard of host names refuses. It is for a dry run.
func TestRoute(namespace string) *routev1.Route {
	return &routev1.Route{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: names.TestRoute},
		Spec:       routev1.RouteSpec{To: routev1.RouteTargetReference{Kind: "Service", Name: names.TestRoute}},
	}
}

// IsGuardsRefusal reports whether that guard has refused a request.
func IsGuardsRefusal(err error) bool {
	return err != nil && strings.Contains(err.Error(), "'"+names.HostsGuard+"'")
}
