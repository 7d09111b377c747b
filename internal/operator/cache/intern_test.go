package cache

import (
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"gotest.tools/v3/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	_ "github.com/rayguard/rayguard/tests/seeded"
)

func deployment(labels, selector map[string]string, args ...string) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Labels: labels, CreationTimestamp: metav1.Unix(1, 0)},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: selector},
			Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Args: args, Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}},
			}}}},
		},
	}
}

func sameMap(a, b map[string]string) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

func TestSharingChangesNoObject(t *testing.T) {
	table, word := new(internTable), rapid.StringMatching(`[ab]{0,2}`)
	labels := rapid.OneOf(rapid.Just[map[string]string](nil), rapid.MapOfN(word, word, 0, 3))
	var seen [][2]*appsv1.Deployment
	rapid.Check(t, func(t *rapid.T) {
		obj := deployment(labels.Draw(t, "labels"), labels.Draw(t, "selector"), rapid.SliceOf(word).Draw(t, "args")...)
		seen = append(seen, [2]*appsv1.Deployment{obj, obj.DeepCopy()})
		table.share(reflect.ValueOf(obj))
	})
	for _, pair := range seen {
		assert.DeepEqual(t, pair[0], pair[1])
	}
}

func TestEqualPartsBecomeOne(t *testing.T) {
	table := new(internTable)
	// One string throughout, which no other can push out of its slot.
	first := deployment(map[string]string{"same": "same"}, nil, strings.Clone("same"))
	second := deployment(nil, map[string]string{"same": "same"}, strings.Clone("same"))
	table.share(reflect.ValueOf(first))
	table.share(reflect.ValueOf(second))
	assert.Assert(t, sameMap(first.Labels, second.Spec.Selector.MatchLabels))
	arg := func(d *appsv1.Deployment) *byte { return unsafe.StringData(d.Spec.Template.Spec.Containers[0].Args[0]) }
	assert.Equal(t, arg(first), arg(second))
}

func TestCollisionGivesNoObjectAnothersLabels(t *testing.T) {
	table := new(internTable)
	for i := range internSlots {
		table.maps[i], table.strings[i] = map[string]string{"owner": "other"}, "other"
	}
	obj := deployment(map[string]string{"owner": "me"}, nil, "mine")
	want := obj.DeepCopy()
	table.share(reflect.ValueOf(obj))
	assert.DeepEqual(t, obj, want)
}

func TestLargeValuesAreNotKept(t *testing.T) {
	table, large := new(internTable), strings.Repeat("x", maxInternedSize+1)
	table.share(reflect.ValueOf(deployment(map[string]string{"data": large}, nil, large)))
	for i := range internSlots {
		assert.Assert(t, table.maps[i] == nil && table.strings[i] == "")
	}
}
