package findings

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// Caller is what matters of a pod, or of a workload's pod template, that may call a Ray cluster.
type Caller struct {
	// Name is the kind and the name, such as "Job team-a/train".
	Name, Namespace         string
	Labels, NamespaceLabels map[string]string
	// target is what its sidecar is connected to, if it has one.
	target    names.Target
	addresses []address
	scraper   bool
}

type address struct {
	service, namespace string
	port               int32
}

// A host name, with a port or a scheme, or any name of one of KubeRay's head Services.
var addressPattern = regexp.MustCompile(`([a-z]+://)?\b([a-z][-a-z0-9]*)(?:\.([a-z0-9][-a-z0-9]*)[-.a-z0-9]*)?(?::(\d{1,5}))?`)

var scraperNames = []string{"prometheus", "prometheus-agent", "vmagent", "alloy", "grafana-agent", "opentelemetry-collector"}

// NewCaller reports whether the pod is worth keeping. Ray's own pods and KubeRay's submitters are not.
func NewCaller(kind string, workload metav1.Object, pod *corev1.PodTemplateSpec) (Caller, bool) {
	c := Caller{Name: fmt.Sprintf("%s %s/%s", kind, workload.GetNamespace(), workload.GetName()), Namespace: workload.GetNamespace(), Labels: pod.Labels}
	c.scraper = slices.Contains(scraperNames, cmp.Or(pod.Labels["app.kubernetes.io/name"], pod.Labels["app"])) ||
		pod.Labels["app.kubernetes.io/component"] == "opentelemetry-collector"
	if pod.Labels[names.LabelConnect] == "true" {
		c.target, _ = names.ParseTarget(pod.Annotations[names.AnnotationTarget], c.Namespace)
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		texts := slices.Concat(container.Command, container.Args)
		for _, variable := range container.Env {
			if texts = append(texts, variable.Value); variable.Name == "RAY_JOB_SUBMISSION_ID" {
				return c, false
			}
		}
		for _, match := range addressPattern.FindAllStringSubmatch(strings.Join(texts, " "), -1) {
			port, _ := strconv.ParseUint(match[4], 10, 16)
			found := address{match[2], cmp.Or(match[3], c.Namespace), int32(port)} //nolint:gosec // It has 16 bits.
			if match[1] != "" || port != 0 || strings.HasSuffix(found.service, "-head-svc") {
				c.addresses = append(c.addresses, found)
			}
		}
	}
	return c, pod.Labels[names.LabelProxy] == "" && (c.scraper || len(c.addresses) > 0)
}

func (c Caller) admittedBy(peers []networkingv1.NetworkPolicyPeer, clusterNamespace string) bool {
	namespace := labels.Merge(c.NamespaceLabels, labels.Set{corev1.LabelMetadataName: c.Namespace})
	return slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool {
		inNamespace := selects(peer.NamespaceSelector, namespace) || (peer.NamespaceSelector == nil && c.Namespace == clusterNamespace)
		return peer.IPBlock == nil && inNamespace && (peer.PodSelector == nil || selects(peer.PodSelector, c.Labels))
	})
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}

// target is how a connected pod would name the subject, given the Service that it calls.
func (s Subject) target(service string) names.Target {
	kind, name := s.Kind, s.Meta.Name
	if owner := rayspec.Owner(&s.Meta); owner != nil && service == owner.Name+"-head-svc" {
		kind, name = owner.Kind, owner.Name
	}
	return names.Target{Namespace: s.Meta.Namespace, Resource: cmp.Or(names.ResourceOf(kind), names.RayJobs), Name: name}
}

func (s Subject) blockedCallers(settings *policy.Settings, around Surroundings) []string {
	var messages []string
	ports, services, network := s.ports(), rayspec.HeadServices(s.cluster()), settings.Spec.Network
	for _, caller := range around.Callers {
		local := caller.Namespace == s.Meta.Namespace
		for _, to := range caller.addresses {
			port, target := cmp.Or(to.port, ports.Dashboard), s.target(to.service)
			proxied := port == ports.Dashboard || port == ports.Client
			switch {
			case to.namespace != s.Meta.Namespace && caller.target != target, !slices.Contains(services, to.service):
			case local && caller.Labels[names.LabelRayCluster] == s.Meta.Name:
			case proxied && (caller.target == target || (local && network.TrustNamespace && (port == ports.Dashboard || !settings.TLS))):
			case port == ports.Dashboard && caller.admittedBy(network.Peers.Dashboard, s.Meta.Namespace):
			case !ports.IsRays(port) && s.isOpen(settings, ports, port, !local):
			case proxied:
				messages = append(messages, fmt.Sprintf("the %s calls %s, and would be refused; give its pods the label %s: \"true\" and the annotation %s: %s, "+
					"and bind the ClusterRole rayguard-dashboard-user to their ServiceAccount", caller.Name, to.service, names.LabelConnect, names.AnnotationTarget, target))
			case ports.IsRays(port):
				messages = append(messages, fmt.Sprintf("the %s calls port %d of %s, which only the cluster's own pods may reach; use ray:// or the job API, with the label %s",
					caller.Name, port, to.service, names.LabelConnect))
			default:
				messages = append(messages, fmt.Sprintf("the %s calls port %d of %s, which is blocked; %s",
					caller.Name, port, to.service, cmp.Or(ports.CannotOpen(port), s.openAdvice(settings, []int32{port}, !local))))
			}
		}
	}
	slices.Sort(messages)
	return slices.Compact(messages)
}

func (a Surroundings) scrapers() []Caller {
	return slices.DeleteFunc(slices.Clone(a.Callers), func(c Caller) bool { return !c.scraper })
}

// blockedScrapers names one scraper of each namespace. It cannot tell whether that one reads Ray's metrics.
func (s Subject) blockedScrapers(settings *policy.Settings, around Surroundings) []string {
	var messages []string
	seen := map[string]bool{}
	for _, scraper := range around.scrapers() {
		if !seen[scraper.Namespace] && !scraper.admittedBy(settings.MetricsPeers(), s.Meta.Namespace) {
			seen[scraper.Namespace] = true
			messages = append(messages, fmt.Sprintf("the %s could not read Ray's metrics; if it should, add the namespace %s to the policy's network.peers.metrics", scraper.Name, scraper.Namespace))
		}
	}
	return messages
}
