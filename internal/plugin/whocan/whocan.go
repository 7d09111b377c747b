package whocan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	authnv1 "k8s.io/api/authentication/v1"
	authzv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// KindKey is the kind of a Holder that is a RayAccessKey. The others are RBAC's.
const KindKey = "Key"

// Holder is a user, a group, a ServiceAccount or a key that can reach the cluster.
type Holder struct {
	Kind string `json:"kind"`
	// Name is NAMESPACE/NAME for a ServiceAccount.
	Name     string `json:"name"`
	Direct   []Way  `json:"direct"`
	Indirect []Way  `json:"indirect"`
	// Members are those of one of OpenShift's groups.
	Members []string `json:"members,omitempty"`
	// Through names the bindings that give these.
	Through []string `json:"through,omitempty"`
	// Grants says when those of them end that are grants.
	Grants map[string]metav1.Time `json:"grants,omitempty"`
	// Creator and Expires are a key's. A service key has no creator.
	Creator string      `json:"creator,omitempty"`
	Expires metav1.Time `json:"expires,omitzero"`
}

// Report answers who can reach one cluster.
type Report struct {
	Namespace string `json:"namespace"`
	// Objects are the cluster and its parent, as RESOURCE/NAME.
	Objects []string `json:"objects"`
	Holders []Holder `json:"holders"`
	// Inherited is what each holder who may run code can also do in Kubernetes.
	Inherited []Inherited `json:"inherited"`
	// Complete is false if the caller may not read all that RBAC and the keys could show.
	Complete bool `json:"complete"`
	// Unseen says what the list leaves out.
	Unseen []string `json:"unseen"`
}

var neverSeen = []string{
	"Who is in a group whose members are not listed, and rights that come from outside RBAC, such as a cloud's IAM.",
	"Who can act as one of these, or give themselves a right: by impersonation, a ServiceAccount's token, or the verbs bind and escalate.",
	"What its jobs may do by RoleBindings in other namespaces, or with a cloud identity or a mounted Secret.",
	"Who holds a key's secret, or a client certificate from the cluster's CA.",
	"Pods that reach the cluster's ports over the network. kubectl rayguard check shows those.",
}

// search is one run of Find.
type search struct {
	api        client.Client
	cluster    *rayspec.Cluster
	report     Report
	waysOf     map[rbacv1.Subject]sets.Set[Way]
	bindingsOf map[rbacv1.Subject]sets.Set[string]
	// grantEnds holds a time by the name of a binding.
	grantEnds map[string]metav1.Time
}

// Find reads what the caller may, and says in the report what that leaves out. cluster is nil if it may not be read.
func Find(ctx context.Context, api client.Client, namespace string, objects []string, cluster *rayspec.Cluster) (Report, error) {
	s := &search{
		api:        api,
		cluster:    cluster,
		report:     Report{Namespace: namespace, Objects: objects, Holders: []Holder{}, Inherited: []Inherited{}},
		waysOf:     map[rbacv1.Subject]sets.Set[Way]{},
		bindingsOf: map[rbacv1.Subject]sets.Set[string]{},
		grantEnds:  map[string]metav1.Time{},
	}
	if err := errors.Join(s.addSubjects(ctx), s.addKeys(ctx)); err != nil {
		return Report{}, err
	}
	order := []string{rbacv1.UserKind, rbacv1.GroupKind, KindKey, rbacv1.ServiceAccountKind}
	slices.SortFunc(s.report.Holders, func(a, b Holder) int {
		return cmp.Or(slices.Index(order, a.Kind)-slices.Index(order, b.Kind), strings.Compare(a.Name, b.Name))
	})
	s.report.Complete = len(s.report.Unseen) == 0
	s.report.Unseen = append(s.report.Unseen, neverSeen...)
	return s.report, nil
}

// list does not fail if the caller may not list. It adds unseen to the report instead, unless that is empty.
func (s *search) list(ctx context.Context, into client.ObjectList, unseen string) error {
	err := s.api.List(ctx, into, client.InNamespace(s.report.Namespace))
	if !apierrors.IsForbidden(err) {
		return err
	}
	if unseen != "" {
		s.report.Unseen = append(s.report.Unseen, unseen)
	}
	return nil
}

// ask has the API server say whether user has a way. A namespace's admin may ask that.
func (s *search) ask(ctx context.Context, user authnv1.UserInfo, way Way) (bool, error) {
	for _, question := range way.questions(s.report.Namespace, s.report.Objects) {
		review := &authzv1.LocalSubjectAccessReview{Spec: auth.AccessReview(user, question).Spec}
		review.Namespace = s.report.Namespace
		if err := s.api.Create(ctx, review); err != nil || review.Status.Allowed {
			return review.Status.Allowed, err
		}
	}
	return false, nil
}
