package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

// clockSkew lets a client whose clock is ahead ask for the longest life. The key's status still ends it on time.
const clockSkew = 5 * time.Minute

// admitKey fills in a new key's creator. That proves nothing, since any pod can call the webhook with a made-up user.
// The proof comes from the keys guard.
func admitKey(ctx context.Context, v *cache.View, request admission.Request) (admission.Response, error) {
	var key v1alpha1.RayAccessKey
	if err := lenient.Decode(request.Object.Raw, &key); err != nil {
		return admission.Response{}, fmt.Errorf("reading the RayAccessKey: %w", err)
	}
	coverage, err := v.PolicyFor(ctx, request.Namespace)
	if err != nil {
		return admission.Response{}, err
	}
	refusals := keyRefusals(&key, request.UserInfo.Username, coverage.Settings, time.Now())
	if v.CountKeys(request.Namespace) >= accesskey.MaxPerNamespace {
		remedy := fmt.Sprintf("a namespace can have %d keys, also revoked ones; delete some", accesskey.MaxPerNamespace)
		refusals = append(refusals, field.Forbidden(field.NewPath("metadata", "namespace"), remedy))
	}
	if len(refusals) > 0 {
		return validationResponse(request, refusals), nil
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/spec/creator", request.UserInfo)), nil
}

func keyRefusals(key *v1alpha1.RayAccessKey, user string, settings *policy.Settings, now time.Time) field.ErrorList {
	namespace := field.NewPath("metadata", "namespace")
	expires := field.NewPath("spec", "expires")
	expiry := key.Spec.Expires.UTC().Format(time.RFC3339)
	var refusal *field.Error
	switch {
	case settings == nil:
		refusal = field.Forbidden(namespace, "no RayGuardPolicy selects it, so no proxy would accept the key; ask an admin for a policy")
	case settings.KeyLifetime == 0:
		refusal = field.Forbidden(namespace, "its RayGuardPolicy turns keys off; use a token, or ask an admin to set the policy's keys.maxLifetime")
	case !key.Spec.Service && key.Spec.Creator == nil && isDelivered(key, user):
		refusal = field.Forbidden(field.NewPath("spec", "service"), "a personal key would act as the tool that applies it; "+
			"set this field to true for a key that lives in Git, or use kubectl rayguard key create")
	case !key.Spec.Service && key.Spec.Creator != nil && key.Spec.Creator.Username != user:
		// A restore from a backup would otherwise give an old secret the rights of whoever restores it.
		refusal = field.Forbidden(field.NewPath("spec", "creator"),
			"a key acts as the user who stores it, and cannot be copied or restored for another; make a new key")
	case key.Spec.Expires.IsZero():
		refusal = field.Required(expires, "write a time such as "+now.Add(time.Hour).UTC().Format(time.RFC3339))
	case !key.Spec.Expires.After(now):
		refusal = field.Invalid(expires, expiry, "it has passed; choose a later time")
	case key.Spec.Expires.After(now.Add(settings.KeyLifetime + clockSkew)):
		refusal = field.Invalid(expires, expiry,
			fmt.Sprintf("the policy's keys.maxLifetime is %s; choose an earlier time, or a shorter --valid-for", settings.KeyLifetime))
	default:
		return nil
	}
	return field.ErrorList{refusal}
}

// toolMarks are in the names of the labels and annotations by which delivery tools know their objects.
var toolMarks = []string{"argoproj.io/", "fluxcd.io/", "helm.sh/", "app.kubernetes.io/instance"}

// isDelivered reports whether a manifest comes from a program, and not from a person's own hand.
func isDelivered(key *v1alpha1.RayAccessKey, user string) bool {
	marks := slices.Concat(slices.Collect(maps.Keys(key.Labels)), slices.Collect(maps.Keys(key.Annotations)))
	isMarked := slices.ContainsFunc(marks, func(name string) bool {
		return slices.ContainsFunc(toolMarks, func(mark string) bool { return strings.Contains(name, mark) })
	})
	return isMarked || strings.HasPrefix(user, accesskey.AccountPrefix)
}
