// Package encryption decides whether a cluster's pods get certificates, and whether the cluster is encrypted.
// The pod webhook, the reconciler, check and audit all ask it, so they cannot disagree. It does no I/O.
package encryption

import (
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// Plan says whether a cluster's pods get certificates from rayguard.
type Plan struct {
	// Wanted is true if a cluster that started now would get them.
	Wanted bool
	// InUse is true if the next pod needs one. Ray cannot mix TLS and plain pods, so running pods override Wanted.
	InUse bool
	// Foreign is true if something else, such as OpenShift AI, puts TLS on the pods and not into the spec.
	Foreign bool
}

// Offer is what rayguard can give to a namespace's clusters.
type Offer struct {
	// Policy is whether a policy asks for TLS, and Webhooks whether the pod webhook sees the namespace.
	Policy, Webhooks bool
}

// PlanFor decides the Plan of a cluster. It works from a Tally, so its cost does not grow with the number of pods.
func PlanFor(offer Offer, spec *rayv1.RayClusterSpec, pods rayspec.Tally) Plan {
	unset := rayspec.ClusterTLS(spec) == rayspec.TLSUnset
	if unset && pods.OwnTLS() {
		return Plan{Foreign: true}
	}
	wanted := offer.Webhooks && offer.Policy && unset
	return Plan{Wanted: wanted, InUse: offer.Webhooks && pods.UseTLS(wanted)}
}

// Verdict says whether Ray's gRPC ports demand a certificate, from whomever.
type Verdict int

// The verdicts.
const (
	Plain Verdict = iota
	// Unknown is for TLS settings of someone else's whose effect cannot be read.
	Unknown
	// Untested is for a head with a certificate from rayguard, which its command may keep Ray from using.
	Untested
	Encrypted
)

// State is all that is decided about a cluster's encryption.
type State struct {
	Plan
	Verdict Verdict
	// FailedTest is set if the head has accepted a caller without a certificate.
	FailedTest bool
	// NeedsTest is set if only a test connection can show that the head demands a certificate.
	NeedsTest bool
	// Certified is set if every head has a certificate from rayguard and its label, and none has failed the test.
	Certified bool
}

// Decide returns a cluster's State. known is the status of its RayAccess, which may be empty.
func Decide(offer Offer, cluster rayspec.Cluster, known v1alpha1.RayAccessStatus) State {
	spec := &cluster.Ray.Spec
	// A CA of ours would mislead the CodeFlare SDK. If the annotation is wrong, the first pod gets a certificate, and the CA is made and kept.
	isNew := len(cluster.Pods) == 0 && known.CAExpiry == nil
	if isNew && rayspec.UnderOpenShiftAI(cluster.Ray) && rayspec.ClusterTLS(spec) == rayspec.TLSUnset {
		return State{Plan: Plan{Foreign: true}, Verdict: Unknown}
	}
	state := State{Plan: PlanFor(offer, spec, cluster.Pods.Tally())}
	test := ptr.Deref(known.TLSTest, v1alpha1.HeadTest{})
	head := cluster.Pods.Head()
	tested := head != nil && known.TLSTest != nil && head.UID == test.Head
	if state.InUse {
		// What turned TLS off in one head, such as its image, may do so in the next.
		state.NeedsTest = cluster.HeadRunsOwnCommand() || known.TLSTest != nil
		state.FailedTest = tested && test.Result == v1alpha1.HeadAccepted
		state.Certified = !state.FailedTest && headsAreCertified(cluster)
	}
	state.Verdict = byVariables(state.Plan, cluster)
	switch {
	case state.FailedTest:
		state.Verdict = Plain
	case state.Verdict == Encrypted && state.NeedsTest && !tested:
		state.Verdict = Untested
	}
	return state
}

// ClientPortIsSafe reports whether the head's client port may be opened to callers who have not signed in.
func (s State) ClientPortIsSafe() bool { return s.Certified && s.Verdict == Encrypted }

// HeadUsesOurTLS reports whether the proxy must speak TLS to the client port.
func (s State) HeadUsesOurTLS() bool { return s.InUse && !s.FailedTest }

// headsAreCertified reports whether each live head has a certificate and the TLS label, and no ending head has the label alone.
// The client port's NetworkPolicy selects heads by that label.
func headsAreCertified(cluster rayspec.Cluster) bool {
	unfit := func(pod *corev1.Pod) bool { return rayspec.IsHead(pod) && !rayspec.MayOpenClientPort(pod) }
	forged := func(pod *corev1.Pod) bool { return unfit(pod) && rayspec.HasTLSLabel(pod) }
	return !slices.ContainsFunc(cluster.Pods, unfit) && !slices.ContainsFunc(cluster.Ending, forged)
}

// byVariables goes by the pods, and by the spec only where there are none.
func byVariables(plan Plan, cluster rayspec.Cluster) Verdict {
	verdicts := map[rayspec.TLSChoice]Verdict{rayspec.TLSOwn: Encrypted, rayspec.TLSOwnUnknown: Unknown}
	if len(cluster.Pods) == 0 && !plan.InUse {
		return verdicts[rayspec.ClusterTLS(&cluster.Ray.Spec)]
	}
	weakest := Encrypted
	for _, pod := range cluster.Pods {
		weakest = min(weakest, verdicts[rayspec.PodTLS(pod)])
	}
	return weakest
}
