// Package isolation holds the rules of a Ray cluster's NetworkPolicies, and asks package reach what comes of them beside
// all other policies. Rendering, the conditions, admission, check and audit share it. It does no I/O.
//
// A rule is of one of three kinds. Needed rules let Ray and the proxy work. Requested rules are those that an admin or the
// owner asked for by name. Default rules keep open some of what is open without any NetworkPolicy, so they are left out where another one applies.
package isolation

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

type (
	peer = networkingv1.NetworkPolicyPeer
	rule = networkingv1.NetworkPolicyIngressRule
)

// Input is all that the rules depend on.
type Input struct {
	rayspec.Cluster
	Settings   *policy.Settings
	Encryption encryption.State
	// Stored are the namespace's NetworkPolicies, ours included. Those that cannot select the cluster's pods may be left out.
	Stored []*networkingv1.NetworkPolicy
	// ClustersOfTrusted names those that the trusted RayJobs and RayServices have now.
	ClustersOfTrusted []string
	// Needed may be empty where only the access of others matters.
	Needed Needed
	// System is empty unless the policy limits egress.
	System System
	// Steps bounds the work of the rules, and that of each Model. It is 0 for no bound.
	Steps int
}

// OperatorSteps is the bound for a process that serves all tenants.
const OperatorSteps = 500_000

// Needed lists the callers without which Ray or rayguard would not work.
type Needed struct {
	// Proxies has two entries while one takes over from the other.
	Proxies []peer
	// These say which ports the proxies call.
	DashboardPort, ClientPort int32
	Apps                      bool

	KubeRay, Submitters []peer
	// Operator tests whether the head demands a certificate and a token.
	Operator []peer
}

// Rules are a cluster's NetworkPolicies, with nothing but a name and a namespace for metadata.
type Rules struct {
	Head, Workers *networkingv1.NetworkPolicy
	// Client is nil while it would admit no one.
	Client *networkingv1.NetworkPolicy
	// These say which other policies keep the default rules off the head, and off the workers.
	HeadLeftTo, WorkersLeftTo Restriction
}

// Restriction is why default rules are left out.
type Restriction struct {
	// Policies holds names, sorted.
	Policies []string
	// ByKubeRay is set if the cluster asks KubeRay for NetworkPolicies, which may not exist yet.
	ByKubeRay bool
	// Unchecked is set if there was too much to compare.
	Unchecked bool
	// DeniesEgress is set if a policy denies all egress. It keeps out only the admin's egress rules.
	DeniesEgress bool
}

// Applies reports whether the default rules are left out.
func (r Restriction) Applies() bool { return len(r.Policies) > 0 || r.ByKubeRay || r.Unchecked }

// RulesFor returns none where the policy turns the network's protection off.
func RulesFor(in Input) Rules {
	if !in.Settings.Network {
		return Rules{}
	}
	var rules Rules
	rules.HeadLeftTo, rules.WorkersLeftTo = in.restrictions()
	name := names.Of(in.Ray)

	headIngress := slices.Concat(
		in.onEveryPod(),
		in.onHeadOnly(),
		in.serveAndMetrics(in.Ports.HeadServe, in.Ports.HeadMetrics, rules.HeadLeftTo),
		in.trustedNamespace(),
	)
	head := newPolicy(name, name.HeadPolicy(), names.NodeHead, headIngress)
	rules.Head = in.withEgress(head, names.NodeHead, rules.HeadLeftTo)

	workersIngress := slices.Concat(
		in.onEveryPod(),
		in.serveAndMetrics(in.Ports.WorkerServe, in.Ports.WorkerMetrics, rules.WorkersLeftTo),
	)
	workers := newPolicy(name, name.WorkersPolicy(), names.NodeWorker, workersIngress)
	rules.Workers = in.withEgress(workers, names.NodeWorker, rules.WorkersLeftTo)

	rules.Client = in.clientPolicy(rules.HeadLeftTo)
	return rules
}

// All returns the policies that are not nil, the head's first.
func (r Rules) All() []*networkingv1.NetworkPolicy {
	all := []*networkingv1.NetworkPolicy{r.Head, r.Workers, r.Client}
	return slices.DeleteFunc(all, func(p *networkingv1.NetworkPolicy) bool { return p == nil })
}

