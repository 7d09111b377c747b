package auth

import (
	"context"
	"errors"
	"net/http"

	authzv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authzclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/rayguard/rayguard/internal/shared/rates"
)

// GuardMetrics admits callers who may get the non-resource URL /metrics, or who have one of the other rights.
func (r *Reviewer) GuardMetrics(next http.Handler, others ...Action) http.Handler {

	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		source := func() rates.Source { return rates.SourceOf(request, "metrics") }
		user, err := r.Authenticate(request.Context(), BearerToken(request), Scope{}, source)
		allowed := false
		if err == nil {
			allowed, err = r.mayGetMetricsURL(request.Context(), user, BearerToken(request))
		}
		if err == nil && !allowed {
			allowed, err = r.AllowedAny(request.Context(), user, others)
		}
		switch {
		case errors.Is(err, ErrBadToken):
			http.Error(w, "send a valid Kubernetes bearer token", http.StatusUnauthorized)
		case err != nil:
			http.Error(w, "the token cannot be checked now", http.StatusServiceUnavailable)
		case !allowed:
			http.Error(w, "bind the ClusterRole rayguard-metrics-reader to this account", http.StatusForbidden)
		default:
			next.ServeHTTP(w, request)
		}
	})
}

// mayGetMetricsURL lets the caller's own token ask where we may not, since a non-resource URL is in no namespace.
func (r *Reviewer) mayGetMetricsURL(ctx context.Context, user *User, token string) (bool, error) {
	action := Action{Verb: "get", Path: "/metrics"}
	if !r.options.OneNamespace {
		return r.Allowed(ctx, user, action)
	}
	asCaller := rest.CopyConfig(r.anonymous)
	asCaller.BearerToken = token
	asCaller.Timeout = ReviewTimeout
	api, err := authzclient.NewForConfig(asCaller)
	if err != nil {
		return false, err
	}
	question := &authzv1.SelfSubjectAccessReview{}
	question.Spec.NonResourceAttributes = &authzv1.NonResourceAttributes{Verb: action.Verb, Path: action.Path}
	review, err := api.SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
