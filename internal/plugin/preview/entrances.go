package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Entrance is a Service or route that leads to a port of the cluster's pods.
type Entrance struct {
	Kind string
	// Name has a namespace if that is not the cluster's.
	Name string
	// Type is set for a Service that takes callers from outside Kubernetes.
	Type corev1.ServiceType
	Port int32
	// External is set for one that takes callers from outside Kubernetes.
	External bool
	SignIn   bool
	// Removal says how to close this way in, and no other.
	Removal string
}

func (e Entrance) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", e.Type, e.Kind, e.Name))
}

// Entrances leaves out rayguard's own Services, and KubeRay's unless they take callers from outside.
func Entrances(cluster rayspec.Cluster, around Surroundings) (found []Entrance) {
	pods := isolation.Pods(cluster, encryption.State{})
	for _, service := range withKubeRaysServices(cluster, around.Services) {
		pod, selects := selectedPod(service, pods)
		if !selects {
			continue
		}
		backends := around.Backends[service.Name]
		for _, port := range service.Spec.Ports {
			target := pod.Port(cmp.Or(port.TargetPort, intstr.FromInt32(port.Port)))
			if target == 0 {
				continue
			}
			routes := routesTo(port, target, backends, cluster.Ray.Namespace)
			found = append(found, routes...)
			if entrance, isEntrance := serviceAsEntrance(service, port, len(backends) > 0); isEntrance {
				entrance.Port = target
				found = append(found, entrance)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Entrance) int { return strings.Compare(a.String(), b.String()) })
	return found
}

func selectedPod(service *corev1.Service, pods []reach.Pod) (reach.Pod, bool) {
	selector := &metav1.LabelSelector{MatchLabels: service.Spec.Selector}
	for _, pod := range pods {
		if len(service.Spec.Selector) > 0 && reach.Matches(selector, pod.Labels) {
			return pod, true
		}
	}
	return reach.Pod{}, false
}

func routesTo(port corev1.ServicePort, target int32, backends []Backend, namespace string) (found []Entrance) {
	// An Ingress names the Service's port, and a Route the pod's.
	spellings := []intstr.IntOrString{intstr.FromString(port.Name), intstr.FromInt32(port.Port), intstr.FromInt32(target)}
	for _, backend := range backends {
		if backend.Port != nil && !slices.Contains(spellings, *backend.Port) {
			continue
		}
		entrance := Entrance{Kind: backend.Kind, Name: backend.Name, Port: target, External: true, SignIn: backend.SignIn}
		entrance.Removal = fmt.Sprintf("remove the rule that leads there, or the %s if it has no other", backend.Kind)
		if backend.Namespace != namespace {
			entrance.Name = backend.Namespace + "/" + backend.Name
		}
		found = append(found, entrance)
	}
	return found
}

func serviceAsEntrance(service *corev1.Service, port corev1.ServicePort, isRouted bool) (Entrance, bool) {
	entrance := Entrance{Kind: "Service", Name: service.Name, Removal: "delete it"}
	if len(service.Spec.Ports) > 1 {
		entrance.Removal = fmt.Sprintf("remove only its port %d, and keep the others", port.Port)
	}
	isOperators := isMadeByOperator(service)
	if isOperators {
		entrance.Removal = "make its type ClusterIP in the Ray object"
	}

	kind := service.Spec.Type
	if kind == corev1.ServiceTypeLoadBalancer || kind == corev1.ServiceTypeNodePort || len(service.Spec.ExternalIPs) > 0 {
		entrance.Type = kind
		entrance.External = true
		return entrance, true
	}
	onlyNamesPods := service.Spec.ClusterIP == corev1.ClusterIPNone
	return entrance, !isRouted && !isOperators && !onlyNamesPods
}

// isMadeByOperator reports whether KubeRay or rayguard made a Service.
func isMadeByOperator(service *corev1.Service) bool {
	isRayObject := func(owner metav1.OwnerReference) bool { return strings.HasPrefix(owner.APIVersion, "ray.io/") }
	return service.Labels["app.kubernetes.io/created-by"] == names.KubeRayOperator ||
		service.Labels[names.LabelManagedBy] == names.ManagedBy ||
		slices.ContainsFunc(service.OwnerReferences, isRayObject)
}

// withKubeRaysServices adds those that KubeRay would make, since files do not hold them.
func withKubeRaysServices(cluster rayspec.Cluster, services []*corev1.Service) []*corev1.Service {
	add := func(name string, ports []corev1.ContainerPort) {
		if slices.ContainsFunc(services, func(service *corev1.Service) bool { return service.Name == name }) {
			return
		}
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}}
		service.Spec.ClusterIP = corev1.ClusterIPNone
		service.Spec.Selector = map[string]string{names.LabelRayCluster: cluster.Ray.Name, names.LabelRayNodeType: names.NodeHead}
		for _, port := range ports {
			service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: port.Name, Port: port.ContainerPort})
		}
		services = append(slices.Clip(services), service)
	}

	serve := corev1.ContainerPort{Name: "serve", ContainerPort: rayspec.DefaultServePort}
	declared := rayspec.Head(&cluster.Ray.Spec).Ray().Ports
	if len(declared) == 0 {
		declared = []corev1.ContainerPort{
			{Name: "dashboard", ContainerPort: rayspec.DefaultDashboardPort},
			{Name: rayspec.ClientPortName, ContainerPort: rayspec.DefaultClientPort},
			serve,
		}
	}
	for _, name := range rayspec.HeadServices(cluster.Ray) {
		add(name, declared)
	}
	if owner := rayspec.Parent(cluster.Ray); owner != nil && owner.Kind == rayspec.KindRayService {
		add(owner.Name+serveSuffix, []corev1.ContainerPort{serve})
	}
	return services
}

func (s scene) blockedEntrances() (messages []string) {
	ports := s.Cluster.Ports
	for _, entrance := range Entrances(s.Cluster, s.around) {
		from := reach.Someone
		if entrance.External {
			from = reach.MayBeRouter
		}
		if !s.blocks(from, entrance.Port) {
			continue
		}
		leads := fmt.Sprintf("the %s leads to port %d", entrance, entrance.Port)
		switch {
		case entrance.Port == ports.Client && s.Settings.Client && s.rules.Encryption.Wanted:
			messages = append(messages, leads+", which demands a certificate; use kubectl rayguard connect, or the label "+names.LabelConnect)
		case ports.IsRays(entrance.Port) && findings.SpecialAdvice(s.Subject, entrance.Port) == "":
			messages = append(messages, fmt.Sprintf("%s, which is blocked; move its callers to the URLs in kubectl get rayaccess, "+
				"or give them the label %s, and then %s",
				leads, names.LabelConnect, entrance.Removal))
		default:
			messages = append(messages, leads+", which is blocked; "+s.remedyFor(entrance.Port, entrance.External))
		}
	}
	slices.Sort(messages)
	return slices.Compact(messages)
}
