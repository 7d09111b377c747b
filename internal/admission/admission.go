// Package admission holds the webhooks: one gives Ray's pods certificates, the
// other refuses Ray specs that cannot work or would get round the policy.
package admission

import (
	"context"
	"errors"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/internal/view"
)

// +kubebuilder:webhookconfiguration:mutating=true,name=rayguard
// +kubebuilder:webhookconfiguration:mutating=false,name=rayguard

// The pod webhook's object selector is added in config/webhook, since markers cannot express it.
// +kubebuilder:webhook:name=pods.rayguard.io,path=/mutate-pods,mutating=true,failurePolicy=fail,reinvocationPolicy=IfNeeded,sideEffects=None,serviceName=rayguard-webhooks,serviceNamespace=rayguard-system,groups="",resources=pods,verbs=create,versions=v1,admissionReviewVersions=v1,timeoutSeconds=10
// +kubebuilder:webhook:name=create.rayguard.io,path=/validate-ray,mutating=false,failurePolicy=fail,sideEffects=None,serviceName=rayguard-webhooks,serviceNamespace=rayguard-system,groups=ray.io,resources=rayclusters;rayjobs;rayservices,verbs=create,versions=v1,admissionReviewVersions=v1,timeoutSeconds=10
// An outage must never block scaling, suspending or deleting.
// +kubebuilder:webhook:name=update.rayguard.io,path=/validate-ray,mutating=false,failurePolicy=ignore,sideEffects=None,serviceName=rayguard-webhooks,serviceNamespace=rayguard-system,groups=ray.io,resources=rayclusters;rayjobs;rayservices,verbs=update,versions=v1,admissionReviewVersions=v1,timeoutSeconds=3

var errStarting = errors.New("rayguard is starting; try again in a moment")

// Webhooks answers from the current view.
type Webhooks struct {
	// View returns nil until the caches have synced.
	View    func() *view.View
	Image   string
	Results *prometheus.CounterVec
}

// Register adds the webhooks to server.
func (w *Webhooks) Register(server webhook.Server) {
	server.Register("/mutate-pods", w.counted("pods", w.mutatePod))
	server.Register("/validate-ray", w.counted("validation", w.validate))
}

type handle func(context.Context, *view.View, admission.Request) (admission.Response, error)

func (w *Webhooks) counted(name string, answer handle) http.Handler {
	return &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
		response, err := admission.Response{}, errStarting
		if v := w.View(); v != nil {
			response, err = answer(ctx, v, request)
		}
		result := "allowed"
		switch {
		case err != nil:
			result, response = "error", admission.Errored(http.StatusInternalServerError, err)
			// An answer that refuses is no failure to the API server, so failing open is up to us.
			response.Allowed = len(request.OldObject.Raw) > 0
		case !response.Allowed:
			result = "refused"
		case len(response.Patches) > 0:
			result = "patched"
		case len(response.Warnings) > 0:
			result = "warned"
		}
		w.Results.WithLabelValues(name, result).Inc()
		return response
	})}
}
