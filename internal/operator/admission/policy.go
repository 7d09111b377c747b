package admission

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/protect/policy"
)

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