// Closed returns policies that admit only a cluster's own pods, the head's first.
func Closed(name names.Cluster) []*networkingv1.NetworkPolicy {
	return []*networkingv1.NetworkPolicy{
		newPolicy(name, name.HeadPolicy(), names.NodeHead, []rule{{From: ownPods(name.Name)}}),
		newPolicy(name, name.WorkersPolicy(), names.NodeWorker, []rule{{From: ownPods(name.Name)}}),
	}
}

func (in Input) onEveryPod() []rule {
	asked := in.Settings.WithoutRefusedPorts(in.OwnerOptions)
	rules := slices.Concat(
		[]rule{{From: ownPods(in.Ray.Name)}},
		Allow(wholeNamespace(), asked.NamespacePorts...),
		Allow(in.Settings.MetricsPeers(), asked.MetricsPorts...),
		AllowOrAnyone(nil, asked.PublicPorts...),
	)
	if trusted := in.trustedClusters(); trusted != nil {
		rules = append(rules, rule{From: trusted})
	}
	if in.Needed.Apps {
		rules = append(rules, Allow(in.Needed.Proxies, asked.PublishedPorts()...)...)
	}
	return rules
}

// trustedClusters returns one peer for all that the owner has named, or none.
func (in Input) trustedClusters() []peer {
	trusted := in.Settings.WithoutRefusedPorts(in.OwnerOptions).Trusted
	if len(trusted) == 0 {
		return nil
	}
	clusters := sets.New(in.ClustersOfTrusted...)
	for _, target := range trusted {
		if target.Resource == names.RayClusters {
			clusters.Insert(target.Name)
		}
	}
	clusters.Delete(in.Ray.Name)
	if clusters.Len() == 0 {
		return nil
	}
	return []peer{{PodSelector: oneOf(names.LabelRayCluster, sets.List(clusters)...)}}
}

func (in Input) onHeadOnly() []rule {
	needed := in.Needed
	rules := Allow(in.Settings.Spec.Network.Peers.Dashboard, in.Ports.Dashboard)
	if needed.DashboardPort == in.Ports.Dashboard {
		rules = append(rules, Allow(slices.Concat(needed.Submitters, needed.Proxies), in.Ports.Dashboard)...)
	} else {
		rules = slices.Concat(rules, Allow(needed.Submitters, in.Ports.Dashboard), Allow(needed.Proxies, needed.DashboardPort))
	}
	rules = append(rules, Allow(needed.Proxies, needed.ClientPort)...)
	if in.Encryption.NeedsTest {
		rules = append(rules, Allow(needed.Operator, in.Ports.Client)...)
	}
	if in.Auth.TokenMode {
		rules = append(rules, Allow(needed.Operator, in.Ports.Dashboard)...)
	}
	kubeRayPorts := append([]int32{in.Ports.Dashboard}, in.Ports.HeadServe...)
	return append(rules, Allow(in.kubeRay(), kubeRayPorts...)...)
}

func (in Input) kubeRay() []peer {
	if listed := in.Settings.Spec.Network.Peers.KubeRay; listed != nil {
		return listed
	}
	return in.Needed.KubeRay
}

func (in Input) trustedNamespace() []rule {
	if !in.Settings.Spec.Network.TrustNamespace {
		return nil
	}
	return Allow(wholeNamespace(), in.Ports.Dashboard, in.Ports.Client)
}

func (in Input) serveAndMetrics(serve, metrics []int32, restriction Restriction) []rule {
	listed := in.Settings.Spec.Network.Peers
	serve = in.OwnerOptions.OpenServePorts(serve)
	if restriction.Applies() {
		return slices.Concat(Allow(listed.Serve, serve...), Allow(listed.Metrics, metrics...))
	}
	callers := listed.Serve
	if callers == nil {
		callers = wholeNamespace()
	}
	return slices.Concat(Allow(callers, serve...), Allow(in.Settings.MetricsPeers(), metrics...))
}

