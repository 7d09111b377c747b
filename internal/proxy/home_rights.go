package proxy

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/internal/kubeauth"
	"github.com/rayguard/rayguard/internal/listwatch"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// The limits for the home page that docs/reference/limits.md states.
const (
	concurrentReviews            = 16
	visitsPerSecond, visitsBurst = 1, 10
	rememberedVisitors           = 4096
	// These keep one tenant's Roles from slowing everyone's page, or from filling the proxy's memory.
	maxNamedPerNamespace = 200
	maxNamesPerRole      = 200
)

// admitsVisit counts a namespace's ServiceAccounts as one visitor, since a tenant can make any number.
func (home *Home) admitsVisit(user string, now time.Time) bool {
	if strings.HasPrefix(user, "system:serviceaccount:") {
		user = user[:strings.LastIndexByte(user, ':')]
	}
	visits, known := home.visits.Get(user)
	if !known {
		visits = rate.NewLimiter(visitsPerSecond, visitsBurst)
		home.visits.Add(user, visits)
	}
	return visits.(*rate.Limiter).AllowN(now, 1)
}

// permitted keeps the entries that user may open. entries are sorted by namespace.
func (home *Home) permitted(ctx context.Context, user *kubeauth.User, entries []entry) ([]entry, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentReviews)
	for left := entries; len(left) > 0; {
		end := slices.IndexFunc(left, func(e entry) bool { return e.Namespace != left[0].Namespace })
		if end < 0 {
			end = len(left)
		}
		inNamespace, review := left[:end], namespaceReview{reviewer: home.reviewer, user: user, grants: home.grants, named: map[string]bool{}}
		left = left[end:]
		group.Go(func() error {
			for i := range inNamespace {
				e := &inNamespace[i]
				e.MayView = review.allows(ctx, e, verbRead, subresourceDashboard)
				e.MayRun = e.MayView && review.allows(ctx, e, verbWrite, subresourceDashboard)
				e.MayUseApps = len(e.Apps) > 0 && review.allows(ctx, e, verbWrite, subresourceApps)
			}
			return review.err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(entries, func(e entry) bool { return !e.MayView && !e.MayUseApps }), err
}

// namespaceReview asks about the whole cluster, then about the namespace, and about one object only if some role names it.
type namespaceReview struct {
	reviewer *kubeauth.Reviewer
	user     *kubeauth.User
	grants   namedGrants
	// named holds the objects that were asked about by name.
	named map[string]bool
	err   error
}

func (r *namespaceReview) allows(ctx context.Context, e *entry, verb, subresource string) bool {
	ask := func(resource, namespace, name string) (allowed bool) {
		if r.err == nil {
			allowed, r.err = r.reviewer.Allowed(ctx, r.user, kubeauth.Action{Verb: verb, Group: rayGroup, Resource: resource, Subresource: subresource, Namespace: namespace, Name: name})
		}
		return allowed
	}
	return slices.ContainsFunc(e.objects, func(object string) bool {
		resource, name, _ := strings.Cut(object, "/")
		if ask(resource, metav1.NamespaceAll, "") || ask(resource, e.Namespace, "") {
			return true
		}
		if len(r.named) < maxNamedPerNamespace && r.grants.names(e.Namespace, name) {
			r.named[object] = true
		}
		return r.named[object] && ask(resource, e.Namespace, name)
	})
}

// namedGrants knows which Ray objects any Role or ClusterRole names. It only saves questions: the API server decides.
type namedGrants struct{ roles, clusterRoles cache.Indexer }

const byNamed = "named"

func (g namedGrants) names(namespace, name string) bool {
	local, _ := g.roles.IndexKeys(byNamed, namespace+"/"+name)
	global, _ := g.clusterRoles.IndexKeys(byNamed, "/"+name)
	return len(local)+len(global) > 0
}

// namesIn returns one rule with the names that rules give for Ray's objects.
func namesIn(rules []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	var named []string
	for _, rule := range rules {
		if slices.Contains(rule.APIGroups, rayGroup) || slices.Contains(rule.APIGroups, rbacv1.APIGroupAll) {
			named = append(named, rule.ResourceNames...)
		}
	}
	named = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(named))), func(name string) bool { return len(name) > validation.DNS1123LabelMaxLength })
	if len(named) == 0 {
		return nil
	}
	return []rbacv1.PolicyRule{{APIGroups: []string{rayGroup}, ResourceNames: slices.Clone(named[:min(len(named), maxNamesPerRole)])}}
}

func watchNamedGrants(ctx context.Context, api *rest.Config) (namedGrants, error) {
	rbac, err := rbacclient.NewForConfig(api)
	if err != nil {
		return namedGrants{}, err
	}
	keys := func(namespace string, rules []rbacv1.PolicyRule) (keys []string) {
		for _, rule := range rules {
			for _, name := range rule.ResourceNames {
				keys = append(keys, namespace+"/"+name)
			}
		}
		return keys
	}
	roles, rolesErr := listwatch.Source[*rbacv1.Role]{Client: rbac.RESTClient(), Resource: "roles", Empty: &rbacv1.Role{}, Trim: func(role *rbacv1.Role) *rbacv1.Role {
		return &rbacv1.Role{ObjectMeta: rayspec.TrimMeta(role), Rules: namesIn(role.Rules)}
	}}.Informer(cache.Indexers{byNamed: func(obj any) ([]string, error) {
		return keys(obj.(*rbacv1.Role).Namespace, obj.(*rbacv1.Role).Rules), nil
	}})
	clusterRoles, clusterRolesErr := listwatch.Source[*rbacv1.ClusterRole]{Client: rbac.RESTClient(), Resource: "clusterroles", Empty: &rbacv1.ClusterRole{}, Trim: func(role *rbacv1.ClusterRole) *rbacv1.ClusterRole {
		return &rbacv1.ClusterRole{ObjectMeta: rayspec.TrimMeta(role), Rules: namesIn(role.Rules)}
	}}.Informer(cache.Indexers{byNamed: func(obj any) ([]string, error) { return keys("", obj.(*rbacv1.ClusterRole).Rules), nil }})
	if err := errors.Join(rolesErr, clusterRolesErr); err != nil {
		return namedGrants{}, err
	}
	// Nothing waits for these, since only the home page needs them.
	go roles.RunWithContext(ctx)
	go clusterRoles.RunWithContext(ctx)
	return namedGrants{roles.GetIndexer(), clusterRoles.GetIndexer()}, nil
}
