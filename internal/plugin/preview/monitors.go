package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// Monitor is a PodMonitor or a ServiceMonitor, as the Prometheus operator and its followers define them.
type Monitor struct {
	Kind, Namespace, Name string `json:"-"`
	SelectsByRaysLabels   bool   `json:"-"`
	Spec                  struct {
		Selector          metav1.LabelSelector `json:"selector"`
		NamespaceSelector struct {
			Any        bool     `json:"any"`
			MatchNames []string `json:"matchNames"`
		} `json:"namespaceSelector"`
		PodEndpoints []monitoredPort `json:"podMetricsEndpoints"`
		Endpoints    []monitoredPort `json:"endpoints"`
	} `json:"spec"`
}

type monitoredPort struct {
	Port       intstr.IntOrString `json:"port"`
	PortNumber int32              `json:"portNumber"`
	TargetPort intstr.IntOrString `json:"targetPort"`
}

// MonitorKinds are those of the Prometheus operator, VictoriaMetrics and Google's managed Prometheus.
var MonitorKinds = []string{"PodMonitor", "ServiceMonitor", "VMPodScrape", "VMServiceScrape", "PodMonitoring"}

func (m *Monitor) covers(namespace string) bool {
	selector := m.Spec.NamespaceSelector
	return selector.Any || slices.Contains(selector.MatchNames, namespace) || (len(selector.MatchNames) == 0 && m.Namespace == namespace)
}

// portsOn returns the ports that it scrapes on pod, directly or through one of services.
func (m *Monitor) portsOn(pod reach.Pod, services []*corev1.Service) (ports []int32) {
	for _, scraped := range slices.Concat(m.Spec.PodEndpoints, m.Spec.Endpoints) {
		if !strings.Contains(m.Kind, "Service") && reach.Matches(&m.Spec.Selector, pod.Labels) {
			ports = append(ports, cmp.Or(pod.Port(scraped.Port), scraped.PortNumber, pod.Port(scraped.TargetPort)))
		}
		for _, service := range services {
			if _, selects := selectedPod(service, []reach.Pod{pod}); selects && strings.Contains(m.Kind, "Service") && reach.Matches(&m.Spec.Selector, service.Labels) {
				ports = append(ports, cmp.Or(pod.Port(scraped.TargetPort), pod.Port(targetOf(service, scraped.Port.StrVal))))
			}
		}
	}
	return ports
}

func targetOf(service *corev1.Service, portName string) intstr.IntOrString {
	for _, port := range service.Spec.Ports {
		if port.Name == portName {
			return cmp.Or(port.TargetPort, intstr.FromInt32(port.Port))
		}
	}
	return intstr.IntOrString{}
}

// blockedScrapes finds the owner's own ports that a monitor or an annotation has scraped. blockedScrapers covers Ray's.
func (s scene) blockedScrapes() (messages []string) {
	check := func(who string, port int32) {
		isRead := func(scraper *Caller) bool { return !s.blocks(scraper.source(), port) }
		readByKnown := slices.ContainsFunc(s.around.Scrapers, isRead)
		readByUsual := len(s.around.Scrapers) == 0 && isRead(&Caller{Namespace: "monitoring"})
		asked := s.Settings.WithoutRefusedPorts(s.Cluster.OwnerOptions)
		if port != 0 && !readByKnown && !readByUsual && !slices.Contains(slices.Concat(s.Cluster.Ports.Metrics(), asked.MetricsPorts), port) {
			remedy := cmp.Or(s.Cluster.Ports.CannotOpen(port), findings.OpenAdviceFor(s.Subject, []int32{port}, "=metrics")+" to admit the monitoring namespaces")
			messages = append(messages, fmt.Sprintf("%s scrapes port %d, which is blocked; %s", who, port, remedy))
		}
	}
	for _, monitor := range s.around.Monitors {
		for i := 0; i < len(s.pods) && monitor.covers(s.Object.Meta.Namespace); i++ {
			for _, port := range monitor.portsOn(s.pods[i], s.around.Services) {
				check(fmt.Sprintf("the %s %s/%s", monitor.Kind, monitor.Namespace, monitor.Name), port)
			}
		}
	}
	for _, group := range rayspec.Groups(s.Object.Spec) {
		if annotations := group.Meta.Annotations; annotations["prometheus.io/scrape"] == "true" {
			check("Prometheus, by the pods' annotations,", intstr.Parse(annotations["prometheus.io/port"]).IntVal)
		}
	}
	slices.Sort(messages)
	return slices.Compact(messages)
}
