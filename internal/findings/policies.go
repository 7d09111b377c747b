package findings

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
)

const labelRayGroup = "ray.io/group"

// IsOwnPolicy reports whether a NetworkPolicy selects only pods for which the operator keeps it as it should be. Anyone can write our labels.
func IsOwnPolicy(policy *networkingv1.NetworkPolicy) bool {
	cluster, labelled := names.FromLabels(policy)
	selected := policy.Spec.PodSelector.MatchLabels
	return selected[names.LabelProxy] != "" || (labelled && cluster.Namespace == policy.Namespace && selected[names.LabelRayCluster] == cluster.Name &&
		slices.Contains([]string{cluster.HeadPolicy(), cluster.WorkersPolicy(), cluster.Client()}, policy.Name))
}

// Opening is another NetworkPolicy that admits someone to a port through which Ray runs code.
type Opening struct {
	Policy string
	// Ports describes them. It is empty for a policy that is too large to be read.
	Ports string
	// OwnNamespace is set if it admits only pods of the cluster's namespace.
	OwnNamespace bool
}

// String is a sentence without its end.
func (o Opening) String() string {
	switch {
	case o.Ports == "":
		return "the NetworkPolicy " + o.Policy + " is too large to be checked"
	case o.OwnNamespace:
		return fmt.Sprintf("the NetworkPolicy %s lets pods of this namespace reach %s without sign-in", o.Policy, o.Ports)
	default:
		return fmt.Sprintf("the NetworkPolicy %s lets callers from outside this namespace reach %s without sign-in", o.Policy, o.Ports)
	}
}

// OpeningRemedy is a clause for an Opening that admits others.
const OpeningRemedy = "delete it or leave Ray's pods out of its podSelector, and give its callers the label " + names.LabelConnect

// Openings looks at OtherPolicies. Under TLS the workers' ports are left out, and the client port if it is open to anyone anyway.
func (s Subject) Openings(encrypted, clientOpen bool) []Opening {
	if len(s.OtherPolicies) == 0 {
		return nil
	}
	ports, pods := s.ports(), s.FuturePods()
	if encrypted {
		for _, pod := range pods {
			pod.Labels[names.LabelTLS] = "true"
		}
	}
	encrypted = encrypted || rayspec.ClusterTLS(s.Spec) == rayspec.TLSOwn
	var openings []Opening
	for _, policy := range s.OtherPolicies {
		if names.IsOversized(policy) {
			openings = append(openings, Opening{Policy: policy.Name})
			continue
		}
		opened := map[bool]map[string]bool{false: {}, true: {}}
		eachRule(policy, pods, func(pod *corev1.Pod, rule networkingv1.NetworkPolicyIngressRule) {
			admits, ownNamespace := s.admitsOthers(rule.From, policy.Namespace)
			for _, code := range ports.Code(rayspec.IsHead(pod)) {
				harmless := (encrypted && code.First != code.Last) || (clientOpen && code.First == ports.Client && code.Last == ports.Client)
				if code == rayspec.RandomPorts { // A single port among so many is an application's.
					harmless = len(rule.Ports) > 0 && !slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool { return p.Port == nil || p.EndPort != nil })
				}
				if admits && !harmless && opens(rule, pod, code.First, code.Last) {
					opened[ownNamespace][code.Name] = true
				}
			}
		})
		for _, ownNamespace := range []bool{false, true} {
			if len(opened[ownNamespace]) > 0 {
				openings = append(openings, Opening{policy.Name, strings.Join(slices.Sorted(maps.Keys(opened[ownNamespace])), ", "), ownNamespace})
				break
			}
		}
	}
	slices.SortFunc(openings, func(a, b Opening) int { return strings.Compare(a.Policy, b.Policy) })
	return openings
}

// EgressWideners names, sorted, those of OtherPolicies that let the cluster's pods reach something.
func (s Subject) EgressWideners() (found []string) {
	pods := s.FuturePods()
	for _, policy := range s.OtherPolicies {
		if len(policy.Spec.Egress) > 0 && slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeEgress) &&
			slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return selectsPod(&policy.Spec.PodSelector, pod) }) {
			found = append(found, policy.Name)
		}
	}
	slices.Sort(found)
	return found
}

