package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/raytoken"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// PortReach is who reaches one port, beside the cluster's own pods.
type PortReach struct {
	Name string `json:"name"`
	// Port is 0 for the row that stands for all other ports.
	Port   int32    `json:"port,omitempty"`
	Before []string `json:"before"`
	After  []string `json:"after"`
	// Opened are those of After that do not reach it today, and that Ray and the proxy do not need.
	Opened []string `json:"opened,omitempty"`
}

// Label is the name with the number.
func (r PortReach) Label() string {
	if r.Port == 0 {
		return r.Name
	}
	return fmt.Sprintf("%s %d", r.Name, r.Port)
}

const (
	// anyOtherPort is one that nothing uses.
	anyOtherPort = 9
	maxRows      = 40
)

// reachByPort puts the ports that become more open first.
func (s scene) reachByPort() []PortReach {
	rules := s.rules
	rules.Needed = s.needed()
	today := reach.Network{Policies: s.around.NetworkPolicies}
	planned := reach.Network{Policies: isolation.Planned(rules, isolation.RulesFor(rules))}
	ports := s.Cluster.Ports

	clientNeedsCertificateNow := s.rules.Encryption.HeadUsesOurTLS() && s.Cluster.Pods.Head() != nil
	clientNeedsCertificateAfter := s.rules.Encryption.InUse

	rows := s.portsOfInterest()
	for i := range rows {
		port := cmp.Or(rows[i].Port, anyOtherPort)
		onlyOnHead := port == ports.Dashboard || port == ports.Client || port == ports.GCS
		before := sets.New[string]()
		after := sets.New[string]()
		opened := sets.New[string]()
		for _, pod := range s.pods {
			if onlyOnHead && pod.Labels[names.LabelRayNodeType] != names.NodeHead {
				continue
			}
			earlier := s.admitted(today, pod, port)
			for _, source := range earlier {
				before.Insert(source.description)
			}
			for _, source := range s.admitted(planned, pod, port) {
				after.Insert(source.description)
				if !source.isNeeded && !s.isAmong(source, earlier) {
					opened.Insert(source.description)
				}
			}
		}
		isClient := port == ports.Client
		rows[i].Before = summarize(before, isClient && clientNeedsCertificateNow)
		rows[i].After = summarize(after, isClient && clientNeedsCertificateAfter)
		rows[i].Opened = summarize(opened, isClient && clientNeedsCertificateAfter)
	}
	slices.SortStableFunc(rows, func(a, b PortReach) int { return min(len(b.Opened), 1) - min(len(a.Opened), 1) })
	return rows
}

// needed stands in for the callers that only the operator knows.
func (s scene) needed() isolation.Needed {
	somewhere := []string{"unknown"}
	needed := isolation.Needed{Proxies: isolation.PodsIn(somewhere, names.LabelProxy, "any"), Apps: s.Settings.Shared}
	if s.Settings.Dashboard && s.Cluster.DashboardBlocker == "" {
		needed.DashboardPort = s.Cluster.Ports.Dashboard
	}
	if s.Settings.TLS || s.Settings.Shared {
		needed.ClientPort = s.Cluster.Ports.Client
	}
	if s.admitsKubeRay() && s.unknownKubeRay() == nil {
		needed.KubeRay = isolation.PodsIn(somewhere, names.LabelComponent, names.KubeRayOperator)
	}
	return needed
}

// admitsKubeRay is true for the cluster of a RayJob or RayService, and for one that a RayJob selects unless it lacks a token.
func (s scene) admitsKubeRay() bool {
	if s.targets[0].Resource != names.RayClusters {
		return true
	}
	isSelected := s.around.IsSelected || meta.FindStatusCondition(s.around.Status.Conditions, v1alpha1.ConditionKubeRayAdmitted) != nil
	return isSelected && (!s.Settings.KubeRayNeedsToken() || raytoken.WhyAbsent(s.Cluster, s.Settings) == "")
}

