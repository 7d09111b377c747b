package kuberay

import (
	"context"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const (
	requestTimeout = 10 * time.Second
	// A tenant can bind any account in its own namespace. This bounds what that costs.
	maxLocalQuestions = 8
)

// question is whether an account may update RayCluster status in a namespace, or in all.
type question struct {
	account       account
	namespace     string
	answer        *answer
	longestDenial time.Duration
}

// dueQuestions puts those first that were never asked, so that asking about impostors again delays no one.
func (t *Tracker) dueQuestions(now time.Time) []question {
	var first, again []question
	add := func(known *answer, key account, namespace string, longestDenial time.Duration) {
		due := question{account: key, namespace: namespace, answer: known, longestDenial: longestDenial}
		if !known.given {
			first = append(first, due)
		} else if now.After(known.due) {
			again = append(again, due)
		}
	}
	for key, known := range t.candidates {
		add(&known.everywhere, key, metav1.NamespaceAll, maxAge)
	}
	for namespace, state := range t.namespaces {
		for key, known := range t.candidates {
			if state.local[key] == nil && known.everywhere.isDenial() && state.binds(key) && len(state.local) < maxLocalQuestions {
				state.local[key] = &answer{}
			}
		}
		for key, known := range state.local {
			add(known, key, namespace, maxLocalDenial)
		}
	}
	return append(first, again...)
}

// ask leaves what the rate does not allow for the next tick.
func (t *Tracker) ask(ctx context.Context, questions []question) {
	for _, q := range questions {
		if !t.limiter.Allow() {
			return
		}
		allowed, err := t.mayUpdateStatus(ctx, q.account, q.namespace)
		if err != nil {
			if ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "cannot check a KubeRay operator's rights; keeping the last answer")
			}
			t.limiter.ReserveN(time.Now(), requestBurst) // A pause of some seconds.
			return
		}
		t.mu.Lock()
		q.answer.record(allowed, time.Now(), q.longestDenial)
		t.mu.Unlock()
	}
}

func (t *Tracker) mayUpdateStatus(ctx context.Context, key account, namespace string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	user := authnv1.UserInfo{
		Username: accesskey.AccountPrefix + key.Namespace + ":" + key.Name,
		Groups:   []string{"system:serviceaccounts", "system:serviceaccounts:" + key.Namespace, "system:authenticated"},
	}
	request := auth.AccessReview(user, auth.OnRay(namespace, names.RayClusters, accesskey.Right{Verb: "update", Subresource: "status"}))
	review, err := t.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, request, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
