package admission

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/lenient"
	"github.com/rayguard/rayguard/internal/policy"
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
func validatePolicy(_ context.Context, request admission.Request) (admission.Response, error) {
	faults, err := faultsOf(request.Object.Raw)
	var known field.ErrorList
	if err == nil && len(request.OldObject.Raw) > 0 {
		known, err = faultsOf(request.OldObject.Raw)
	}
	if err != nil {
		return admission.Response{}, fmt.Errorf("reading the RayGuardPolicy: %w", err)
	}
	for _, old := range known { // The path is left out, since items may move.
		if i := slices.IndexFunc(faults, func(fault *field.Error) bool { return fault.ErrorBody() == old.ErrorBody() }); i >= 0 {
			faults = slices.Delete(faults, i, i+1)
		}
	}
	return validationResponse(request, faults), nil
}

func faultsOf(raw []byte) (field.ErrorList, error) {
	var decoded v1alpha1.RayGuardPolicy
	err := lenient.Decode(raw, &decoded)
	_, faults := policy.Check(&decoded)
	return faults.All(), err
}
