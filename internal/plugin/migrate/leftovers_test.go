package migrate

import (
	"testing"

	"gotest.tools/v3/assert"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/rayguard/rayguard/tests/fixture"
)

func TestBindingsAreAlwaysListedInOneOrder(t *testing.T) {
	cluster := fixture.Cluster("team", "demo")
	proxy := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "team", Name: "demo-oauth-proxy"}}
	owner := []metav1.OwnerReference{{UID: cluster.UID}}
	stored := fake.NewFakeClient(
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "auth"},
			RoleRef:    rbacv1.RoleRef{Name: "system:auth-delegator"},
			Subjects:   proxy,
		},
		&rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "autoscaler", OwnerReferences: owner},
			Subjects:   proxy,
		},
	)
	for range 100 {
		var found leftovers
		assert.NilError(t, found.addBindings(t.Context(), stored, cluster))
		var listed []string
		for _, binding := range found.held {
			listed = append(listed, describe(binding))
		}
		assert.DeepEqual(t, listed, []string{"RoleBinding autoscaler", "ClusterRoleBinding auth"})
	}
}
