package findings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/rayobject"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/reach"
)

// These keep a message readable, and bound what a spec can make us spend.
const maxListedPorts, maxCheckedPorts = 12, 100

// accessWarnings finds what keeps the proxy from the head, or lets callers past it.
func accessWarnings(s Subject) Problems {
	var exposed, unreachable Problems
	head := s.Object.Path.Child("headGroupSpec")
	serviceType, typeAt := rayspec.HeadServiceType(s.Object.Spec), head.Child("serviceType")
	if serviceType != s.Object.Spec.HeadGroupSpec.ServiceType {
		typeAt = head.Child("headService", "spec", "type")
	}
	exposed.AddIf(serviceType == corev1.ServiceTypeNodePort || serviceType == corev1.ServiceTypeLoadBalancer, typeAt,
		fmt.Sprintf("traffic to a %s Service may get past NetworkPolicies and sign-in; use ClusterIP and the URLs in kubectl get rayaccess", serviceType))

	ports, declared := s.Cluster.Ports, head.Child("template", "spec", "containers").Index(0).Child("ports")
	undeclared := func(wanted bool, port int32, name string) {
		unreachable.AddIf(wanted && !rayspec.HeadServiceHas(s.Object.Spec, port), declared, fmt.Sprintf("the head's Service will lack the %s port; add containerPort %d, named %[1]s", name, port))
	}
	if s.Settings.Dashboard {
		blocker := rayspec.Head(s.Object.Spec).DashboardBlocker()
		unreachable.AddIf(blocker != "", head.Child("rayStartParams").Key(blocker), "the proxy cannot reach the dashboard, so there will be no URL and no job API; remove "+blocker)
		unreachable.AddIf(rayspec.AuthOf(s.Cluster.Ray).KubernetesTokens, s.Object.Path.Child("authOptions", "enableK8sTokenAuth"),
			"Ray will refuse the proxy, which checks Kubernetes tokens itself and never passes them on; remove enableK8sTokenAuth")
		undeclared(blocker == "", ports.Dashboard, "dashboard")
	}
	// The proxy needs no such port. Callers with a certificate do, where they dial the head themselves.
	undeclared(s.Settings.Client && s.Settings.TLS && !s.Settings.Exposed(), ports.Client, rayspec.ClientPortName)
	return append(exposed.WithReason(v1alpha1.FindingExposedService), unreachable.WithReason(v1alpha1.FindingUnreachable)...)
}

// OpenAdvice says how to open ports by annotation. It keeps what the annotation already holds, so that the value can be pasted.
func OpenAdvice(s Subject, ports []int32, toAnyone bool) string {
	if s.Settings.Admission.OpenPorts == v1alpha1.AdmissionRefuse {
		return "ask an admin, since the policy forbids the annotation " + rayspec.AnnotationOpenPorts
	}
	entries := map[int32]string{}
	for _, port := range slices.Concat(s.Cluster.Extras.NamespacePorts, ports) {
		entries[port] = fmt.Sprint(port)
		if toAnyone && slices.Contains(ports, port) {
			entries[port] += "=anyone"
		}
	}
	for _, port := range s.Cluster.Extras.PublicPorts {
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

func portWarnings(s Subject) Problems {
	found := PerGroup(s.Object, func(g rayobject.Group) Problems { return movedByCommand(g, s.Cluster.Ports.Client) })
	if !s.Settings.Network {
		return found.WithReason(v1alpha1.FindingPortBlocked)
	}
	ports := s.Cluster.Ports
	var openable []blockedPort
	for _, blocked := range blockedPorts(s) {
		if obstacle := ports.CannotOpen(blocked.number); obstacle != "" {
			found.Add(blocked.at, "pods outside the cluster cannot reach port "+blocked.description+": "+obstacle)
		} else {
			openable = append(openable, blocked)
		}
	}
	if len(openable) > 0 {
		var numbers []int32
		var descriptions []string
		for _, blocked := range openable {
			numbers = append(numbers, blocked.number)
			descriptions = append(descriptions, blocked.description)
		}
		found.Add(openable[0].at, "pods outside the cluster cannot reach port "+strings.Join(descriptions, ", ")+"; if they need to, "+OpenAdvice(s, numbers, false))
	}
	for _, port := range s.Cluster.Extras.ServePorts {
		found.AddIf(!slices.Contains(ports.HeadServe, port), field.NewPath("spec", "serveConfigV2"), fmt.Sprintf("Serve's port %d is blocked: %s", port, ports.CannotOpen(port)))
	}
	return found.WithReason(v1alpha1.FindingPortBlocked)
}

type blockedPort struct {
	number      int32
	description string
	// at is where it is declared first.
	at *field.Path
}

// blockedPorts returns, by number, the declared ports of the owner's own that no other pod reaches.
func blockedPorts(s Subject) (blocked []blockedPort) {
	ports := s.Cluster.Ports
	// Who reaches Serve and the metrics is the admin's choice.
	managed := sets.New(slices.Concat(ports.WorkerServe, ports.Metrics(), s.Cluster.Extras.PublishedPorts())...)
	seen := sets.New[int32]()
	codeFlare := rayspec.FromCodeFlare(s.Cluster.Ray)
	for _, g := range s.Object.Groups() {
		for container, at := range rayobject.Containers(g.Pod, g.PodPath()) {
			for i, declared := range container.Ports {
				port := declared.ContainerPort
				if seen.Has(port) || len(seen) >= maxCheckedPorts || len(blocked) >= maxListedPorts || (codeFlare && container.Name == rayspec.CodeFlareProxyContainer) {
					continue
				}
				seen.Insert(port)
				tcp := cmp.Or(declared.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP
				if tcp && !ports.IsRays(port) && !managed.Has(port) && !s.Network.Admits(reach.Someone, port) && !s.Network.Incomplete() {
					description := fmt.Sprintf("%d (%.63s)", port, cmp.Or(declared.Name, container.Name))
					blocked = append(blocked, blockedPort{number: port, description: description, at: at.Child("ports").Index(i)})
				}
			}
		}
	}
	slices.SortFunc(blocked, func(a, b blockedPort) int { return cmp.Compare(a.number, b.number) })
	return blocked
}

// movedByCommand finds ports that rayguard would look for in the wrong place. It goes by rayStartParams, as KubeRay does.
func movedByCommand(g rayobject.Group, client int32) Problems {
	var found Problems
	defaults := map[string]int32{"metrics-export-port": rayspec.DefaultMetricsPort}
	if g.Worker == nil {
		defaults["dashboard-port"] = rayspec.DefaultDashboardPort
		defaults["ray-client-server-port"] = rayspec.DefaultClientPort
	}
	for i := range g.Pod.Containers {
		for _, params := range rayspec.CommandParams(&g.Pod.Containers[i]) {
			for _, param := range slices.Sorted(maps.Keys(defaults)) {
				if port := (rayspec.Group{Params: params}).Port(param, 0); port != 0 && port != client && port != g.Port(param, defaults[param]) {
					found.Add(g.PodPath().Child("containers").Index(i).Child("command"),
						fmt.Sprintf("port %d is blocked, because only a command sets it; add %s: \"%[1]d\" to that group's rayStartParams", port, param))
				}
			}
		}
	}
	return found
}
