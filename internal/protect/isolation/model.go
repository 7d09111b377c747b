package isolation

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Model answers who reaches a cluster's pods under a set of NetworkPolicies.
type Model struct {
	cluster    rayspec.Cluster
	encryption encryption.State
	network    reach.Network
	pods       []reach.Pod
	// intended holds the rules that rayguard means to have. It is empty where they are not known.
	intended reach.Network
	// needed are the peers that Ray or rayguard needs. They do not count as strangers.
	needed []peer
	// trusted are the clusters that the owner lets reach every port.
	trusted []peer
	// clientMayBeOpen is set where a certificate is all that the client port has to ask for.
	clientMayBeOpen bool
}

// Existing returns the model of the stored policies, for someone who does not know what rayguard intends.
func Existing(cluster rayspec.Cluster, state encryption.State, stored []*networkingv1.NetworkPolicy) Model {
	m := Model{
		cluster:         cluster,
		encryption:      state,
		network:         reach.Network{Policies: stored},
		clientMayBeOpen: state.ClientPortIsSafe(),
	}
	m.pods = distinctPods(cluster, state, m.network)
	return m
}

// Predict returns the model of what there will be once the rules are written.
func Predict(in Input, rules Rules) Model {
	return Verify(in, rules, Planned(in, rules))
}

// Verify returns the model of the policies that there are after the rules were written, which may differ from them.
func Verify(in Input, rules Rules, stored []*networkingv1.NetworkPolicy) Model {
	budget := in.budget()
	m := Model{
		cluster:         in.Cluster,
		encryption:      in.Encryption,
		network:         reach.Network{Policies: stored, Budget: budget},
		intended:        reach.Network{Policies: rules.All(), Budget: budget},
		needed:          slices.Concat(in.Needed.Proxies, in.Needed.Operator, in.kubeRay()),
		trusted:         in.trustedClusters(),
		clientMayBeOpen: in.Encryption.Certified && in.Settings.Client && in.Settings.Spec.Network.Peers.Client == nil,
	}
	storedAndIntended := reach.Network{Policies: slices.Concat(stored, m.intended.Policies), Budget: budget}
	m.pods = distinctPods(in.Cluster, in.Encryption, storedAndIntended)
	return m
}

// Incomplete reports whether the answers so far have left something out, because there was too much to compare.
func (m Model) Incomplete() bool {
	hasUnknownLabels := func(pod reach.Pod) bool { return pod.MoreLabels }
	return m.cluster.PastLimits || m.network.Budget.Exceeded() || slices.ContainsFunc(m.pods, hasUnknownLabels)
}

// Unrestricted returns the types of node on which no policy limits a pod's ingress, sorted.
func (m Model) Unrestricted() []string {
	types := sets.New[string]()
	for _, pod := range m.pods {
		if len(m.network.Restricting(pod)) == 0 && !m.network.Budget.Exceeded() {
			types.Insert(nodeType(pod))
		}
	}
	return sets.List(types)
}

// podsWith returns the pods on which a port may be in use.
func (m Model) podsWith(port int32) []reach.Pod {
	ports := m.cluster.Ports
	if port != ports.Dashboard && port != ports.Client && port != ports.GCS {
		return m.pods
	}
	return slices.DeleteFunc(slices.Clone(m.pods), func(pod reach.Pod) bool { return nodeType(pod) != names.NodeHead })
}

// Admits reports whether a source that is not one of the cluster's pods can connect to a port of some pod.
func (m Model) Admits(from reach.Source, port int32) bool { return m.Admitting(from, port).Exist() }

// Serves is Admits for a source without a certificate, which a port that demands one refuses.
func (m Model) Serves(from reach.Source, port int32) bool {
	usesTLS := (m.encryption.Wanted || m.encryption.HeadUsesOurTLS()) && !m.encryption.FailedTest
	demandsCertificate := port == m.cluster.Ports.Client && usesTLS
	return !demandsCertificate && m.Admits(from, port)
}

// Trusts reports whether a source is among the clusters that the owner has named.
func (m Model) Trusts(from reach.Source) bool {
	return slices.ContainsFunc(m.trusted, func(trusted peer) bool { return from(trusted, m.cluster.Ray.Namespace) })
}

// Strangers says who, beside the cluster's own pods and the callers that it needs, can connect to a port.
type Strangers struct {
	// Anyone is set if no policy applies to some pod.
	Anyone bool
	// Policies names those that admit them, sorted.
	Policies []string
}

// Exist reports whether there are any.
func (s Strangers) Exist() bool { return s.Anyone || len(s.Policies) > 0 }

// StrangersAt returns the strangers that can connect to a port.
func (m Model) StrangersAt(port int32) Strangers {
	return m.Admitting(func(candidate peer, _ string) bool { return !m.hasPeer(m.needed, candidate) }, port)
}

// Admitting says why a source that is not one of the cluster's pods can connect to a port, if it can.
func (m Model) Admitting(from reach.Source, port int32) Strangers {
	stranger := func(candidate peer, namespace string) bool {
		return !m.isOwnPods(candidate) && from(candidate, namespace)
	}
	var found Strangers
	policies := sets.New[string]()
	for _, pod := range m.podsWith(port) {
		found.Anyone = found.Anyone || (!m.network.Isolates(pod) && !m.network.Budget.Exceeded())
		for rule := range m.network.Rules(pod) {
			if rule.Opens(port) && rule.Admits(stranger) {
				policies.Insert(rule.Policy.Name)
			}
		}
	}
	found.Policies = sets.List(policies)
	return found
}

func (m Model) isOwnPods(candidate peer) bool {
	ray := m.cluster.Ray
	return reach.IsLocal(candidate, ray.Namespace) && reach.Pinned(candidate.PodSelector, names.LabelRayCluster) == ray.Name
}

// stepsPerPeer is what comparing two peers takes from the budget.
const stepsPerPeer = 20

func (m Model) hasPeer(peers []peer, wanted peer) bool {
	if !m.network.Budget.Spend(stepsPerPeer * len(peers)) {
		return false
	}
	return slices.ContainsFunc(peers, func(candidate peer) bool {
		return equality.Semantic.DeepEqual(candidate, wanted)
	})
}
