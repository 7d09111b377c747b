package removal

import (
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/grant"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestWhatEndsAndWhatIsLeft(t *testing.T) {
	alice, bob := rbacv1.Subject{Kind: rbacv1.UserKind, Name: "alice"}, rbacv1.Subject{Kind: rbacv1.UserKind, Name: "bob"}
	binding := func(annotations map[string]string, subjects ...rbacv1.Subject) client.Object {
		return &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "b", Annotations: annotations}, Subjects: subjects}
	}
	expiring := grant.Annotations(time.Now())
	job := func(creator string, status rayv1.JobDeploymentStatus) client.Object {
		meta := metav1.ObjectMeta{Namespace: "team", Name: "train", Annotations: map[string]string{names.AnnotationCreatedBy: creator}}
		return &rayv1.RayJob{ObjectMeta: meta, Status: rayv1.RayJobStatus{JobDeploymentStatus: status}}
	}
	schedule := &rayv1.RayCronJob{ObjectMeta: job("alice", "").(*rayv1.RayJob).ObjectMeta}
	session := &v1alpha1.RayGuardSession{ObjectMeta: metav1.ObjectMeta{Name: "s"}, Spec: v1alpha1.RayGuardSessionSpec{User: "alice"}}
	for name, c := range map[string]struct {
		stored      client.Object
		ended, left string
	}{
		"her grant":             {binding(expiring, alice), "Grant", ""},
		"another's grant":       {binding(expiring, bob), "", ""},
		"a grant for two":       {binding(expiring, alice, bob), "", "kubectl edit rolebinding 'b' -n team"},
		"a group of her name":   {binding(expiring, rbacv1.Subject{Kind: rbacv1.GroupKind, Name: "alice"}), "", ""},
		"an admin's binding":    {binding(nil, alice), "", "kubectl delete rolebinding 'b' -n team"},
		"her key":               {fixture.Key("team", "ci"), "Key", ""},
		"in another namespace":  {fixture.Key("other", "ci"), "", ""},
		"another's key":         {fixture.Key("team", "ci", func(k *v1alpha1.RayAccessKey) { k.Spec.Creator.Username = "bob" }), "", ""},
		"her service key":       {fixture.Key("team", "ci", func(k *v1alpha1.RayAccessKey) { k.Spec.Service = true }), "", "kubectl rayguard key rotate ci -n team"},
		"her RayJob in a queue": {job("alice", rayv1.JobDeploymentStatusSuspended), "", "kubectl delete rayjob train -n team"},
		"one that has ended":    {job("alice", rayv1.JobDeploymentStatusComplete), "", ""},
		"another's RayJob":      {job("bob", rayv1.JobDeploymentStatusRunning), "", ""},
		"her RayCronJob":        {schedule, "", "kubectl delete raycronjob train -n team"},
		"her session":           {session, "Session", ""},
	} {
		removal := New(fixture.API(c.stored), "alice")
		assert.NilError(t, removal.Run(t.Context(), []string{"team"}))
		ended, left := append(removal.Ended, Item{})[0].Kind, append(removal.Left, Item{})[0].Remedy
		assert.Check(t, ended == c.ended && left == c.left, "%s: %v", name, removal.Report)
		assert.Check(t, removal.API.Get(t.Context(), client.ObjectKey{Namespace: "team", Name: names.Revocation("alice")}, &v1alpha1.RayAccessRevocation{}))
	}
}
