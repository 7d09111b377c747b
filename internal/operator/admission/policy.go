package admission

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/protect/policy"
)

// tidyPolicy removes an oidc block that names no client. OpenShift's console sends one, made of defaults, with every policy.
// The schema cannot be made to accept it, because OLM v1 refuses an upgrade that changes a default or a validation rule.
func tidyPolicy(_ context.Context, request admission.Request) (admission.Response, error) {
	var decoded v1alpha1.RayGuardPolicy
	err := lenient.Decode(request.Object.Raw, &decoded) // The schema reports what cannot be read.
	if oidc := decoded.Spec.Dashboard.OIDC; err == nil && oidc != nil && oidc.Issuer+oidc.ClientID+oidc.SecretName == "" {
		return admission.Patched("", webhook.JSONPatchOp{Operation: "remove", Path: "/spec/dashboard/oidc"}), nil
	}
	return admission.Allowed(""), nil
}

// validatePolicy refuses the faults that a request introduces, so that a stored policy can be mended one fault at a time.
func (w *Webhooks) validatePolicy(ctx context.Context, request admission.Request) (admission.Response, error) {
	var stored v1alpha1.RayGuardPolicyList
	if v := w.View(); v != nil { // A policy can be applied while the operator starts.
		if err := v.Cache.List(ctx, &stored); err != nil {
			return admission.Response{}, err
		}
	}
	faultsOf := func(p *v1alpha1.RayGuardPolicy) field.ErrorList {
		_, faults := policy.Check(p)
		return append(faults.All(), policy.FrontDoorConflict(p, stored.Items)...)
	}

	var next, old v1alpha1.RayGuardPolicy
	err := lenient.Decode(request.Object.Raw, &next)
	if err == nil && len(request.OldObject.Raw) > 0 {
		err = lenient.Decode(request.OldObject.Raw, &old)
	}
	if err != nil {
		return admission.Response{}, fmt.Errorf("reading the RayGuardPolicy: %w", err)
	}
	faults := faultsOf(&next)
	for _, known := range faultsOf(&old) { // The path is left out, since items may move.
		isKnown := func(fault *field.Error) bool { return fault.ErrorBody() == known.ErrorBody() }
		if i := slices.IndexFunc(faults, isKnown); i >= 0 {
			faults = slices.Delete(faults, i, i+1)
		}
	}

	response := validationResponse(request, faults)
	if warning := policy.WhyNoRelay(&next.Spec); warning != "" {
		response.Warnings = []string{warning}
	}
	return response, nil
}
