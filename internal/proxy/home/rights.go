package home

import (
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

var (
	toView    = accesskey.RightFor(v1alpha1.KeyRead)
	toRun     = accesskey.RightFor(v1alpha1.KeyRun)
	toUseApps = accesskey.RightFor(v1alpha1.KeyApp)
)

var rayResources = []string{names.RayClusters, names.RayJobs, names.RayServices}

// visit asks about one user's rights for one page.
type visit struct {
	*Home
	user *auth.User
	// bound holds the namespaces in which a RoleBinding names the user, with its Roles.
	bound map[string][]string
}

func (home *Home) visitBy(user *auth.User) visit {
	return visit{Home: home, user: user, bound: home.hints.boundRoles(user)}
}

// may takes an object as RESOURCE/NAME, or as RESOURCE for all of them.
func (v visit) may(ctx context.Context, do accesskey.Right, namespace, object string) (bool, error) {
	return v.reviewer.Allowed(ctx, v.user, auth.OnRay(namespace, object, do))
}

// worthAsking returns those of all in which the user may have a right. A search can name one,
// for a right that comes from another authorizer than RBAC.
func (v visit) worthAsking(ctx context.Context, all []string, search string) ([]string, error) {
	if len(all) <= limits.FewNamespaces {
		return all, nil
	}
	for _, do := range []accesskey.Right{toView, toUseApps} {
		for _, resource := range rayResources {
			if everywhere, err := v.may(ctx, do, metav1.NamespaceAll, resource); everywhere || err != nil {
				return all, err
			}
		}
	}
	searched := strings.Fields(strings.ToLower(search))
	return slices.DeleteFunc(all, func(namespace string) bool {
		return v.bound[namespace] == nil && !slices.Contains(searched, namespace) && !v.hints.bindings.LeavesOut(namespace)
	}), nil
}

// permitted keeps the entries that the user may open. entries are sorted by namespace.
func (v visit) permitted(ctx context.Context, entries []entry) ([]entry, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limits.HomeReviewsAtOnce)
	for left := entries; len(left) > 0; {
		end := slices.IndexFunc(left, func(e entry) bool { return e.Namespace != left[0].Namespace })
		if end < 0 {
			end = len(left)
		}
		inNamespace := left[:end]
		left = left[end:]
		group.Go(func() error { return v.in(inNamespace[0].Namespace).setRights(ctx, inNamespace) })
	}
	err := group.Wait()
	return slices.DeleteFunc(entries, func(e entry) bool { return !e.MayView && !e.MayUseApps }), err
}

// namespaceReview asks about the whole cluster, then about the namespace, and about one object only if a role of the user's names it.
type namespaceReview struct {
	visit
	namespace string
	named     sets.Set[string]
	// asked holds the objects that were asked about by name.
	asked sets.Set[string]
	// err is the first failure. Nothing more is asked after it.
	err error
}

func (v visit) in(namespace string) *namespaceReview {
	return &namespaceReview{visit: v, namespace: namespace, named: v.hints.namedBy(namespace, v.bound[namespace]), asked: sets.New[string]()}
}

// setRights notes in each entry what the user may do with it.
func (r *namespaceReview) setRights(ctx context.Context, entries []entry) error {
	for i := range entries {
		e := &entries[i]
		e.MayView = r.allows(ctx, toView, e.Objects)
		e.MayRun = e.MayView && r.allows(ctx, toRun, e.Objects)
		e.MayUseApps = len(e.Apps) > 0 && r.allows(ctx, toUseApps, e.Objects)
	}
	return r.err
}

// allows takes objects as RESOURCE/NAME. A right on any one of them counts.
func (r *namespaceReview) allows(ctx context.Context, do accesskey.Right, objects []string) bool {
	ask := func(namespace, object string) (allowed bool) {
		if r.err == nil {
			allowed, r.err = r.may(ctx, do, namespace, object)
		}
		return allowed
	}
	return slices.ContainsFunc(objects, func(object string) bool {
		resource, name, _ := strings.Cut(object, "/")
		if ask(metav1.NamespaceAll, resource) || ask(r.namespace, resource) {
			return true
		}
		if r.asked.Len() < limits.NamedPerNamespace && (r.named.Has(name) || r.hints.isNamedByClusterRole(name)) {
			r.asked.Insert(object)
		}
		return r.asked.Has(object) && ask(r.namespace, object)
	})
}

// incomplete names the user's namespaces whose Roles or RoleBindings the proxy has left out in part.
func (v visit) incomplete() (namespaces []string) {
	for _, namespace := range slices.Sorted(maps.Keys(v.bound)) {
		if v.hints.areIncomplete(namespace) {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}
