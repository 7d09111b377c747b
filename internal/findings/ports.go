package findings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// These keep a message readable, and bound what a spec can make us spend.
const maxListedPorts, maxCheckedPorts = 12, 100

// accessWarnings finds what keeps the proxy from the head, or lets callers past it.
func (s Subject) accessWarnings(settings *policy.Settings) []finding {
	var exposed, unreachable collector
	head := s.path.Child("headGroupSpec")
	serviceType, typeAt := rayspec.HeadServiceType(s.Spec), head.Child("serviceType")
	if serviceType != s.Spec.HeadGroupSpec.ServiceType {
		typeAt = head.Child("headService", "spec", "type")
	}
	exposed.when(serviceType == corev1.ServiceTypeNodePort || serviceType == corev1.ServiceTypeLoadBalancer, typeAt,
		fmt.Sprintf("traffic to a %s Service may get past NetworkPolicies and sign-in; use ClusterIP and the URLs in kubectl get rayaccess", serviceType))

	ports, declared := s.ports(), head.Child("template", "spec", "containers").Index(0).Child("ports")
	undeclared := func(wanted bool, port int32, name string) {
		_, carried := rayspec.HeadServicePort(s.Spec, port)
		unreachable.when(wanted && !carried, declared, fmt.Sprintf("the head's Service will lack the %s port; add containerPort %d, named %[1]s", name, port))
	}
	if settings.Dashboard {
		blocker := rayspec.DashboardBlocker(s.Spec)
		unreachable.when(blocker != "", head.Child("rayStartParams").Key(blocker), "the proxy cannot reach the dashboard, so there will be no URL and no job API; remove "+blocker)
		unreachable.when(rayspec.UsesKubernetesTokens(s.Spec), s.path.Child("authOptions", "enableK8sTokenAuth"),
			"Ray will refuse the proxy, which checks Kubernetes tokens itself and never passes them on; remove enableK8sTokenAuth")
		undeclared(blocker == "", ports.Dashboard, "dashboard")
	}
	// The proxy needs no such port. Callers with a certificate do, where they dial the head themselves.
	undeclared(settings.Client && settings.TLS && !settings.Exposed(), ports.Client, rayspec.ClientPortName)
	return append(because(v1alpha1.FindingExposedService, exposed...), because(v1alpha1.FindingUnreachable, unreachable...)...)
}

// openAdvice keeps what the annotation already holds, so that the value can be pasted.
func (s Subject) openAdvice(settings *policy.Settings, ports []int32, toAnyone bool) string {
	if settings.Admission.OpenPorts == v1alpha1.AdmissionRefuse {
		return "ask an admin, since the policy forbids the annotation " + rayspec.AnnotationOpenPorts
	}
	entries := map[int32]string{}
	for _, port := range slices.Concat(s.Extras.NamespacePorts, ports) {
		entries[port] = fmt.Sprint(port)
		if toAnyone && slices.Contains(ports, port) {
			entries[port] += "=anyone"
		}
	}
	for _, port := range s.Extras.PublicPorts {
		entries[port] = fmt.Sprint(port, "=anyone")
	}
	var value []string
	for _, port := range slices.Sorted(maps.Keys(entries)) {
		value = append(value, entries[port])
	}
	advice := fmt.Sprintf("set the annotation %s: %q", rayspec.AnnotationOpenPorts, strings.Join(value, ", "))
	if !toAnyone {
		advice += " to admit this namespace, with =anyone after a port to admit all"
	}
	return advice
}

func (s Subject) portWarnings(settings *policy.Settings) []finding {
	ports := s.ports()
	found := because(v1alpha1.FindingPortBlocked, s.perGroup(movedByCommand)...)
	if !settings.Network {
		return found
	}
	// blocked holds a description of each port, and places where it is declared first.
	blocked, places, codeFlare := map[int32]string{}, map[int32]*field.Path{}, rayspec.FromCodeFlare(s.cluster())
	// Who reaches Serve and the metrics is the admin's choice.
	seen, managed := map[int32]bool{}, slices.Concat(ports.WorkerServe, ports.HeadMetrics, ports.WorkerMetrics, s.Extras.PublishedPorts())
	s.perGroup(func(g group) []finding {
		return perContainer(g.Pod, g.podPath(), func(container *corev1.Container, at *field.Path) []finding {
			for i, declared := range container.Ports {
				port := declared.ContainerPort
				if seen[port] || len(seen) >= maxCheckedPorts || len(blocked) >= maxListedPorts || (codeFlare && container.Name == rayspec.CodeFlareProxyContainer) {
					continue
				}
				seen[port] = true
				tcp := cmp.Or(declared.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP
				if tcp && !ports.IsRays(port) && !slices.Contains(managed, port) && !s.reaches(neighbour, settings, ports, port) {
					blocked[port], places[port] = fmt.Sprintf("%d (%.63s)", port, cmp.Or(declared.Name, container.Name)), at.Child("ports").Index(i)
				}
			}
			return nil
		})
	})
	var c collector
	var openable []int32
	var described []string
	for _, port := range slices.Sorted(maps.Keys(blocked)) {
		obstacle := ports.CannotOpen(port)
		if c.when(obstacle != "", places[port], "pods outside the cluster cannot reach port "+blocked[port]+": "+obstacle); obstacle == "" {
			openable, described = append(openable, port), append(described, blocked[port])
		}
	}
	if len(openable) > 0 {
		c.when(true, places[openable[0]], "pods outside the cluster cannot reach port "+strings.Join(described, ", ")+"; if they need to, "+s.openAdvice(settings, openable, false))
	}
	for _, port := range s.Extras.ServePorts {
		c.when(!slices.Contains(ports.HeadServe, port), field.NewPath("spec", "serveConfigV2"), fmt.Sprintf("Serve's port %d is blocked: %s", port, ports.CannotOpen(port)))
	}
	return append(found, because(v1alpha1.FindingPortBlocked, c...)...)
}

// movedByCommand finds ports that rayguard would look for in the wrong place. It goes by rayStartParams, as KubeRay does.
func movedByCommand(g group) []finding {
	var c collector
	defaults := map[string]int32{"metrics-export-port": rayspec.DefaultMetricsPort}
	if g.worker == nil {
		defaults["dashboard-port"], defaults["ray-client-server-port"] = rayspec.DefaultDashboardPort, rayspec.DefaultClientPort
	}
	for i := range g.Pod.Containers {
		for _, params := range rayspec.CommandParams(&g.Pod.Containers[i]) {
			for _, param := range slices.Sorted(maps.Keys(defaults)) {
				port := rayspec.Group{Params: params}.Port(param, 0)
				c.when(port != 0 && port != g.Port(param, defaults[param]), g.podPath().Child("containers").Index(i).Child("command"),
					fmt.Sprintf("port %d is blocked, because only a command sets it; add %s: \"%[1]d\" to that group's rayStartParams", port, param))
			}
		}
	}
	return c
}
