package removal

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/grant"
)

// Namespaces returns own, and the others in which the caller can see that a user might have access.
func Namespaces(ctx context.Context, api client.Client, own string) ([]string, error) {
	found := sets.New(own)
	var accesses v1alpha1.RayAccessList
	var keys v1alpha1.RayAccessKeyList
	var bindings rbacv1.RoleBindingList
	errs := []error{api.List(ctx, &accesses), api.List(ctx, &keys), api.List(ctx, &bindings)}
	for _, access := range accesses.Items {
		found.Insert(access.Namespace)
	}
	for _, key := range keys.Items {
		found.Insert(key.Namespace)
	}
	for _, binding := range bindings.Items {
		if _, isGrant := grant.Expiry(&binding); isGrant {
			found.Insert(binding.Namespace)
		}
	}

	if slices.ContainsFunc(errs, apierrors.IsForbidden) {
		var all corev1.NamespaceList
		errs = append(errs, api.List(ctx, &all))
		for _, namespace := range all.Items {
			found.Insert(namespace.Name)
		}
	}
	return sets.List(found), errors.Join(slices.DeleteFunc(errs, apierrors.IsForbidden)...)
}
