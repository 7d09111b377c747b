// Package removal ends one person's access, as far as the caller may, and finds what is left.
package removal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/plugin/keymaker"
	"github.com/rayguard/rayguard/internal/plugin/whocan"
	"github.com/rayguard/rayguard/internal/protect/grant"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

// Item is something that has been ended, or is left.
type Item struct {
	Kind string `json:"kind"`
	// Namespace is empty for what holds in all of them.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Remedy is the command that ends an item that is left.
	Remedy string `json:"remedy,omitempty"`
}

// Report is the outcome for one user.
type Report struct {
	User string `json:"user"`
	// Namespaces are those in which the user's sessions and streams have been ended.
	Namespaces []string `json:"namespaces"`
	Ended      []Item   `json:"ended"`
	Left       []Item   `json:"left"`
	// Unseen says where the caller could not look.
	Unseen []string `json:"unseen"`
}

// Removal is one run for one user.
type Removal struct {
	API client.Client
	// Jobs returns the user's jobs that have not ended on one cluster.
	Jobs func(context.Context, *v1alpha1.RayAccess) ([]Item, error)
	Report
}

// New returns a Removal that has done nothing yet.
func New(api client.Client, user string) *Removal {
	return &Removal{API: api, Report: Report{User: user, Namespaces: []string{}, Ended: []Item{}, Left: []Item{}, Unseen: []string{}}}
}

// Run works in those of namespaces that the caller may manage. One failure does not keep it from the rest.
func (r *Removal) Run(ctx context.Context, namespaces []string) (failures error) {
	for _, namespace := range namespaces {
		revoking := auth.Action{Verb: "create", Group: v1alpha1.GroupVersion.Group, Resource: "rayaccessrevocations", Namespace: namespace}
		mayManage, err := whocan.MayDo(ctx, r.API, revoking)
		if mayManage {
			// Grants go first, so that no stream or key can begin on their strength afterwards.
			err = errors.Join(r.endGrants(ctx, namespace), r.revokeKeys(ctx, namespace), r.endSessionsAndStreams(ctx, namespace))
			r.Namespaces = append(r.Namespaces, namespace)
		}
		failures = errors.Join(failures, err)
	}
	if failures == nil && len(r.Namespaces) == 0 {
		return errors.New("you may manage none of the namespaces that were found: " +
			"name yours with -n, or ask an admin of it, who has the role rayguard-access-manager")
	}

	failures = errors.Join(failures, r.deleteSessions(ctx), r.findGlobalBindings(ctx))
	for _, namespace := range r.Namespaces {
		failures = errors.Join(failures, r.findJobs(ctx, namespace), r.findRayJobs(ctx, namespace))
	}
	return failures
}

func (r *Removal) endGrants(ctx context.Context, namespace string) error {
	var bindings rbacv1.RoleBindingList
	failures := r.list(ctx, &bindings, namespace, "grants and RoleBindings")
	for _, binding := range bindings.Items {
		if !r.isAmong(binding.Subjects, namespace) {
			continue
		}
		if _, isGrant := grant.Expiry(&binding); !isGrant || len(binding.Subjects) > 1 {
			r.leave("RoleBinding", &binding, len(binding.Subjects))
			continue
		}
		failures = errors.Join(failures, r.end("Grant", &binding, r.API.Delete(ctx, &binding)), r.deleteRoleOf(ctx, &binding))
	}
	return failures
}

// deleteRoleOf spares a Role that is not the grant's own.
func (r *Removal) deleteRoleOf(ctx context.Context, binding *rbacv1.RoleBinding) error {
	var role rbacv1.Role
	err := r.API.Get(ctx, client.ObjectKeyFromObject(binding), &role)
	if _, isGrant := grant.Expiry(&role); isGrant {
		err = r.API.Delete(ctx, &role)
	}
	return client.IgnoreNotFound(err)
}

