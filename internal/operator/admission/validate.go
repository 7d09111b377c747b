package admission

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/protect/admit"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/raytoken"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// maxRefusals keeps an answer short whatever the request holds.
const maxRefusals = 50

func (w *Webhooks) validate(ctx context.Context, v *cache.View, request admission.Request) (admission.Response, error) {
	coverage, err := v.PolicyFor(ctx, request.Namespace)
	if err != nil {
		return admission.Response{}, err
	}
	next, err := w.admitRequest(ctx, v, coverage, request.Kind.Kind, request.Object.Raw)
	if err != nil {
		return admission.Response{}, err
	}
	var old *admit.Request
	if len(request.OldObject.Raw) > 0 {
		if old, err = w.admitRequest(ctx, v, coverage, request.Kind.Kind, request.OldObject.Raw); err != nil {
			return admission.Response{}, err
		}
	}
	refusals, warnings := admit.Decide(*next, old)
	return validationResponse(request, refusals).WithWarnings(warnings...), nil
}

// admitRequest goes by the spec, and not by running pods: an author answers for what they wrote.
func (w *Webhooks) admitRequest(ctx context.Context, v *cache.View, coverage cache.Coverage, kind string, raw []byte) (*admit.Request, error) {
	object, err := rayobject.Decode(kind, raw)
	if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", kind, err)
	}
	request := &admit.Request{Object: object, IsCA: func(secret string) bool {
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
