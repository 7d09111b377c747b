package preview

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rayguard/rayguard/internal/isolation"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/reach"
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
	client             bool
}

// A host name, with a port or a scheme, or any name of one of KubeRay's head Services.
var addressPattern = regexp.MustCompile(`([a-z]+://)?\b([a-z][-a-z0-9]*)(?:\.([a-z0-9][-a-z0-9]*)[-.a-z0-9]*)?(?::(\d{1,5}))?`)

// variablePart is a part of a host name that a variable holds.
var variablePart = regexp.MustCompile(`\.\$[({]?\w+[)}]?`)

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
		texts, values := slices.Concat(container.Command, container.Args), map[string]string{}
		for _, variable := range container.Env {
			values[variable.Name] = variable.Value
			if texts = append(texts, variable.Value); variable.Name == "RAY_JOB_SUBMISSION_ID" {
				return c, false
			}
		}
		text := variablePart.ReplaceAllStringFunc(strings.Join(texts, " "), func(part string) string {
			const longestName = 63
			return fmt.Sprintf(".%.*s", longestName, cmp.Or(values[strings.Trim(part, ".$(){}")], c.Namespace)) // One without a value is mostly the pod's namespace.
		})
		for _, match := range addressPattern.FindAllStringSubmatch(text, -1) {
			port, _ := strconv.ParseUint(match[4], 10, 16)
			found := address{match[2], cmp.Or(match[3], c.Namespace), int32(port), match[1] == "ray://"}
			if match[1] != "" || port != 0 || strings.HasSuffix(found.service, "-head-svc") {
				c.addresses = append(c.addresses, found)
			}
		}
	}
	return c, pod.Labels[names.LabelProxy] == "" && (c.scraper || len(c.addresses) > 0)
}

// target is how a connected pod would name the subject, given the Service that it calls.
func (s scene) target(service string) names.Target {
	kind, name := s.Object.Kind, s.Object.Meta.Name
	if owner := rayspec.Owner(&s.Object.Meta); owner != nil && service == owner.Name+"-head-svc" {
		kind, name = owner.Kind, owner.Name
	}
	return names.Target{Namespace: s.Object.Meta.Namespace, Resource: cmp.Or(names.ResourceOf(kind), names.RayJobs), Name: name}
}

func (s scene) blockedCallers() []string {
	var messages []string
	ports := s.Cluster.Ports
	services := rayspec.HeadServices(s.Cluster.Ray)
	pods := isolation.Pods(s.Cluster, s.rules.Encryption)
	head := pods[slices.IndexFunc(pods, func(pod reach.Pod) bool { return pod.Labels[names.LabelRayNodeType] == names.NodeHead })].Labels
	if owner := rayspec.Owner(&s.Object.Meta); owner != nil {
		services = append(services, owner.Name+"-serve-svc")
	}
	services = append(services, s.Object.Meta.Name+"-serve-svc")
	for _, service := range s.around.Services { // The others are entrances.
		if selector := service.Spec.Selector; service.Spec.ClusterIP == corev1.ClusterIPNone && len(selector) > 0 && labels.SelectorFromSet(selector).Matches(head) {
			services = append(services, service.Name)
		}
	}
	for _, caller := range s.around.Callers {
		local := caller.Namespace == s.Object.Meta.Namespace
		for _, to := range caller.addresses {
			port, target := cmp.Or(to.port, ports.Dashboard), s.target(to.service)
			if to.client {
				port = cmp.Or(to.port, ports.Client)
			} else if strings.HasSuffix(to.service, "-serve-svc") {
				port = cmp.Or(to.port, rayspec.DefaultServePort)
			}
			proxied := port == ports.Dashboard || port == ports.Client
			switch {
			case to.namespace != s.Object.Meta.Namespace && caller.target != target, !slices.Contains(services, to.service):
			case local && caller.Labels[names.LabelRayCluster] == s.Object.Meta.Name:
			case proxied && caller.target == target, !s.blocks(caller.source(), port):
			case proxied:
				messages = append(messages, fmt.Sprintf("the %s calls %s, and would be refused; give its pods the label %s: \"true\" and the annotation %s: %s, "+
					"and bind the ClusterRole rayguard-dashboard-user to their ServiceAccount", caller.Name, to.service, names.LabelConnect, names.AnnotationTarget, target))
			case ports.IsRays(port):
				messages = append(messages, fmt.Sprintf("the %s calls port %d of %s, which only the cluster's own pods may reach; use ray:// or the job API, with the label %s",
					caller.Name, port, to.service, names.LabelConnect))
			default:
				messages = append(messages, fmt.Sprintf("the %s calls port %d of %s, which is blocked; %s",
					caller.Name, port, to.service, s.remedyFor(port, !local)))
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
func (s scene) blockedScrapers() []string {
	var messages []string
	seen := map[string]bool{}
	for _, scraper := range s.around.scrapers() {
		if !seen[scraper.Namespace] && slices.ContainsFunc(s.Cluster.Ports.HeadMetrics, func(port int32) bool { return s.blocks(scraper.source(), port) }) {
			seen[scraper.Namespace] = true
			messages = append(messages, fmt.Sprintf("the %s could not read Ray's metrics; if it should, add the namespace %s to the policy's network.peers.metrics", scraper.Name, scraper.Namespace))
		}
	}
	return messages
}
