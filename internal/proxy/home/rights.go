package home

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
)

// permitted keeps the entries that user may open. entries are sorted by namespace.
func (home *Home) permitted(ctx context.Context, user *auth.User, entries []entry) ([]entry, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limits.HomeReviewsAtOnce)
	for left := entries; len(left) > 0; {
		end := slices.IndexFunc(left, func(e entry) bool { return e.Namespace != left[0].Namespace })
		if end < 0 {
			end = len(left)
		}
		inNamespace := left[:end]
		left = left[end:]
		review := namespaceReview{reviewer: home.reviewer, user: user, grants: home.grants, named: map[string]bool{}}
		group.Go(func() error { return review.setRights(ctx, inNamespace) })
	}
	err := group.Wait()
	return slices.DeleteFunc(entries, func(e entry) bool { return !e.MayView && !e.MayUseApps }), err
}

// namespaceReview asks about the whole cluster, then about the namespace, and about one object only if some role names it.
type namespaceReview struct {
	reviewer *auth.Reviewer
	user     *auth.User
	grants   namedGrants
	// named holds the objects that were asked about by name.
	named map[string]bool
	// err is the first failure. Nothing more is asked after it.
	err error
}

// setRights notes in each entry what the user may do with it.
func (r *namespaceReview) setRights(ctx context.Context, entries []entry) error {
	for i := range entries {
		e := &entries[i]
		e.MayView = r.allows(ctx, e, directory.VerbRead, directory.SubresourceDashboard)
		e.MayRun = e.MayView && r.allows(ctx, e, directory.VerbWrite, directory.SubresourceDashboard)
		e.MayUseApps = len(e.Apps) > 0 && r.allows(ctx, e, directory.VerbWrite, directory.SubresourceApps)
	}
	return r.err
}

func (r *namespaceReview) allows(ctx context.Context, e *entry, verb, subresource string) bool {
	ask := func(resource, namespace, name string) (allowed bool) {
		if r.err == nil {
			allowed, r.err = r.reviewer.Allowed(ctx, r.user, auth.Action{
				Verb:        verb,
				Group:       directory.RayGroup,
				Resource:    resource,
				Subresource: subresource,
				Namespace:   namespace,
				Name:        name,
			})
		}
		return allowed
	}
	return slices.ContainsFunc(e.Objects, func(object string) bool {
		resource, name, _ := strings.Cut(object, "/")
		if ask(resource, metav1.NamespaceAll, "") || ask(resource, e.Namespace, "") {
			return true
		}
		if len(r.named) < limits.NamedPerNamespace && r.grants.has(e.Namespace, name) {
			r.named[object] = true
		}
		return r.named[object] && ask(resource, e.Namespace, name)
	})
}
