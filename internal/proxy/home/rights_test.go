package home

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	authnv1 "k8s.io/api/authentication/v1"
	authzv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestWhichEntriesAUserSees(t *testing.T) {
	listing := func(namespace, name string, apps ...directory.AppHost) entry {
		target := names.Target{Namespace: namespace, Resource: names.RayClusters, Name: name}
		return entry{Listing: directory.Listing{Target: target, Objects: []string{target.Object()}, Apps: apps}}
	}
	grants := namedGrants{
		roles:        cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{byNamed: indexRole}),
		clusterRoles: cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{byNamed: indexClusterRole}),
	}
	rules := namesIn([]rbacv1.PolicyRule{{APIGroups: []string{"*"}, ResourceNames: []string{"one"}}})
	assert.NilError(t, grants.roles.Add(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: "a"}, Rules: rules}))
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
		entries, err := (&Home{reviewer: reviewer, grants: grants}).permitted(t.Context(), auth.NewUser(authnv1.UserInfo{Username: "alice"}), all)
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
