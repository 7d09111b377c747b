// Package grant describes access that expires: an ordinary Role and RoleBinding for one Ray object,
// which the operator deletes when their time has come.
package grant

import (
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// AnnotationExpires marks both objects of a grant, and holds the time of its end.
const AnnotationExpires = names.Prefix + "grant-expires"

// Expiry returns when a Role or RoleBinding ends. A time that cannot be read has passed, so that a slip of the pen gives no lasting right.
func Expiry(obj metav1.Object) (expires time.Time, isGrant bool) {
	text, isGrant := obj.GetAnnotations()[AnnotationExpires]
	expires, _ = time.Parse(time.RFC3339, text)
	return expires, isGrant
}

// Annotations returns those of a grant that ends at expires.
func Annotations(expires time.Time) map[string]string {
	return map[string]string{AnnotationExpires: expires.UTC().Format(time.RFC3339)}
}

// New returns the two objects of a grant.
func New(target names.Target, subject rbacv1.Subject, access v1alpha1.KeyAccess, expires time.Time) (*rbacv1.Role, *rbacv1.RoleBinding) {
	meta := metav1.ObjectMeta{
		Namespace:   target.Namespace,
		Name:        target.Grant(subject.Kind+" "+subject.Name, string(access)),
		Annotations: Annotations(expires),
	}
	binding := &rbacv1.RoleBinding{
		ObjectMeta: *meta.DeepCopy(),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
		Subjects:   []rbacv1.Subject{subject},
	}
	return &rbacv1.Role{ObjectMeta: meta, Rules: rules(target, access)}, binding
}

func rules(target names.Target, access v1alpha1.KeyAccess) []rbacv1.PolicyRule {
	right := accesskey.RightFor(access)
	use := rbacv1.PolicyRule{
		APIGroups:     []string{rayv1.GroupVersion.Group},
		Resources:     []string{target.Resource + "/" + right.Subresource},
		ResourceNames: []string{target.Name},
		Verbs:         []string{right.Verb},
	}
	if access == v1alpha1.KeyRun {
		use.Verbs = append(use.Verbs, accesskey.RightFor(v1alpha1.KeyRead).Verb)
	}

	ownGroup := []string{v1alpha1.GroupVersion.Group}
	findAddress := rbacv1.PolicyRule{APIGroups: ownGroup, Resources: []string{"rayaccesses"}, Verbs: []string{"get", "list"}}
	if target.Resource == names.RayClusters { // A parent's clusters have generated names.
		findAddress.ResourceNames = []string{target.Name}
	}

	// The plugin needs a key where it has no token to send. A key ends with the right behind it.
	makeKeys := rbacv1.PolicyRule{APIGroups: ownGroup, Resources: []string{"rayaccesskeys"}, Verbs: []string{"create", "patch", "delete"}}
	return []rbacv1.PolicyRule{use, findAddress, makeKeys}
}
