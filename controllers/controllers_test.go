package controllers

import (
	"fmt"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	authnv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/operator/status"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestWhichReconcileAnObjectStarts(t *testing.T) {
	r := &clusterReconciler{deps: &deps{Config: Config{Operator: render.Operator{Namespace: "own"}}}}
	ofVictim := names.Cluster{Namespace: "victim", Name: "demo"}.Labels()
	for name, c := range map[string]struct {
		namespace       string
		labels          map[string]string
		cluster, policy string
	}{
		"a cluster's object":       {"victim", ofVictim, "[victim/demo]", "[]"},
		"its site":                 {"own", ofVictim, "[victim/demo]", "[]"},
		"a tenant's forged labels": {"tenant", ofVictim, "[tenant/demo]", "[]"},
		"a Shared proxy's object":  {"own", nil, "[]", "[/main]"},
		"a tenant's copy of that":  {"tenant", nil, "[]", "[]"},
	} {
		obj := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Labels: c.labels, Annotations: map[string]string{names.AnnotationPolicy: "main"}}}
		assert.Check(t, is.Equal(fmt.Sprint(r.clustersOfOwned(t.Context(), obj)), c.cluster), name)
		assert.Check(t, is.Equal(fmt.Sprint(r.policyOf(t.Context(), obj)), c.policy), name)
	}
}

func TestHowLongAClusterIsHeld(t *testing.T) {
	deleted := time.Now().Add(time.Minute)
	for name, c := range map[string]struct {
		earlier, coverage cache.Coverage
		protected         bool
		want              time.Duration
	}{
		"a policy applies":          {coverage: cache.Coverage{Settings: &policy.Settings{}}, protected: true},
		"it has just been deleted":  {coverage: cache.Coverage{GraceEnd: deleted}, want: time.Minute},
		"its grace has ended":       {earlier: cache.Coverage{GraceEnd: time.Now().Add(-time.Second)}, protected: true},
		"the namespace has left it": {protected: true, want: time.Hour},
		"it never had one":          {},
	} {
		r := &clusterReconciler{deps: &deps{Config: Config{Options: cache.Options{PolicyGrace: time.Hour}}}}
		r.heldUntil(client.ObjectKey{}, c.earlier, false)
		held := max(time.Until(r.heldUntil(client.ObjectKey{}, c.coverage, c.protected)), 0)
		assert.Check(t, is.Equal(held.Round(time.Minute), c.want), name)
	}
}

func TestWhatBecomesOfAKeyWithItsAccount(t *testing.T) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci", UID: "first"}}
	for name, c := range map[string]struct {
		account, uid string
		want         status.Standing
	}{
		"it exists":             {"ci", "first", status.HasRights},
		"it is deleted":         {"other", "first", status.AccountGone},
		"another took its name": {"ci", "earlier", status.AccountGone},
		"it was impersonated":   {"ci", "", status.Impersonated},
	} {
		key := fixture.Key("team", "key")
		key.Spec.Creator = &authnv1.UserInfo{Username: accesskey.AccountPrefix + "team:" + c.account, UID: c.uid}
		standing, err := newCreators(&cache.View{Live: fixture.API(account)}).standingOfAccount(t.Context(), key)
		assert.Check(t, err == nil && standing == c.want, name)
	}
}

func TestKeyCountsOnlyIfItsGuardWasInForce(t *testing.T) {
	guarded := time.Now().Truncate(time.Second)
	for name, c := range map[string]struct {
		edit  func(guard client.Object)
		after time.Duration
		want  bool
	}{
		"after the guard":     {func(client.Object) {}, guardWarmUp, true},
		"while it warms up":   {func(client.Object) {}, guardWarmUp - time.Second, false},
		"it has been edited":  {func(guard client.Object) { guard.SetGeneration(2) }, time.Hour, false},
		"it has been deleted": {func(guard client.Object) { guard.SetName(guard.GetName() + "-other") }, time.Hour, false},
	} {
		guards := render.Guards([]*policy.Settings{policy.Resolve(fixture.Policy("default"), platform.Facts{})}, nil)
		for _, guard := range guards {
			guard.SetCreationTimestamp(metav1.NewTime(guarded))
			c.edit(guard)
		}
		key := fixture.Key("team", "key")
		key.CreationTimestamp = metav1.NewTime(guarded.Add(c.after))
		verified, err := (&keyReconciler{deps: &deps{view: &cache.View{Live: fixture.API(guards...)}}}).verify(t.Context(), key)
		assert.Check(t, err == nil && verified == c.want, name)
	}
}
