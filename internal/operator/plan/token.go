package plan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/raytoken"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// maxRayTokenSize bounds what a tenant can put into the Shared proxy's memory.
const maxRayTokenSize = 4 << 10

// SharedToken holds the Secrets with the tokens of a cluster, and of one with which it has trust. Either may be nil.
type SharedToken struct {
	Ours, Theirs *corev1.Secret
	Err          error
}

// MayChangeToken reports whether the cluster's token may still be unread: while it is suspended, and before it has a CA.
func (in ClusterInput) MayChangeToken() bool {
	if in.Settings == nil || in.Settings.Admission.OpenPorts == v1alpha1.AdmissionRefuse || rayspec.AuthOf(in.Ray).TokenSecret == "" {
		return false
	}
	if rayspec.Suspended(&in.Ray.Spec) {
		return len(in.Pods) == 0
	}
	hasStarted := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }
	return in.StoredCA == nil && !slices.ContainsFunc(in.Pods, hasStarted)
}

// shareToken gives a cluster its partner's token. Ray's clients know only one, so that is the only way for the jobs of one to call the other.
func shareToken(in ClusterInput, state encryption.State) Stage {
	if !state.InUse && !rayspec.Suspended(&in.Ray.Spec) { // No pod waits for a CA, so one may read the token at any moment.
		return Stage{Step: StepCA}
	}
	stage := Stage{Step: StepCA, Err: in.SharedToken.Err}
	ours := in.SharedToken.Ours
	token := dataOf(in.SharedToken.Theirs)[rayspec.AuthTokenKey]
	isKubeRays := len(dataOf(ours)) > 0 && rayspec.ClusterUID(ours) == in.Ray.UID // An owner's Secret stays as it is.
	if isKubeRays && len(token) > 0 && !bytes.Equal(token, ours.Data[rayspec.AuthTokenKey]) {
		ours = ours.DeepCopy()
		ours.Data[rayspec.AuthTokenKey] = token
		stage.Write = listOf(ours)
	}
	return stage
}

// RayToken is the Secret of Ray's token mode. It is read only if NeedsRayToken.
type RayToken struct {
	Secret *corev1.Secret
	Err    error
}

// NeedsRayToken reports whether the site lacks the token. A head reads its token at start, so we read it once for each head.
func (in ClusterInput) NeedsRayToken() bool {
	return in.Shared.Keys != nil && in.Pods.Head() != nil && in.Auth.TokenSecret != "" && in.sealedToken() == ""
}

// sealedToken is empty unless the site has the token of the head that runs now, under the proxy's current key.
func (in ClusterInput) sealedToken() string {
	box, err := seal.New(dataOf(in.Shared.Keys)[proxyconfig.CookieKeyFile])
	i := slices.IndexFunc(in.Host, isA[*v1alpha1.RayGuardSite])
	if err != nil || i < 0 {
		return ""
	}
	stored := ptr.Deref(in.Host[i].(*v1alpha1.RayGuardSite).Spec.Cluster, v1alpha1.SiteCluster{})
	if _, err := box.Open(proxyconfig.TokenPurpose(in.Ray.UID), stored.RayToken); err != nil || stored.TokenFor != in.Pods.Head().UID {
		return ""
	}
	return stored.RayToken
}

// addRayToken seals the token with the Shared proxy's key, so that the proxy needs no right to read tenants' Secrets.
func addRayToken(in ClusterInput, site *v1alpha1.SiteCluster) error {
	head := in.Pods.Head()
	if head == nil || in.Auth.TokenSecret == "" || in.Shared.Keys == nil {
		return nil
	}
	site.TokenFor = head.UID
	site.RayToken = in.sealedToken()
	if site.RayToken != "" {
		return nil
	}
	box, err := seal.New(in.Shared.Keys.Data[proxyconfig.CookieKeyFile])
	token := bytes.TrimSpace(dataOf(in.RayToken.Secret)[rayspec.AuthTokenKey])
	failure := &WriteError{Kind: "Secret", Name: in.Auth.TokenSecret}
	switch {
	case err != nil:
		return fmt.Errorf("reading the Shared proxy's Secret: %w", err)
	case in.RayToken.Secret == nil:
		failure.Err = cmp.Or(in.RayToken.Err, errors.New("it is not found"))
	case len(token) > maxRayTokenSize:
		failure.Err = fmt.Errorf("its key %s holds more than %d bytes, which is no token of Ray's", rayspec.AuthTokenKey, maxRayTokenSize)
	default:
		site.RayToken = box.Seal(proxyconfig.TokenPurpose(in.Ray.UID), token)
		return nil
	}
	return failure
}

// IgnoresToken reports whether the head has answered a call without the token that it was given.
func (in ClusterInput) IgnoresToken() bool {
	return in.TokenTest != nil && in.TokenTest.Result == v1alpha1.HeadAccepted
}

// WithholdsKubeRay reports whether KubeRay is kept from a head that checks no token, although a RayJob or RayService needs it.
// A parent's cluster that was admitted without a token keeps running.
func (in ClusterInput) WithholdsKubeRay() bool {
	if !in.NeedsKubeRay() || !in.Settings.KubeRayNeedsToken() {
		return false
	}
	isOnlySelected := rayspec.Parent(in.Ray) == nil
	return in.IgnoresToken() || (isOnlySelected && raytoken.WhyAbsent(in.Cluster, in.Settings) != "")
}