func eachRule(policy *networkingv1.NetworkPolicy, pods []*corev1.Pod, visit func(*corev1.Pod, networkingv1.NetworkPolicyIngressRule)) {
	for _, pod := range pods {
		if RestrictsIngress(policy, pod) {
			for _, rule := range policy.Spec.Ingress {
				visit(pod, rule)
			}
		}
	}
}

// RestrictsIngress reports whether policy applies to what reaches pod. A file may leave out policyTypes, which then include Ingress.
func RestrictsIngress(policy *networkingv1.NetworkPolicy, pod *corev1.Pod) bool {
	types := policy.Spec.PolicyTypes
	return (len(types) == 0 || slices.Contains(types, networkingv1.PolicyTypeIngress)) && selectsPod(&policy.Spec.PodSelector, pod)
}

// selectsPod takes a worker of a trimmed cluster, whose group has no name, for one of any group.
func selectsPod(selector *metav1.LabelSelector, pod *corev1.Pod) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return false
	}
	requirements, _ := parsed.Requirements()
	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		anyGroup := r.Key() == labelRayGroup && pod.Labels[labelRayGroup] == "" && !r.Matches(labels.Set{labelRayGroup: headGroup})
		return !anyGroup && !r.Matches(labels.Set(pod.Labels))
	})
}

// admitsOthers is false for sources that are all the cluster's own pods.
func (s Subject) admitsOthers(sources []networkingv1.NetworkPolicyPeer, namespace string) (admits, ownNamespace bool) {
	admits, ownNamespace = len(sources) == 0, len(sources) > 0
	for _, peer := range sources {
		local := peer.IPBlock == nil && (peer.NamespaceSelector == nil || pins(peer.NamespaceSelector, corev1.LabelMetadataName, namespace))
		admits = admits || !local || !pins(peer.PodSelector, names.LabelRayCluster, s.Meta.Name)
		ownNamespace = ownNamespace && local
	}
	return admits, ownNamespace
}

// pins reports whether selector matches nothing with another value under key.
func pins(selector *metav1.LabelSelector, key, value string) bool {
	if selector == nil {
		return false
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return false
	}
	required, exact := parsed.RequiresExactMatch(key)
	return exact && required == value
}

// opens reports whether a rule covers any port from first to last.
func opens(rule networkingv1.NetworkPolicyIngressRule, pod *corev1.Pod, first, last int32) bool {
	return len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool {
		if ptr.Deref(p.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP {
			return false
		}
		if p.Port == nil {
			return true
		}
		start := portOn(pod, *p.Port)
		return start <= last && first <= ptr.Deref(p.EndPort, start)
	})
}

// portOn returns 0 for a name that the pod does not declare.
func portOn(pod *corev1.Pod, port intstr.IntOrString) int32 {
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, declared := range container.Ports {
			if port.Type == intstr.String && declared.Name == port.StrVal {
				return declared.ContainerPort
			}
		}
	}
	return port.IntVal
}

const headGroup = "headgroup"

// FuturePods returns a pod as KubeRay would make it for each group, the head's first. A group that has none now may get one at any moment.
func (s Subject) FuturePods() []*corev1.Pod {
	var pods []*corev1.Pod
	for i, g := range rayspec.Groups(s.Spec) {
		nodeType, group := names.NodeHead, headGroup
		if i > 0 {
			nodeType, group = names.NodeWorker, s.Spec.WorkerGroupSpecs[i-1].GroupName
		}
		podLabels := map[string]string{"app.kubernetes.io/name": "kuberay", "app.kubernetes.io/created-by": names.KubeRayOperator, "ray.io/is-ray-node": "yes"}
		if owner := rayspec.Owner(&s.Meta); s.Kind == rayspec.KindRayService || (owner != nil && owner.Kind == rayspec.KindRayService) {
			podLabels[names.LabelRayServe] = "true"
		}
		maps.Copy(podLabels, g.PodLabels())
		maps.Copy(podLabels, map[string]string{
			names.LabelRayCluster: s.Meta.Name, names.LabelRayNodeType: nodeType, labelRayGroup: group, "ray.io/identifier": s.Meta.Name + "-" + nodeType,
		})
		pods = append(pods, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: podLabels}, Spec: *g.Pod})
	}
	return pods
}
