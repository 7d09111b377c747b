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
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// These keep a message readable, and bound what a spec can make us spend.
const (
	maxListedPorts  = 12
	maxCheckedPorts = 100
)

// OpenAdvice says how to open ports by annotation.
func OpenAdvice(s Subject, ports []int32, toAnyone bool) string {
	if toAnyone {
		return OpenAdviceFor(s, ports, "=anyone")
	}
	advice := OpenAdviceFor(s, ports, "")
	if s.Settings.Admission.OpenPorts != v1alpha1.AdmissionRefuse {
		advice += " to admit this namespace, with =anyone after a port to admit all"
	}
	return advice
}

// OpenAdviceFor keeps what the annotation already holds, so that the value can be pasted. audience follows each of ports.
func OpenAdviceFor(s Subject, ports []int32, audience string) string {
	if s.Settings.Admission.OpenPorts == v1alpha1.AdmissionRefuse {
		return "ask an admin, since the policy forbids the annotation " + rayspec.AnnotationOpenPorts
	}
	asked := s.Cluster.OwnerOptions
	audiences := map[int32][]string{}
	add := func(ports []int32, audience string) {
		for _, port := range ports {
			audiences[port] = append(audiences[port], audience)
		}
	}
	add(asked.NamespacePorts, "")
	add(asked.MetricsPorts, "=metrics")
	add(asked.PublicPorts, "=anyone")
	add(ports, audience)
	var entries []string
	for _, port := range slices.Sorted(maps.Keys(audiences)) {
		if slices.Contains(audiences[port], "=anyone") {
			audiences[port] = []string{"=anyone"}
		}
		for _, audience := range sets.List(sets.New(audiences[port]...)) {
			entries = append(entries, fmt.Sprint(port, audience))
		}
	}
	return fmt.Sprintf("set the annotation %s: %q", rayspec.AnnotationOpenPorts, strings.Join(entries, ", "))
}

func portWarnings(s Subject) Problems {
	found := PerGroup(s.Object, func(g rayobject.Group) Problems { return movedByCommand(g, s.Cluster.Ports.Client) })
	if !s.Settings.Network {
		return found.WithReason(v1alpha1.FindingPortBlocked)
	}
	ports := s.Cluster.Ports
	found = append(found, declaredAndBlocked(s).AsNotes()...)
	for _, port := range s.Cluster.OwnerOptions.ServePorts {
		found.AddIf(!slices.Contains(ports.HeadServe, port), field.NewPath("spec", "serveConfigV2"),
			fmt.Sprintf("Serve's port %d is blocked: %s", port, ports.CannotOpen(port)))
	}
	return append(found, blockedGateway(s)...).WithReason(v1alpha1.FindingPortBlocked)
}

// blockedGateway is about the Gateway that KubeRay makes for an incremental upgrade.
func blockedGateway(s Subject) (found Problems) {
	const port = rayspec.DefaultServePort
	if !s.Object.GetsGateway || s.Network.Admits(reach.MayBeRouter, port) || s.Network.Incomplete() {
		return nil
	}
	remedy := "unless the Gateway's pods run in this namespace, ask an admin to add them to the policy's network.peers.serve"
	if s.Cluster.OwnerOptions.Publishes(rayspec.ServeApp) {
		remedy = "it is published, so call its address in status.apps, which follows the upgrade too"
	}
	found.Add(field.NewPath("spec", "upgradeStrategy"), fmt.Sprintf("KubeRay's Gateway for this strategy leads to port %d, which is blocked; %s", port, remedy))
	return found
}

// declaredAndBlocked cannot know whether anyone outside the cluster calls these ports.
func declaredAndBlocked(s Subject) (found Problems) {
	const blockedFrom = "pods outside the cluster cannot reach port "
	var openable []blockedPort
	for _, blocked := range blockedPorts(s) {
		if advice := cmp.Or(SpecialAdvice(s, blocked.number), s.Cluster.Ports.CannotOpen(blocked.number)); advice != "" {
			found.Add(blocked.at, blockedFrom+blocked.description+": "+advice)
		} else {
			openable = append(openable, blocked)
		}
	}
	if len(openable) == 0 {
		return found
	}
	var numbers []int32
	var descriptions []string
	for _, blocked := range openable {
		numbers = append(numbers, blocked.number)
		descriptions = append(descriptions, blocked.description)
	}
	found.Add(openable[0].at, blockedFrom+strings.Join(descriptions, ", ")+"; if they need to, "+OpenAdvice(s, numbers, false))
	return found
}

// SpecialAdvice is for the port of a debugger or of the owner's own sign-in, and is empty for any other.
func SpecialAdvice(s Subject, port int32) string {
	for _, group := range rayspec.Groups(s.Object.Spec) {
		for container := range group.Containers() {
			i := slices.IndexFunc(container.Ports, func(declared corev1.ContainerPort) bool { return declared.ContainerPort == port })
			switch {
			case i < 0:
				continue
			case rayspec.IsDebuggers(container.Ports[i]):
				return "a debugger runs code for whoever connects, " +
					"so leave it closed and use kubectl port-forward, which NetworkPolicies do not block"
			case rayspec.SignsUsersIn(container) && s.Cluster.Ports.CannotOpen(port) != "":
				return fmt.Sprintf("the container %.63s does its own sign-in, but on a port that Ray may use; "+
					"move it to one such as 8443, and open that", container.Name)
			case rayspec.SignsUsersIn(container):
				return fmt.Sprintf("the container %.63s does its own sign-in, so %s", container.Name, OpenAdvice(s, []int32{port}, true))
			}
		}
	}
	return ""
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
	managed := sets.New(slices.Concat(ports.WorkerServe, ports.Metrics(), s.Cluster.OwnerOptions.PublishedPorts())...)
	seen := sets.New[int32]()
	codeFlare := rayspec.FromCodeFlare(s.Cluster.Ray)
	for _, g := range s.Object.Groups() {
		for container, at := range rayobject.Containers(g.Pod, g.PodPath()) {
			for i, declared := range container.Ports {
				port := declared.ContainerPort
				atLimit := len(seen) >= maxCheckedPorts || len(blocked) >= maxListedPorts
				isCodeFlareProxy := codeFlare && container.Name == rayspec.CodeFlareProxyContainer
				if seen.Has(port) || atLimit || isCodeFlareProxy {
					continue
				}
				seen.Insert(port)
				tcp := cmp.Or(declared.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP
				isOwners := tcp && !ports.IsRays(port) && !managed.Has(port)
				if isOwners && !s.Network.Admits(reach.Someone, port) && !s.Network.Incomplete() {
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
				port := rayspec.Group{Params: params}.Port(param, 0)
				if port != 0 && port != client && port != g.Port(param, defaults[param]) {
					found.Add(g.PodPath().Child("containers").Index(i).Child("command"),
						fmt.Sprintf("port %d is blocked, because only a command sets it; "+
							"add %s: \"%[1]d\" to that group's rayStartParams", port, param))
				}
			}
		}
	}
	return found
}
