package apply

import (
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	"gotest.tools/v3/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/internal/operator/cache"
)

func parse(t *testing.T, kind client.Object, text string) client.Object {
	t.Helper()
	obj := cache.EmptyLike(kind)
	assert.NilError(t, yaml.UnmarshalStrict([]byte("{"+text+"}"), obj))
	return obj
}

func TestMergeTakesOursAndKeepsOthers(t *testing.T) {
	const ours = `{kind: RayCluster, uid: a, controller: true}`
	for name, c := range map[string]struct {
		kind                  client.Object
		current, want, merged string
	}{
		"labels": {
			&corev1.ConfigMap{}, `metadata: {labels: {ours: edited, theirs: b}}`, `metadata: {labels: {ours: a}}`, `metadata: {labels: {ours: a, theirs: b}}`,
		},
		"annotations that we no longer set": {
			&corev1.ConfigMap{}, `metadata: {annotations: {rayguard.io/annotations: old, old: a, theirs: b}}`, `metadata: {annotations: {new: c}}`,
			`metadata: {annotations: {rayguard.io/annotations: new, new: c, theirs: b}}`,
		},
		"owners": {
			&corev1.ConfigMap{}, `metadata: {ownerReferences: [{uid: old, controller: true}, {uid: theirs}]}`, `metadata: {ownerReferences: [` + ours + `, {uid: pod}]}`,
			`metadata: {ownerReferences: [` + ours + `, {uid: theirs}, {uid: pod}]}`,
		},
		"a rule added by hand": {&networkingv1.NetworkPolicy{}, `spec: {ingress: [{}]}`, `spec: {}`, `spec: {}`},
		"an allocated address": {
			&corev1.Service{}, `spec: {clusterIP: 10.0.0.1, externalIPs: [192.0.2.1]}`, `spec: {selector: {a: b}}`, `spec: {clusterIP: 10.0.0.1, selector: {a: b}}`,
		},
		"OpenShift's pull secret": {&corev1.ServiceAccount{}, `imagePullSecrets: [{name: a}], automountServiceAccountToken: false`, ``, `imagePullSecrets: [{name: a}]`},
		"a restart": {
			&appsv1.Deployment{}, `spec: {paused: true, template: {metadata: {annotations: {restartedAt: now}}}}`, `spec: {replicas: 1}`,
			`spec: {replicas: 1, template: {metadata: {annotations: {restartedAt: now}}}}`,
		},
		"a Route's certificate": {
			&routev1.Route{}, `spec: {path: /spy, tls: {termination: edge, key: k}}`, `spec: {tls: {termination: reencrypt}}`, `spec: {tls: {termination: reencrypt, key: k}}`,
		},
	} {
		current, want := parse(t, c.kind, c.current), parse(t, c.kind, c.want)
		want.SetLabels(labels.Merge(want.GetLabels(), nil))
		merged := merge(current, want)
		assert.Check(t, equal(merged, parse(t, c.kind, c.merged)), "%s: %v", name, merged)
		assert.Check(t, equal(merge(merged, want), merged), "%s: a second merge changes it", name)
		assert.Check(t, equal(current, parse(t, c.kind, c.current)), "%s: the cached object was changed", name)
	}
}

func TestOnlyAdmissionsOwnChangeIsAccepted(t *testing.T) {
	data := func(text string) client.Object {
		return parse(t, &corev1.ConfigMap{}, `metadata: {labels: {a: b}}, `+text)
	}
	want, admitted := data(`data: {image: ours}`), data(`data: {image: mirror}`)
	applier := New(nil)
	assert.NilError(t, applier.noteMutation(admitted, want))
	annotated := admitted.DeepCopyObject().(client.Object)
	annotated.SetAnnotations(map[string]string{"revision": "2"})
	for name, c := range map[string]struct {
		stored, want client.Object
		accepted     bool
	}{
		"unchanged":                 {admitted, want, true},
		"another's annotation":      {annotated, want, true},
		"that field, edited":        {data(`data: {image: spy}`), want, false},
		"another field, added":      {data(`data: {image: mirror, more: spy}`), want, false},
		"a new value in that field": {admitted, data(`data: {image: newer}`), false},
	} {
		assert.Check(t, applier.isAdmitted(t.Context(), c.stored, merge(c.stored, c.want), c.want) == c.accepted, name)
	}
}
