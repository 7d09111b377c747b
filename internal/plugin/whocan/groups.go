package whocan

import (
	"context"
	"slices"
	"strings"

	userclient "github.com/openshift/client-go/user/clientset/versioned/typed/user/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// AddMembers lists the members of each group that OpenShift keeps. Elsewhere, and for a caller who may not read groups, it adds nothing.
func (r *Report) AddMembers(ctx context.Context, config *rest.Config) error {
	api, err := userclient.NewForConfig(config)
	if err != nil {
		return err
	}
	for i := range r.Holders {
		holder := &r.Holders[i]
		if holder.Kind != rbacv1.GroupKind || strings.HasPrefix(holder.Name, "system:") || len(rest.IsValidPathSegmentName(holder.Name)) > 0 {
			continue
		}
		group, err := api.Groups().Get(ctx, holder.Name, metav1.GetOptions{})
		if err == nil {
			holder.Members = slices.Sorted(slices.Values(group.Users))
		} else if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}
