package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/raytoken"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// SharedToken is the change of a cluster's token to that of a cluster with which it has trust. Its zero value is none.
type SharedToken struct {
	// Secret is KubeRay's, with the new token.
	Secret *corev1.Secret
	Err    error
}

func (t SharedToken) stage() Stage {
	stage := Stage{Step: StepCA, Err: t.Err}
	if t.Secret != nil {
		stage.Write = listOf(t.Secret)
	}
	return stage
}

// MayChangeToken reports whether no pod can read the cluster's token before this reconcile has ended.
// That is so while it is suspended, and while its pods wait for their CA.
func (in ClusterInput) MayChangeToken() bool {
	if in.Settings == nil || in.Settings.Admission.OpenPorts == v1alpha1.AdmissionRefuse || rayspec.AuthOf(in.Ray).TokenSecret == "" {
		return false
	}
	if rayspec.Suspended(&in.Ray.Spec) {
		return len(in.Pods) == 0
	}
	hasStarted := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }
	return in.Encryption.InUse && in.CA.Stored == nil && !slices.ContainsFunc(in.Pods, hasStarted)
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

// WhyNoTokenTest says why the operator cannot call the dashboard, or is empty.
func (in ClusterInput) WhyNoTokenTest() string {
	switch {
	case !in.Operator.OnPodNetwork:
		return "the operator does not run on the pod network"
	case in.DashboardBlocker != "":
		return "its dashboard does not listen on the pod's address"
	default:
		return ""
	}
}
