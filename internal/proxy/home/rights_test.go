package home

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	authnv1 "k8s.io/api/authentication/v1"
	authzv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/charged"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

func noHints() hints {
	return hints{bindings: charged.Holding(bindingIndexers), roles: charged.Holding(nil), clusterRoles: charged.Holding(clusterRoleIndexers)}
}

func binding(namespace string, subject rbacv1.Subject) *rbacv1.RoleBinding {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: "binding"}
	return trimBinding(&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Name: "one"}, Subjects: []rbacv1.Subject{subject}})
}

func TestAPageAmongAThousandNamespacesCostsFewReviews(t *testing.T) {
	const user = "system:serviceaccount:team-1:robot"
	known := noHints()
	assert.NilError(t, known.bindings.Add(binding("team-1", rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: "robot"})))
	assert.NilError(t, known.bindings.Add(binding("team-2", rbacv1.Subject{Kind: rbacv1.GroupKind, Name: "analysts"})))
	assert.NilError(t, known.bindings.Add(binding("team-3", rbacv1.Subject{Kind: rbacv1.GroupKind, Name: user})))
	var reviews atomic.Int32
	reviewer, err := auth.New(fixture.Reviews{Access: func(r *authzv1.SubjectAccessReview) {
		reviews.Add(1)
		r.Status.Allowed = r.Spec.ResourceAttributes.Namespace != ""
	}}.Config(), clock.RealClock{}, auth.Options{ManyRefusals: true})
	assert.NilError(t, err)
	var all []string
	for i := range 1000 {
		all = append(all, fmt.Sprint("team-", i))
	}

	asking := (&Home{reviewer: reviewer, hints: known}).visitBy(auth.NewUser(authnv1.UserInfo{Username: user, Groups: []string{"analysts"}}))
	namespaces, err := asking.worthAsking(t.Context(), all, "TEAM-7 model")
	assert.NilError(t, err)
	assert.DeepEqual(t, namespaces, []string{"team-1", "team-2", "team-7"})
	var entries []entry
	for _, namespace := range namespaces {
		entries = append(entries, entry{Listing: directory.Listing{Target: names.Target{Namespace: namespace}, Objects: []string{"rayclusters/demo"}}})
	}
	entries, err = asking.permitted(t.Context(), entries)
	assert.NilError(t, err)
	assert.Assert(t, len(entries) == 3 && reviews.Load() < 19, "%d reviews", reviews.Load())
}

func TestWhichEntriesAUserSees(t *testing.T) {
	listing := func(namespace, name string, apps ...directory.AppHost) entry {
		target := names.Target{Namespace: namespace, Resource: names.RayClusters, Name: name}
		return entry{Listing: directory.Listing{Target: target, Objects: []string{target.Object()}, Apps: apps}}
	}
	known := noHints()
	meta := metav1.ObjectMeta{Namespace: "a", Name: "one"}
	assert.NilError(t, known.roles.Add(&rbacv1.Role{ObjectMeta: meta, Rules: namesIn([]rbacv1.PolicyRule{{APIGroups: []string{"*"}, ResourceNames: []string{"one"}}})}))
	assert.NilError(t, known.bindings.Add(binding("a", rbacv1.Subject{Kind: rbacv1.UserKind, Name: "alice"})))
	for name, c := range map[string]struct{ right, want string }{
		"no right":           {"", "[]"},
		"a viewer of all":    {"get dashboard /", "[a/one a/two b/model]"},
		"of one namespace":   {"get dashboard b/", "[b/model]"},
		"of one cluster":     {"get dashboard a/one", "[a/one]"},
		"a user of apps":     {"create apps /", "[b/model]"},
		"who may only write": {"create dashboard /", "[]"},
	} {
		reviewer, err := auth.New(fixture.Reviews{Access: func(r *authzv1.SubjectAccessReview) {
			asked := r.Spec.ResourceAttributes
			r.Status.Allowed = c.right == fmt.Sprintf("%s %s %s/%s", asked.Verb, asked.Subresource, asked.Namespace, asked.Name)
		}}.Config(), clock.RealClock{}, auth.Options{ManyRefusals: true})
		assert.NilError(t, err)
		all := []entry{listing("a", "one"), listing("a", "two"), listing("b", "model", directory.AppHost{Name: "serve"})}
		entries, err := (&Home{reviewer: reviewer, hints: known}).visitBy(auth.NewUser(authnv1.UserInfo{Username: "alice"})).permitted(t.Context(), all)
		assert.NilError(t, err)
		var seen []string
		for _, e := range entries {
			seen = append(seen, e.String())
			assert.Check(t, !e.MayRun, name)
		}
		assert.Check(t, is.Equal(fmt.Sprint(seen), c.want), name)
	}
}

func TestSearchFindsOnlyWhatThePageShows(t *testing.T) {
	model := directory.Listing{Target: names.Target{Namespace: "team", Resource: names.RayServices, Name: "chat"}, Apps: []directory.AppHost{{Name: "board"}}}
	for search, want := range map[string]int{"": 2, "TEAM rayservice/chat": 2, "board": 1, "team other": 0} {
		assert.Check(t, is.Len(matching([]entry{{Listing: model, MayView: true}, {Listing: model, MayUseApps: true}}, search), want), search)
	}
}

func TestWhichRunsAUserSees(t *testing.T) {
	known := noHints()
	meta := metav1.ObjectMeta{Namespace: "a", Name: "one"}
	rules := namesIn([]rbacv1.PolicyRule{{APIGroups: []string{"*"}, ResourceNames: []string{"one", "nightly"}}})
	assert.NilError(t, known.roles.Add(&rbacv1.Role{ObjectMeta: meta, Rules: rules}))
	assert.NilError(t, known.bindings.Add(binding("a", rbacv1.Subject{Kind: rbacv1.UserKind, Name: "alice"})))
	records := func(string) ([]v1alpha1.RayRun, error) {
		return []v1alpha1.RayRun{
			{ObjectMeta: metav1.ObjectMeta{Name: "1"}, Spec: v1alpha1.RayRunSpec{Cluster: "one"}},
			{ObjectMeta: metav1.ObjectMeta{Name: "2"}, Spec: v1alpha1.RayRunSpec{Cluster: "two"}},
			{ObjectMeta: metav1.ObjectMeta{Name: "3"}, Spec: v1alpha1.RayRunSpec{Cluster: "nightly-x", Parent: "rayjobs/nightly"}},
		}, nil
	}
	for name, c := range map[string]struct{ right, want string }{
		"no right":              {"", ""},
		"a viewer of all there": {"get rayclusters a/", "123"},
		"of one cluster":        {"get rayclusters a/one", "1"},
		"of one RayJob":         {"get rayjobs a/nightly", "3"},
		"of another namespace":  {"get rayclusters b/", ""},
	} {
		reviewer, err := auth.New(fixture.Reviews{Access: func(r *authzv1.SubjectAccessReview) {
			asked := r.Spec.ResourceAttributes
			r.Status.Allowed = c.right == fmt.Sprintf("%s %s %s/%s", asked.Verb, asked.Resource, asked.Namespace, asked.Name)
		}}.Config(), clock.RealClock{}, auth.Options{ManyRefusals: true})
		assert.NilError(t, err)
		asking := (&Home{reviewer: reviewer, hints: known}).visitBy(auth.NewUser(authnv1.UserInfo{Username: "alice"}))
		runs, err := asking.in("a").readable(t.Context(), records)
		assert.NilError(t, err)
		var seen strings.Builder
		for _, run := range runs {
			seen.WriteString(run.Name)
		}
		assert.Check(t, is.Equal(seen.String(), c.want), name)
	}
}