// clientPolicy selects a head only if it has a certificate and runs the command that is known to use it.
// So a slow operator cannot leave the port open on a later head that differs.
func (in Input) clientPolicy(restriction Restriction) *networkingv1.NetworkPolicy {
	listed := in.Settings.Spec.Network.Peers.Client
	if !in.Settings.Client || !in.Encryption.ClientPortIsSafe() || in.Ports.Client == in.Ports.Dashboard {
		return nil
	}
	if listed == nil && restriction.Applies() {
		return nil
	}
	name := names.Of(in.Ray)
	client := newPolicy(name, name.Client(), names.NodeHead, AllowOrAnyone(listed, in.Ports.Client))
	selector := &client.Spec.PodSelector
	selector.MatchLabels[names.LabelTLS] = "true"
	if head := in.Pods.Head(); head != nil && head.Labels[names.LabelCommand] != "" {
		selector.MatchLabels[names.LabelCommand] = head.Labels[names.LabelCommand]
	} else {
		selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: names.LabelCommand, Operator: metav1.LabelSelectorOpDoesNotExist}}
	}
	return client
}

// restrictions counts a policy for all workers if it selects one, since they share a NetworkPolicy.
func (in Input) restrictions() (head, workers Restriction) {
	network := reach.Network{Policies: in.others(), Budget: in.budget()}
	restricting := map[string]sets.Set[string]{names.NodeHead: {}, names.NodeWorker: {}}
	egressDenied := map[string]bool{}
	if len(network.Policies) > 0 {
		for _, pod := range distinctPods(in.Cluster, in.Encryption, network) {
			for _, other := range network.Restricting(pod) {
				restricting[nodeType(pod)].Insert(other.Name)
			}
			if in.Settings.LimitsEgress() && slices.ContainsFunc(slices.Collect(network.Selecting(pod)), deniesEgress) {
				egressDenied[nodeType(pod)] = true
			}
		}
	}
	unchecked := network.Budget.Exceeded() || (in.PastLimits && len(network.Policies) > 0)
	restrictionOf := func(nodeType string) Restriction {
		return Restriction{
			Policies:     sets.List(restricting[nodeType]),
			ByKubeRay:    rayspec.RestrictsOwnIngress(&in.Ray.Spec),
			Unchecked:    unchecked,
			DeniesEgress: egressDenied[nodeType],
		}
	}
	return restrictionOf(names.NodeHead), restrictionOf(names.NodeWorker)
}

// Planned returns the policies that there will be once the rules are written.
func Planned(in Input, rules Rules) []*networkingv1.NetworkPolicy {
	return slices.Concat(in.others(), rules.All())
}

// others leaves out the stored policies that the operator replaces or deletes when it writes the rules.
func (in Input) others() []*networkingv1.NetworkPolicy {
	return slices.DeleteFunc(slices.Clone(in.Stored), func(stored *networkingv1.NetworkPolicy) bool {
		name := names.Of(in.Ray)
		lostItsLabels := hasOurName(name, stored) && in.Ray.UID != "" && rayspec.ClusterUID(stored) == in.Ray.UID
		return lostItsLabels || IsManaged(name, stored)
	})
}

func hasOurName(cluster names.Cluster, stored *networkingv1.NetworkPolicy) bool {
	return stored.Name == cluster.HeadPolicy() || stored.Name == cluster.WorkersPolicy() || stored.Name == cluster.Client()
}

// IsManaged reports whether the operator keeps a policy as the rules of cluster say, or deletes it. That tells nothing of its content.
func IsManaged(cluster names.Cluster, stored *networkingv1.NetworkPolicy) bool {
	labelled, ours := names.FromLabels(stored)
	if !ours || labelled.Name != cluster.Name || !hasOurName(labelled, stored) {
		return false
	}
	controller := metav1.GetControllerOfNoCopy(stored)
	// One without a controller may have been restored from another namespace.
	return controller == nil || (labelled == cluster && controller.Kind == rayspec.KindRayCluster)
}

func (in Input) budget() *reach.Budget {
	if in.Steps == 0 {
		return nil
	}
	return reach.NewBudget(in.Steps)
}
