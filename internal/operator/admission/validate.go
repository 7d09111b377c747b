package admission

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/shared/encryption"
	"github.com/rayguard/rayguard/internal/shared/findings"
	"github.com/rayguard/rayguard/internal/shared/isolation"
	"github.com/rayguard/rayguard/internal/shared/rayobject"
	"github.com/rayguard/rayguard/internal/shared/rayspec"
	"github.com/rayguard/rayguard/internal/shared/raytoken"
	"github.com/rayguard/rayguard/internal/shared/review"
)

// maxRefusals keeps an answer short whatever the request holds.
const maxRefusals = 50

func (w *Webhooks) validate(ctx context.Context, v *cache.View, request admission.Request) (admission.Response, error) {
	coverage, err := v.PolicyFor(ctx, request.Namespace)
	if err != nil {
		return admission.Response{}, err
	}
	next, err := w.reviewRequest(ctx, v, coverage, request.Kind.Kind, request.Object.Raw)
	if err != nil {
		return admission.Response{}, err
	}
	var old *review.Request
	if len(request.OldObject.Raw) > 0 {
		if old, err = w.reviewRequest(ctx, v, coverage, request.Kind.Kind, request.OldObject.Raw); err != nil {
			return admission.Response{}, err
		}
	}
	refusals, warnings := review.Review(*next, old)
	return validationResponse(request, refusals).WithWarnings(warnings...), nil
}

// reviewRequest goes by the spec, and not by running pods: an author answers for what they wrote.
func (w *Webhooks) reviewRequest(ctx context.Context, v *cache.View, coverage cache.Coverage, kind string, raw []byte) (*review.Request, error) {
	object, err := rayobject.Decode(kind, raw)
	if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", kind, err)
	}
	request := &review.Request{Object: object, IsCA: func(secret string) bool {
		return v.IsCASecret(ctx, client.ObjectKey{Namespace: coverage.Namespace.Name, Name: secret})
	}}
	if coverage.Settings == nil {
		return request, nil
	}
	if object.Selected != "" {
		selected, err := v.Cluster(ctx, client.ObjectKey{Namespace: coverage.Namespace.Name, Name: object.Selected})
		if err == nil { // For a cluster that comes later, the operator reports the same.
			request.Selection = findings.SelectionRefusals(rayspec.Declared(selected), coverage.Settings)
		}
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	if object.Spec == nil {
		return request, nil
	}
	if kind != rayspec.KindRayCluster { // That has been through addToken.
		object = raytoken.Predict(object, coverage.Settings)
	}
	in := isolation.Input{Cluster: object.Cluster(nil), Settings: coverage.Settings, Steps: isolation.OperatorSteps}
	in.Encryption = encryption.Decide(encryption.Offer{Policy: in.Settings.TLS, Webhooks: true}, in.Cluster, v1alpha1.RayAccessStatus{})
	in.Stored, err = v.NetworkPolicies(ctx, in.Cluster)
	request.Subject = new(findings.Predict(object, in, coverage.Namespace))
	return request, err
}
