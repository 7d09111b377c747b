package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rayguard/rayguard/internal/encryption"
	"github.com/rayguard/rayguard/internal/isolation"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/reach"
)

// backend is where a route leads. A nil port means all of the Service's.
type backend struct {
	route, service string
	port           *intstr.IntOrString
	signIn         bool
	// internal is set for a Service that takes no callers from outside Kubernetes.
	internal bool
}

// Entrance is a Service or route that leads to a port of the cluster's pods.
type Entrance struct {
	// Name is the kind and the name.
	Name string
	Port int32
	// External is set for one that takes callers from outside Kubernetes.
	External bool
	// SignIn is set for an Ingress that asks its controller to authenticate.
	SignIn bool
}

// Entrances leaves out rayguard's own Services, and KubeRay's unless they take callers from outside.
func Entrances(cluster rayspec.Cluster, around Surroundings) []Entrance {
	var found []Entrance
	backends, pods := around.backends(), isolation.Pods(cluster, encryption.State{})
	for _, service := range withHeadServices(cluster.Ray, around.Services) {
		i := slices.IndexFunc(pods, func(pod reach.Pod) bool {
			return len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(pod.Labels)
		})
		if i < 0 {
			continue
		}
		entries := slices.DeleteFunc(slices.Clone(backends), func(b backend) bool { return b.service != service.Name })
		ofOperator := service.Labels["app.kubernetes.io/created-by"] == names.KubeRayOperator || service.Labels[names.LabelManagedBy] == names.ManagedBy ||
			slices.ContainsFunc(service.OwnerReferences, func(o metav1.OwnerReference) bool { return strings.HasPrefix(o.APIVersion, "ray.io/") })
		if kind := service.Spec.Type; kind == corev1.ServiceTypeLoadBalancer || kind == corev1.ServiceTypeNodePort || len(service.Spec.ExternalIPs) > 0 {
			entries = append(entries, backend{route: fmt.Sprintf("%s Service %s", kind, service.Name)})
		} else if len(entries) == 0 && !ofOperator && service.Spec.ClusterIP != corev1.ClusterIPNone { // A headless one may only give pods their names.
			entries = append(entries, backend{route: "Service " + service.Name, internal: true})
		}
		for _, entry := range entries {
			for _, port := range service.Spec.Ports {
				target := pods[i].Port(cmp.Or(port.TargetPort, intstr.FromInt32(port.Port)))
				// An Ingress names the Service's port, and a Route the pod's.
				spellings := []intstr.IntOrString{intstr.FromString(port.Name), intstr.FromInt32(port.Port), intstr.FromInt32(target)}
				if target != 0 && (entry.port == nil || slices.Contains(spellings, *entry.port)) {
					found = append(found, Entrance{Name: entry.route, Port: target, External: !entry.internal, SignIn: entry.signIn})
				}
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Entrance) int { return strings.Compare(a.Name, b.Name) })
	return found
}

// withHeadServices adds those that KubeRay would make, since files do not hold them.
func withHeadServices(cluster *rayv1.RayCluster, services []corev1.Service) []corev1.Service {
	for _, name := range rayspec.HeadServices(cluster) {
		if slices.ContainsFunc(services, func(service corev1.Service) bool { return service.Name == name }) {
			continue
		}
		service := corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{names.LabelRayCluster: cluster.Name, names.LabelRayNodeType: names.NodeHead},
		}}
		declared := rayspec.Head(&cluster.Spec).Ray().Ports
		if len(declared) == 0 {
			declared = []corev1.ContainerPort{{Name: "dashboard", ContainerPort: rayspec.DefaultDashboardPort}, {Name: rayspec.ClientPortName, ContainerPort: rayspec.DefaultClientPort}}
		}
		for _, port := range declared {
			service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: port.Name, Port: port.ContainerPort})
		}
		services = append(slices.Clip(services), service)
	}
	return services
}

func (a Surroundings) backends() []backend {
	var backends []backend
	for _, route := range a.Routes {
		for _, to := range append([]routev1.RouteTargetReference{route.Spec.To}, route.Spec.AlternateBackends...) {
			b := backend{route: "Route " + route.Name, service: to.Name}
			if route.Spec.Port != nil {
				b.port = &route.Spec.Port.TargetPort
			}
			backends = append(backends, b)
		}
	}
	for i := range a.Ingresses {
		backends = append(backends, ingressBackends(&a.Ingresses[i])...)
	}
	for _, route := range a.HTTPRoutes {
		for _, rule := range route.Spec.Rules {
			for _, to := range rule.BackendRefs {
				if to.Port != nil && (to.Namespace == nil || string(*to.Namespace) == route.Namespace) {
					backends = append(backends, backend{route: "HTTPRoute " + route.Name, service: string(to.Name), port: new(intstr.FromInt32(*to.Port))})
				}
			}
		}
	}
	return backends
}

func ingressBackends(ingress *networkingv1.Ingress) []backend {
	signIn := false
	for key, value := range ingress.Annotations {
		_, name, _ := strings.Cut(key, "/")
		if slices.Contains([]string{"auth-url", "auth-type", "auth-tls-secret"}, name) && value != "" && value != "none" {
			signIn = true
		}
	}
	all := []*networkingv1.IngressBackend{ingress.Spec.DefaultBackend}
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP != nil {
			for _, path := range rule.HTTP.Paths {
				all = append(all, &path.Backend)
			}
		}
	}
	var backends []backend
	for _, to := range all {
		if to == nil || to.Service == nil {
			continue
		}
		port := intstr.FromInt32(to.Service.Port.Number)
		if to.Service.Port.Name != "" {
			port = intstr.FromString(to.Service.Port.Name)
		}
		backends = append(backends, backend{route: "Ingress " + ingress.Name, service: to.Service.Name, port: &port, signIn: signIn})
	}
	return backends
}
