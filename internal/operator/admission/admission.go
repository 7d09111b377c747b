// Package admission holds the webhooks. One gives RayClusters Ray's token mode, one gives Ray's pods their credentials, and one gives
// other pods the sidecar. One refuses Ray specs that cannot work or would get round the policy, one checks policies,
// and others fill in the creator of a Ray object or a key.
//
// The pod webhook patches only what it adds, so unknown fields survive. The Ray container, wait-gcs-ready and autoscaler get the
// certificate's volume and Ray's TLS variables. It also labels the pod, with a digest of any command of its own. The client port's
// NetworkPolicy selects those labels, so the port stays closed on an untested head even if the operator is slow.
package admission

import (
	"context"
	"errors"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/render"
)

// +kubebuilder:webhookconfiguration:mutating=true,name=rayguard
// +kubebuilder:webhookconfiguration:mutating=false,name=rayguard

// The pod webhooks' object selectors are added in config/webhook, since markers cannot express them.
// +kubebuilder:webhook:name=connect.rayguard.io,path=/connect-pods,mutating=true,failurePolicy=fail,reinvocationPolicy=IfNeeded,sideEffects=None,serviceName=rayguard-webhooks,serviceNamespace=rayguard-system,groups="",resources=pods,verbs=create,versions=v1,admissionReviewVersions=v1,timeoutSeconds=10
// +kubebuilder:webhook:name=pods.rayguard.io,path=/mutate-pods,mutating=true,failurePolicy=fail,reinvocationPolicy=IfNeeded,sideEffects=None,serviceName=rayguard-webhooks,serviceNamespace=rayguard-system,groups="",resources=pods,verbs=create,versions=v1,admissionReviewVersions=v1,timeoutSeconds=10
// +kubebuilder:webhook:name=add-token.rayguard.io,path=/add-token,mutating=true,failurePolicy=fail,sideEffects=None,serviceName=rayguard-webhooks,serviceNamespace=rayguard-system,groups=ray.io,resources=rayclusters,verbs=create,versions=v1,admissionReviewVersions=v1,timeoutSeconds=10
// +kubebuilder:webhook:name=add-creator.rayguard.io,path=/add-creator,mutating=true,failurePolicy=fail,sideEffects=None,serviceName=rayguard-webhooks,serviceNamespace=rayguard-system,groups=ray.io,resources=rayclusters;raycronjobs;rayjobs;rayservices,verbs=create,versions=v1,admissionReviewVersions=v1,timeoutSeconds=10
// +kubebuilder:webhook:name=create.rayguard.io,path=/validate-ray,mutating=false,failurePolicy=fail,sideEffects=None,serviceName=rayguard-webhooks,serviceNamespace=rayguard-system,groups=ray.io,resources=rayclusters;raycronjobs;rayjobs;rayservices,verbs=create,versions=v1,admissionReviewVersions=v1,timeoutSeconds=10
// An outage must never block scaling, suspending or deleting.
// +kubebuilder:webhook:name=keep-token.rayguard.io,path=/keep-token,mutating=true,failurePolicy=ignore,sideEffects=None,serviceName=rayguard-webhooks,serviceNamespace=rayguard-system,groups=ray.io,resources=rayclusters,verbs=update,versions=v1,admissionReviewVersions=v1,timeoutSeconds=3
// +kubebuilder:webhook:name=keep-creator.rayguard.io,path=/keep-creator,mutating=true,failurePolicy=ignore,sideEffects=None,serviceName=rayguard-webhooks,serviceNamespace=rayguard-system,groups=ray.io,resources=rayclusters;raycronjobs;rayjobs;rayservices,verbs=update,versions=v1,admissionReviewVersions=v1,timeoutSeconds=3
// +kubebuilder:webhook:name=update.rayguard.io,path=/validate-ray,mutating=false,failurePolicy=ignore,sideEffects=None,serviceName=rayguard-webhooks,serviceNamespace=rayguard-system,groups=ray.io,resources=rayclusters;raycronjobs;rayjobs;rayservices,verbs=update,versions=v1,admissionReviewVersions=v1,timeoutSeconds=3
// A policy can be applied along with the operator, before that runs. A faulty one that gets in costs only its faulty part.
// +kubebuilder:webhook:name=policies.rayguard.io,path=/validate-policy,mutating=false,failurePolicy=ignore,sideEffects=None,serviceName=rayguard-webhooks,serviceNamespace=rayguard-system,groups=rayguard.io,resources=rayguardpolicies,verbs=create;update,versions=v1alpha1,admissionReviewVersions=v1,timeoutSeconds=10
// +kubebuilder:webhook:name=keys.rayguard.io,path=/admit-key,mutating=true,failurePolicy=fail,sideEffects=None,serviceName=rayguard-webhooks,serviceNamespace=rayguard-system,groups=rayguard.io,resources=rayaccesskeys,verbs=create,versions=v1alpha1,admissionReviewVersions=v1,timeoutSeconds=10

var errStarting = errors.New("rayguard is starting; try again in a moment")

// Webhooks answers from the current view.
type Webhooks struct {
	// View returns nil until the caches have synced.
	View     func() *cache.View
	Operator render.Operator
	Results  *prometheus.CounterVec
}

// Register adds the webhooks to server.
func (w *Webhooks) Register(server webhook.Server) {
	g := newGate()
	server.Register("/mutate-pods", g.forLarge(w.counted("pods", w.withView(w.mutatePod))))
	server.Register("/connect-pods", g.forLarge(w.counted("connect", w.withView(w.connectPod))))
	server.Register("/add-token", g.forLarge(w.counted("token", w.withView(addToken))))
	server.Register("/keep-token", g.forLarge(w.counted("token", w.withView(keepToken))))
	server.Register("/add-creator", g.forLarge(w.counted("creator", w.withView(stampCreator))))
	server.Register("/keep-creator", g.forLarge(w.counted("creator", keepCreator)))
	server.Register("/validate-ray", g.forAll(w.counted("validation", w.withView(w.validate))))
	server.Register("/admit-key", g.forLarge(w.counted("keys", w.withView(admitKey))))
	server.Register("/validate-policy", g.forLarge(w.counted("policies", w.validatePolicy)))
}

type handle func(context.Context, admission.Request) (admission.Response, error)

func (w *Webhooks) withView(answer func(context.Context, *cache.View, admission.Request) (admission.Response, error)) handle {
	return func(ctx context.Context, request admission.Request) (admission.Response, error) {
		v := w.View()
		if v == nil {
			return admission.Response{}, errStarting
		}
		return answer(ctx, v, request)
	}
}

// validationResponse formats refusals as the API server formats its own.
func validationResponse(request admission.Request, refusals field.ErrorList) admission.Response {
	response := admission.Allowed("")
	if len(refusals) > 0 {
		kind := schema.GroupKind{Group: request.Kind.Group, Kind: request.Kind.Kind}
		response.Allowed = false
		shown := refusals[:min(len(refusals), maxRefusals)]
		response.Result = &apierrors.NewInvalid(kind, request.Name, shown).ErrStatus
	}
	return response
}

func (w *Webhooks) counted(name string, answer handle) *admission.Webhook {
	return &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
		response, err := answer(ctx, request)
		result := "allowed"
		switch {
		case err != nil:
			result = "error"
			response = admission.Errored(http.StatusInternalServerError, err)
			// failurePolicy does not apply to an error in an answer, so we let updates through ourselves.
			isUpdate := len(request.OldObject.Raw) > 0
			response.Allowed = isUpdate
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