func (s scene) portsOfInterest() (rows []PortReach) {
	add := func(name string, ports ...int32) {
		for _, port := range ports {
			if len(rows) < maxRows && !slices.ContainsFunc(rows, func(row PortReach) bool { return row.Port == port }) {
				rows = append(rows, PortReach{Name: name, Port: port})
			}
		}
	}
	ports := s.Cluster.Ports
	asked := s.Cluster.OwnerOptions
	add("dashboard", ports.Dashboard)
	add("client", ports.Client)
	add("Serve", ports.WorkerServe...)
	add("metrics", ports.Metrics()...)
	add("GCS", ports.GCS)
	add("agent", ports.Agent)
	for _, pod := range s.pods {
		for _, declared := range pod.Ports {
			if declared.ContainerPort > 0 && cmp.Or(declared.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
				add(cmp.Or(declared.Name, "port"), declared.ContainerPort)
			}
		}
	}
	add("port", slices.Concat(asked.OpenPorts(), asked.PublishedPorts())...)
	return append(rows, PortReach{Name: "other ports"})
}

// admittedSource is one peer, or anyone if that is nil.
type admittedSource struct {
	peer        *networkingv1.NetworkPolicyPeer
	description string
	isNeeded    bool
}

const anyone = "anyone"

func (s scene) admitted(network reach.Network, pod reach.Pod, port int32) (sources []admittedSource) {
	if !network.Isolates(pod) {
		return []admittedSource{{description: anyone}}
	}
	for rule := range network.Rules(pod) {
		if !rule.Opens(port) {
			continue
		}
		if len(rule.From) == 0 {
			return []admittedSource{{description: anyone}}
		}
		for i, peer := range rule.From {
			if reach.IsLocal(peer, s.Object.Meta.Namespace) && reach.Pinned(peer.PodSelector, names.LabelRayCluster) == s.Object.Meta.Name {
				continue
			}
			needed := s.describeNeeded(rule.Policy, peer)
			sources = append(sources, admittedSource{
				peer:        &rule.From[i],
				description: cmp.Or(needed, s.describe(peer)),
				isNeeded:    needed != "",
			})
		}
	}
	return sources
}

func (s scene) isAmong(source admittedSource, others []admittedSource) bool {
	return slices.ContainsFunc(others, func(other admittedSource) bool {
		return other.peer == nil || (source.peer != nil && reach.Covers(*other.peer, *source.peer, s.Object.Meta.Namespace))
	})
}

func summarize(sources sets.Set[string], needCertificate bool) []string {
	switch {
	case sources.Has(anyone) && needCertificate:
		return []string{"anyone with a certificate"}
	case sources.Has(anyone):
		return []string{anyone}
	default:
		return sets.List(sources)
	}
}

// moreOpen gives one message for each port, with who asked for it.
func (s scene) moreOpen(rows []PortReach) (messages []string) {
	for _, row := range rows {
		if len(row.Opened) > 0 {
			messages = append(messages, fmt.Sprintf("%s opens to %s; if that is not meant, %s",
				row.Label(), strings.Join(row.Opened, " and "), s.closingAdvice(row.Port)))
		}
	}
	return messages
}

func (s scene) closingAdvice(port int32) string {
	ports := s.Cluster.Ports
	asked := s.Settings.WithoutRefusedPorts(s.Cluster.OwnerOptions)
	var causes []string
	if s.Settings.Spec.Network.TrustNamespace && (port == ports.Dashboard || port == ports.Client) {
		causes = append(causes, "turn off the policy's network.trustNamespace")
	}
	if slices.Contains(asked.OpenPorts(), port) {
		causes = append(causes, "take it out of "+rayspec.AnnotationOpenPorts)
	}
	if len(asked.Trusted) > 0 {
		causes = append(causes, "remove "+rayspec.AnnotationTrustClusters)
	}
	return cmp.Or(strings.Join(causes, ", or "), "narrow the policy's network settings")
}
