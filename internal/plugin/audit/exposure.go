package audit

import (
	"fmt"
	"slices"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// backend is where a route leads. A nil port means all of the Service's.
type backend struct {
	route, service string
	port           *intstr.IntOrString
}

func (n *namespace) exposures(s subject) []string {
	var found []string
	backends := n.backends()
	for _, service := range n.services.Items {
		i := slices.IndexFunc(s.pods, func(pod *corev1.Pod) bool {
			return len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels))
		})
		if i < 0 {
			continue
		}
		entries := slices.DeleteFunc(slices.Clone(backends), func(b backend) bool { return b.service != service.Name })
		if kind := service.Spec.Type; kind == corev1.ServiceTypeLoadBalancer || kind == corev1.ServiceTypeNodePort || len(service.Spec.ExternalIPs) > 0 {
			entries = append(entries, backend{route: fmt.Sprintf("%s Service %s", kind, service.Name)})
		}
		for _, entry := range entries {
			if open := s.portNames(func(port int32) bool { return leadsTo(entry, &service, s.pods[i], port) }); open != "" {
				found = append(found, fmt.Sprintf("the %s leads to Ray without sign-in (%s)", entry.route, open))
			}
		}
	}
	return found
}

func leadsTo(entry backend, service *corev1.Service, pod *corev1.Pod, port int32) bool {
	return slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool {
		target := portOn(pod, p.TargetPort)
		// An Ingress names the Service's port, and a Route the pod's.
		return target == port && (entry.port == nil || slices.Contains([]intstr.IntOrString{
			intstr.FromString(p.Name), intstr.FromInt32(p.Port), intstr.FromInt32(target),
		}, *entry.port))
	})
}

func (n *namespace) backends() []backend {
	var backends []backend
	for _, route := range n.routes.Items {
		for _, to := range append([]routev1.RouteTargetReference{route.Spec.To}, route.Spec.AlternateBackends...) {
			b := backend{route: "Route " + route.Name, service: to.Name}
			if route.Spec.Port != nil {
				b.port = &route.Spec.Port.TargetPort
			}
			backends = append(backends, b)
		}
	}
	for i := range n.ingresses.Items {
		backends = append(backends, ingressBackends(&n.ingresses.Items[i])...)
	}
	for _, route := range n.httpRoutes.Items {
		for _, rule := range route.Spec.Rules {
			for _, to := range rule.BackendRefs {
				if to.Port != nil && (to.Namespace == nil || string(*to.Namespace) == route.Namespace) {
					backends = append(backends, backend{"HTTPRoute " + route.Name, string(to.Name), new(intstr.FromInt32(*to.Port))})
				}
			}
		}
	}
	return backends
}

// ingressBackends skips an Ingress that asks its controller to authenticate.
func ingressBackends(ingress *networkingv1.Ingress) []backend {
	for key, value := range ingress.Annotations {
		_, name, _ := strings.Cut(key, "/")
		if slices.Contains([]string{"auth-url", "auth-type", "auth-tls-secret"}, name) && value != "" && value != "none" {
			return nil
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
		backends = append(backends, backend{"Ingress " + ingress.Name, to.Service.Name, &port})
	}
	return backends
}
