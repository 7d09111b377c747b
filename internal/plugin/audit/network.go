package audit

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

func (c *cluster) auditIsolation() {
	c.auditCoverage()
	if c.around.Status.IsolationTest == v1alpha1.IsolationConnected {
		c.addFinding(Finding{
			Kind:   NotIsolated,
			Detail: "NetworkPolicies are not enforced, as the operator's test connection showed",
			Remedy: "install a network plugin that enforces them",
		})
	}
	// Only the operator knows what it meant to write.
	reported := meta.FindStatusCondition(c.around.Status.Conditions, v1alpha1.ConditionNetworkIsolated)
	if reported != nil && reported.Reason == v1alpha1.ReasonChangedByAdmission {
		c.addFinding(Finding{
			Kind:   NotIsolated,
			Detail: "another admission controller has changed rayguard's NetworkPolicies",
			Remedy: "see the condition NetworkIsolated",
		})
	}
	network := isolation.Existing(c.Cluster, c.encryption, c.around.NetworkPolicies)
	c.auditGrants(network)
	c.auditClientPort(network)
	c.auditServe(network)
}

// auditServe finds a model that a pod of any namespace can call.
func (c *cluster) auditServe(network isolation.Model) {
	report := c.addNote
	parent := rayspec.Parent(c.Ray)
	declaresServe := slices.ContainsFunc(rayspec.Head(&c.Ray.Spec).Ray().Ports, func(port corev1.ContainerPort) bool { return rayspec.IsServe(port.Name) })
	if declaresServe || (parent != nil && parent.Kind == rayspec.KindRayService) {
		report = c.addFinding
	}
	anyNamespace := func(peer networkingv1.NetworkPolicyPeer, namespace string) bool {
		source, _ := describeSource(&peer, namespace)
		return source == everyNamespace
	}
	for _, port := range c.Ports.WorkerServe {
		for _, name := range network.Admitting(anyNamespace, port).Policies {
			remedy := "take Serve's ports out of that NetworkPolicy"
			if name == names.Of(c.Ray).HeadPolicy() || name == names.Of(c.Ray).WorkersPolicy() {
				remedy = "remove network.peers.serve from the RayGuardPolicy, or those ports from " + rayspec.AnnotationOpenPorts
			}
			report(Finding{
				Kind:   ServeOpen,
				Detail: "pods of every namespace can call its Serve applications without sign-in",
				Remedy: "publish them with " + rayspec.AnnotationPublish + ", or " + remedy,
			})
		}
	}
}

// auditGrants reports what the NetworkPolicies let in, apart from the callers that Ray and rayguard need.
func (c *cluster) auditGrants(network isolation.Model) {
	var unexplained []isolation.Grant
	for grant := range network.Grants() {
		switch {
		case grant.From != nil && isolation.ClustersOf(*grant.From) != nil && isolation.IsManaged(names.Of(c.Ray), grant.Policy):
			c.addNote(Finding{
				Kind:   OpenToClusters,
				Detail: "the cluster " + strings.Join(isolation.ClustersOf(*grant.From), ", ") + " reaches all its ports without sign-in",
				Remedy: "remove the annotation " + rayspec.AnnotationTrustClusters,
			})
		case !c.isForDashboardOrClient(grant):
			unexplained = append(unexplained, grant)
		case isNeeded(grant) && c.isAdmittedByRayguard(grant.From):
			// Nothing to report.
		case isolation.IsManaged(names.Of(c.Ray), grant.Policy):
			c.auditRequested(grant)
		default:
			unexplained = append(unexplained, grant)
		}
	}
	for _, opening := range isolation.OpeningsOf(slices.Values(unexplained)) {
		f := Finding{
			Kind:   NotIsolated,
			Object: "NetworkPolicy/" + opening.Policy,
			Detail: opening.String(),
			Remedy: isolation.RemedyFor(opening),
		}
		if opening.OwnNamespace {
			f.Kind = OpenToNamespace
			c.addNote(f)
		} else {
			c.addFinding(f)
		}
	}
}

func (c *cluster) auditCoverage() {
	pods := isolation.Pods(c.Cluster, c.encryption)
	remedy := "select its namespace with a RayGuardPolicy"
	if c.deleted {
		pods = pods[:len(c.AllPods())]
		remedy = "its RayCluster is gone, so delete those pods"
	}
	if annotation := c.SecondNetwork(); annotation != "" {
		c.addFinding(Finding{
			Kind:   NotIsolated,
			Detail: "its pods have a second network, which NetworkPolicies do not cover",
			Remedy: "remove the annotation " + annotation,
		})
	}
	network := reach.Network{Policies: c.around.NetworkPolicies}
	for _, pod := range pods {
		what := "its " + pod.Labels[names.LabelRayNodeType] + " pods"
		if pod.HostNetwork {
			c.addFinding(Finding{
				Kind:   NotIsolated,
				Detail: what + " use hostNetwork, to which NetworkPolicies do not apply",
				Remedy: "remove hostNetwork",
			})
		} else if !network.Isolates(pod) {
			c.addFinding(Finding{
				Kind:   NotIsolated,
				Detail: "no NetworkPolicy limits who reaches " + what + ", so any pod can run code on them",
				Remedy: remedy,
			})
		}
	}
}

