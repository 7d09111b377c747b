package connector

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// ErrNoCluster means that a RayJob or RayService has no cluster that rayguard protects, or does not exist.
var ErrNoCluster = errors.New("it has no RayCluster now")

// accessPage bounds the memory that a namespace with many clusters takes.
const accessPage = 50

// AccessOfParent finds the RayAccess of a parent's current cluster. It needs no right to read the parent.
func AccessOfParent(ctx context.Context, reader client.Reader, parent names.Target) (*v1alpha1.RayAccess, error) {
	next := ""
	for {
		var page v1alpha1.RayAccessList
		err := reader.List(ctx, &page, client.InNamespace(parent.Namespace), client.Limit(accessPage), client.Continue(next))
		if err != nil {
			return nil, err
		}
		for _, access := range page.Items {
			if access.Status.ActiveFor == parent.Object() {
				return &access, nil
			}
		}
		next = page.Continue
		if next == "" {
			return nil, ErrNoCluster
		}
	}
}

// GrantAdvice says how user gets one access to target, and to nothing else.
func GrantAdvice(target names.Target, user string, access v1alpha1.KeyAccess) string {
	return fmt.Sprintf("Ask an admin of the namespace %s to run: %s", target.Namespace, GrantCommand(target, user, access))
}

// GrantCommand is the command that GrantAdvice suggests.
func GrantCommand(target names.Target, user string, access v1alpha1.KeyAccess) string {
	return fmt.Sprintf("kubectl rayguard grant %s -n %s --user %s --access %s --valid-for 1d",
		target.Argument(), target.Namespace, ShellQuote(user), access)
}

// ShellQuote keeps value one word in a command that a user may paste.
func ShellQuote(value string) string { return "'" + strings.ReplaceAll(value, "'", `'\''`) + "'" }

// FollowsParent reports whether target is a parent that the proxy follows from cluster to cluster.
func FollowsParent(access *v1alpha1.RayAccess, target names.Target) bool {
	return access.Status.StableURL != "" && access.Status.ActiveFor == target.Object()
}
