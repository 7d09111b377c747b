package admission

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/internal/findings"
	"github.com/rayguard/rayguard/internal/operator/cache"
)

// maxRefusals keeps an answer short whatever the request holds.
const maxRefusals = 50

func (w *Webhooks) validate(ctx context.Context, v *cache.View, request admission.Request) (admission.Response, error) {
	coverage, coverageErr := v.PolicyFor(ctx, request.Namespace)
	others, err := v.OtherPolicies(ctx, request.Namespace)
	if err := errors.Join(coverageErr, err); err != nil {
		return admission.Response{}, err
	}
	decode := func(raw []byte) (*findings.Subject, error) {
		subject, err := findings.Decode(request.Kind.Kind, raw)
		subject.Namespace, subject.OtherPolicies = coverage.Namespace, others
		subject.IsCA = func(secret string) bool {
			return v.IsCASecret(ctx, client.ObjectKey{Namespace: request.Namespace, Name: secret})
		}
		return &subject, err
	}
	subject, err := decode(request.Object.Raw)
	var old *findings.Subject
	if err == nil && len(request.OldObject.Raw) > 0 {
		old, err = decode(request.OldObject.Raw)
	}
	if err != nil {
		return admission.Response{}, fmt.Errorf("reading the %s: %w", request.Kind.Kind, err)
	}
	refusals, warnings := findings.Review(*subject, old, coverage.Settings)
	return validationResponse(request, refusals).WithWarnings(warnings...), nil
}
