package grant

import (
	"fmt"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
)

func TestGrantOpensOneObjectInOneWay(t *testing.T) {
	target := names.Target{Namespace: "team", Resource: names.RayServices, Name: "chat"}
	for access, want := range map[v1alpha1.KeyAccess]string{
		v1alpha1.KeyRead: "[get] [rayservices/dashboard] [chat]",
		v1alpha1.KeyRun:  "[create get] [rayservices/dashboard] [chat]",
		v1alpha1.KeyApp:  "[create] [rayservices/apps] [chat]",
	} {
		role, binding := New(target, rbacv1.Subject{Kind: rbacv1.UserKind, Name: "bob"}, access, time.Unix(1000, 0))
		use := role.Rules[0]
		assert.Check(t, is.Equal(fmt.Sprint(use.Verbs, use.Resources, use.ResourceNames), want))
		expires, isGrant := Expiry(binding)
		assert.Check(t, isGrant && expires.Unix() == 1000 && binding.RoleRef.Name == role.Name)
	}
}

func TestTimeThatCannotBeReadHasPassed(t *testing.T) {
	expires, isGrant := Expiry(&metav1.ObjectMeta{Annotations: map[string]string{AnnotationExpires: "tomorrow"}})
	assert.Assert(t, isGrant && expires.Before(time.Now()))
	_, isGrant = Expiry(&metav1.ObjectMeta{})
	assert.Assert(t, !isGrant)
}