func (c *cluster) isForDashboardOrClient(grant isolation.Grant) bool {
	ports := grant.Ports
	return ports.First == ports.Last && (ports.First == c.Ports.Dashboard || ports.First == c.Ports.Client)
}

// isNeeded knows a proxy, the operator, KubeRay and a RayJob's submitter by their labels, in namespaces that are listed by name.
func isNeeded(grant isolation.Grant) bool {
	if grant.From == nil {
		return false
	}
	from := *grant.From
	if from.NamespaceSelector == nil && from.PodSelector != nil && len(from.PodSelector.MatchExpressions) > 0 {
		submitters := isolation.PodsOfJobs(from.PodSelector.MatchExpressions[0].Values)
		return equality.Semantic.DeepEqual(submitters, []networkingv1.NetworkPolicyPeer{from})
	}
	proxy := reach.Pinned(from.PodSelector, names.LabelProxy)
	return isolation.NamespacesOf(from, names.LabelProxy, proxy) != nil ||
		isolation.NamespacesOf(from, names.LabelName, names.Operator) != nil ||
		isolation.NamespacesOf(from, names.LabelComponent, names.KubeRayOperator) != nil
}

// isAdmittedByRayguard tells the real callers from peers that only have their labels.
func (c *cluster) isAdmittedByRayguard(from *networkingv1.NetworkPolicyPeer) bool {
	isSame := func(peer networkingv1.NetworkPolicyPeer) bool { return equality.Semantic.DeepEqual(peer, *from) }
	for _, stored := range c.around.NetworkPolicies {
		for _, rule := range stored.Spec.Ingress {
			if isolation.IsManaged(names.Of(c.Ray), stored) && slices.ContainsFunc(rule.From, isSame) {
				return true
			}
		}
	}
	return false
}

// auditRequested reports a source that a RayGuardPolicy may have listed. The NetworkPolicy's name decides only what the remedy is.
func (c *cluster) auditRequested(grant isolation.Grant) {
	source, broad := describeSource(grant.From, grant.Policy.Namespace)
	f := Finding{
		Kind:   Exposed,
		Object: "NetworkPolicy/" + grant.Policy.Name,
		Detail: "the RayGuardPolicy lets " + source + " reach " + grant.Ports.Name + " without sign-in",
		Remedy: "narrow its network.peers",
	}
	switch {
	case source == wholeNamespace:
		f.Kind = OpenToNamespace
		f.Remedy = "turn off its network.trustNamespace, or narrow its network.peers"
		c.addNote(f)
	case broad:
		c.addFinding(f)
	default:
		f.Kind = OpenToListed
		c.addNote(f)
	}
}

// auditClientPort is about a head that demands a certificate. On any other, an open client port is a grant.
func (c *cluster) auditClientPort(network isolation.Model) {
	if !c.encryption.ClientPortIsSafe() {
		return
	}
	isOtherCaller := func(peer networkingv1.NetworkPolicyPeer, _ string) bool {
		return !isNeeded(isolation.Grant{From: &peer})
	}
	for _, name := range network.Admitting(isOtherCaller, c.Ports.Client).Policies {
		remedy := "take that port out of the NetworkPolicy, or turn off network.trustNamespace in the RayGuardPolicy"
		if name == names.Of(c.Ray).Client() {
			remedy = "set client.expose to false in the RayGuardPolicy"
		}
		c.addNote(Finding{
			Kind:   ClientPortOpen,
			Object: "NetworkPolicy/" + name,
			Remedy: remedy,
			Detail: "its head's client port runs code for other pods that have a certificate from its CA, " +
				"such as a copy of a Ray pod's, outside RBAC and the audit log",
		})
	}
}

const (
	wholeNamespace = "every pod of its namespace"
	everyNamespace = "every namespace"
)

// describeSource puts a peer into words, and reports whether it is broad, such as a whole namespace or a range of addresses.
// A nil peer stands for anyone.
func describeSource(peer *networkingv1.NetworkPolicyPeer, namespace string) (description string, broad bool) {
	if peer == nil {
		return everyNamespace, true
	}
	if peer.IPBlock != nil {
		block, err := netip.ParsePrefix(peer.IPBlock.CIDR)
		return "the addresses " + peer.IPBlock.CIDR, err != nil || !block.IsSingleIP()
	}
	anyPodOfNamespace := reach.Caller{Namespace: namespace}.Source()
	switch {
	case reach.Matches(peer.NamespaceSelector, labels.Set{corev1.LabelMetadataName: "any other"}):
		return everyNamespace, true // With a pod selector too, since any tenant can label a pod.
	case anyPodOfNamespace(*peer, namespace):
		return wholeNamespace, true
	default:
		return "a listed source", false
	}
}