func (r *Removal) revokeKeys(ctx context.Context, namespace string) error {
	var keys v1alpha1.RayAccessKeyList
	failures := r.list(ctx, &keys, namespace, "keys")
	for _, key := range keys.Items {
		switch {
		case key.Spec.Creator == nil || key.Spec.Creator.Username != r.User || accesskey.IsRevoked(&key):
		case key.Spec.Service && key.Spec.Expires.Time.Before(time.Now()):
		case key.Spec.Service: // Its customers go on, but its creator has seen the secret.
			remedy := fmt.Sprintf("kubectl rayguard key rotate %s -n %s", key.Name, namespace)
			if rotation := key.Status.Rotation; rotation != nil { // Nothing says who did that.
				remedy += " # unless someone else did at " + rotation.At.UTC().Format(time.RFC3339)
			}
			r.Left = append(r.Left, Item{Kind: "ServiceKey", Namespace: namespace, Name: key.Name, Remedy: remedy})
		default:
			failures = errors.Join(failures, r.end("Key", &key, keymaker.Revoke(ctx, r.API, client.ObjectKeyFromObject(&key))))
		}
	}
	return failures
}

// endSessionsAndStreams replaces an earlier revocation, since the time of its creation is what counts.
func (r *Removal) endSessionsAndStreams(ctx context.Context, namespace string) error {
	revocation := &v1alpha1.RayAccessRevocation{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: names.Revocation(r.User)},
		Spec:       v1alpha1.RayAccessRevocationSpec{User: r.User},
	}
	if err := r.API.Delete(ctx, revocation); client.IgnoreNotFound(err) != nil {
		return err
	}
	return r.API.Create(ctx, revocation)
}

// deleteSessions is for an admin of rayguard. Anyone else's revocations end a session when it is next used in their namespaces.
func (r *Removal) deleteSessions(ctx context.Context) error {
	var sessions v1alpha1.RayGuardSessionList
	failures := r.API.List(ctx, &sessions)
	if apierrors.IsForbidden(failures) {
		return nil
	}
	for _, session := range sessions.Items {
		if session.Spec.User == r.User {
			failures = errors.Join(failures, r.end("Session", &session, r.API.Delete(ctx, &session)))
		}
	}
	return failures
}

func (r *Removal) findGlobalBindings(ctx context.Context) error {
	var bindings rbacv1.ClusterRoleBindingList
	err := r.list(ctx, &bindings, metav1.NamespaceAll, "ClusterRoleBindings")
	for _, binding := range bindings.Items {
		if r.isAmong(binding.Subjects, "") {
			r.leave("ClusterRoleBinding", &binding, len(binding.Subjects))
		}
	}
	return err
}

func (r *Removal) findJobs(ctx context.Context, namespace string) error {
	var accesses v1alpha1.RayAccessList
	listErr := r.list(ctx, &accesses, namespace, "clusters")
	for _, access := range accesses.Items {
		jobs, err := r.Jobs(ctx, &access)
		r.Left = append(r.Left, jobs...)
		if err != nil {
			r.Unseen = append(r.Unseen, fmt.Sprintf("The jobs of %s/%s: %v", namespace, access.Name, err))
		}
	}
	return listErr
}

// list does not fail if the caller may not list. It says so in the report instead.
func (r *Removal) list(ctx context.Context, into client.ObjectList, namespace, what string) error {
	err := r.API.List(ctx, into, client.InNamespace(namespace))
	if !apierrors.IsForbidden(err) {
		return err
	}
	if namespace != "" {
		what += " of " + namespace
	}
	r.Unseen = append(r.Unseen, "The "+what+": you may not list them.")
	return nil
}

func (r *Removal) isAmong(subjects []rbacv1.Subject, namespace string) bool {
	return slices.ContainsFunc(subjects, func(subject rbacv1.Subject) bool {
		if subject.Kind == rbacv1.ServiceAccountKind {
			return accesskey.AccountPrefix+cmp.Or(subject.Namespace, namespace)+":"+subject.Name == r.User
		}
		return subject.Kind == rbacv1.UserKind && subject.Name == r.User
	})
}

// end takes the outcome of the request that ends obj.
func (r *Removal) end(kind string, obj client.Object, err error) error {
	if err == nil {
		r.Ended = append(r.Ended, Item{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()})
	}
	return client.IgnoreNotFound(err)
}

// leave reports a binding that is not rayguard's to delete.
func (r *Removal) leave(kind string, binding client.Object, subjects int) {
	verb := "delete"
	if subjects > 1 {
		verb = "edit"
	}
	remedy := fmt.Sprintf("kubectl %s %s %s", verb, strings.ToLower(kind), connector.ShellQuote(binding.GetName()))
	if binding.GetNamespace() != "" {
		remedy += " -n " + binding.GetNamespace()
	}
	r.Left = append(r.Left, Item{Kind: kind, Namespace: binding.GetNamespace(), Name: binding.GetName(), Remedy: remedy})
}
