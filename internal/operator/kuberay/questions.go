package kuberay

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const (
	requestTimeout = 10 * time.Second
	// A tenant can bind any account in its own namespace. These bound what that costs.
	maxBoundAccounts  = 1000
	maxLocalQuestions = 8
	maxAccountLength  = 512

	userPrefix  = "system:serviceaccount:"
	groupPrefix = "system:serviceaccounts:"
)

// question makes one request and records its answer.
type question func(context.Context) error

// dueQuestions puts those first that were never asked, so that asking about impostors again delays no one.
func (t *Tracker) dueQuestions(now time.Time) []question {
	var first, inNamespace, again []question
	var limited []account
	for key, known := range t.candidates {
		switch {
		case !known.answered:
			first = append(first, t.review(key, metav1.NamespaceAll, known.record))
		case now.After(known.due):
			again = append(again, t.review(key, metav1.NamespaceAll, known.record))
		}
		if known.answered && !known.everywhere {
			limited = append(limited, key)
		}
	}
	for namespace, state := range t.namespaces {
		room := maxLocalQuestions - len(state.local)
		for _, key := range limited {
			if _, asked := state.local[key]; !asked && state.binds(key) && room > 0 {
				first = append(first, t.review(key, namespace, func(allowed bool) { state.local[key] = allowed }))
				room--
			}
		}
		switch {
		case len(limited) == 0:
		case !state.answered && len(state.Namespaces) == 0:
			first = append(first, t.readBindings(namespace, state))
		case !state.answered:
			inNamespace = append(inNamespace, t.readBindings(namespace, state))
		case now.After(state.due):
			again = append(again, t.readBindings(namespace, state))
		}
	}
	return slices.Concat(first, inNamespace, again)
}

// ask leaves what the rate does not allow for the next tick.
func (t *Tracker) ask(ctx context.Context, questions []question) {
	for _, q := range questions {
		if !t.limiter.Allow() {
			return
		}
		limited, cancel := context.WithTimeout(ctx, requestTimeout)
		err := q(limited)
		cancel()
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "cannot check a KubeRay operator's rights; keeping the last answer")
			t.limiter.ReserveN(time.Now(), requestBurst) // A pause of some seconds.
			return
		}
	}
}

// review asks whether an account may update RayCluster status in namespace. record runs under the lock.
func (t *Tracker) review(key account, namespace string, record func(allowed bool)) question {
	return func(ctx context.Context) error {
		allowed, err := t.mayUpdateStatus(ctx, key, namespace)
		if err == nil {
			t.mu.Lock()
			defer t.mu.Unlock()
			record(allowed)
		}
		return err
	}
}

func (c *candidate) record(allowed bool) {
	c.everywhere = allowed
	if allowed {
		c.postpone(time.Now(), maxAge, maxAge)
	} else {
		c.postpone(time.Now(), firstRetry, maxAge)
	}
}

// readBindings also asks again about the accounts that had a yes, and forgets each no.
func (t *Tracker) readBindings(namespace string, state *namespaceState) question {
	return func(ctx context.Context) error {
		bound := sets.New[account]()
		source := listwatch.Source[*rbacv1.RoleBinding]{
			Client:    t.client.RbacV1().RESTClient(),
			Resource:  "rolebindings",
			Namespace: namespace,
			Empty:     &rbacv1.RoleBinding{},
			Trim: func(binding *rbacv1.RoleBinding) *rbacv1.RoleBinding {
				for _, subject := range binding.Subjects {
					key := accountOf(subject, namespace)
					if key.namespace != "" && len(key.namespace+key.name) < maxAccountLength && len(bound) < maxBoundAccounts {
						bound.Insert(key)
					}
				}
				return nil
			},
		}
		_, err := source.List(ctx, metav1.ListOptions{ResourceVersion: "0"})
		local := map[account]bool{}
		for key, allowed := range state.local { // Only this goroutine writes it.
			if allowed && err == nil {
				local[key], err = t.mayUpdateStatus(ctx, key, namespace)
			}
		}
		if err != nil {
			return err
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		state.bound = bound
		state.local = local
		if len(state.Namespaces) > 0 {
			state.postpone(time.Now(), maxAge, maxAge)
		} else {
			state.postpone(time.Now(), firstRetry, maxWaitForAnyone)
		}
		return nil
	}
}

// accountOf returns the zero account for a subject that singles out no ServiceAccounts.
func accountOf(subject rbacv1.Subject, bindingNamespace string) account {
	if subject.Kind == rbacv1.ServiceAccountKind {
		return account{namespace: cmp.Or(subject.Namespace, bindingNamespace), name: subject.Name}
	}
	if rest, ok := strings.CutPrefix(subject.Name, userPrefix); ok && subject.Kind == rbacv1.UserKind {
		namespace, name, _ := strings.Cut(rest, ":")
		return account{namespace: namespace, name: name}
	}
	if namespace, ok := strings.CutPrefix(subject.Name, groupPrefix); ok && subject.Kind == rbacv1.GroupKind {
		return account{namespace: namespace}
	}
	return account{}
}

func (t *Tracker) mayUpdateStatus(ctx context.Context, key account, namespace string) (bool, error) {
	user := authnv1.UserInfo{
		Username: userPrefix + key.namespace + ":" + key.name,
		Groups:   []string{"system:serviceaccounts", groupPrefix + key.namespace, "system:authenticated"},
	}
	request := auth.AccessReview(user, auth.OnRay(namespace, names.RayClusters, accesskey.Right{Verb: "update", Subresource: "status"}))
	review, err := t.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, request, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
