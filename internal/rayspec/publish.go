package rayspec

import (
	"cmp"
	"fmt"
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// ServeApp stands for Ray Serve's HTTP port in AnnotationPublish, whether or not a container declares it.
const ServeApp = "serve"

// maxPublished bounds the routes that one object can cause.
const maxPublished = 8

// Published is a port behind sign-in.
type Published struct {
	Name string `json:"name"`
	Port int32  `json:"port"`
}

func (e *Extras) publish(name string, spec *rayv1.RayClusterSpec, serve serveConfig, ports Ports) (remedy string) {
	declared := declaredPorts(spec, name)
	if name == ServeApp {
		configured := int32(DefaultServePort)
		if serve.HTTP != nil && serve.HTTP.Port != 0 {
			configured = int32(serve.HTTP.Port)
		}
		// A declared port comes first, as for KubeRay. During an upgrade, serveConfigV2 is already the next cluster's.
		if e.closed = append([]int32{DefaultServePort, configured}, declared...); len(declared) == 0 {
			declared = []int32{configured}
		}
	}
	switch {
	case slices.ContainsFunc(e.Published, func(p Published) bool { return p.Name == name }):
		return ""
	case len(validation.IsValidPortName(name)) > 0:
		return `write the names of container ports, separated by commas, such as "serve, tensorboard"`
	case len(declared) == 0:
		return "no container declares a TCP port of that name; add it to the container's ports"
	case len(declared) > 1:
		return "containers declare different ports of that name; give each port its own name"
	case ports.CannotOpen(declared[0]) != "":
		return ports.CannotOpen(declared[0])
	case len(e.Published) == maxPublished:
		return fmt.Sprintf("publish at most %d ports", maxPublished)
	}
	e.Published = append(e.Published, Published{name, declared[0]})
	return ""
}

func declaredPorts(spec *rayv1.RayClusterSpec, name string) (ports []int32) {
	for _, group := range Groups(spec) {
		for _, container := range group.Containers() {
			for _, port := range container.Ports {
				usable := cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP && port.ContainerPort > 0 && port.ContainerPort <= lastPort
				if port.Name == name && usable && !slices.Contains(ports, port.ContainerPort) {
					ports = append(ports, port.ContainerPort)
				}
			}
		}
	}
	return ports
}

// PublishedPorts returns their numbers, sorted.
func (e Extras) PublishedPorts() (ports []int32) {
	for _, published := range e.Published {
		ports = append(ports, published.Port)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// PublishesServe reports whether Ray Serve's HTTP port is among them.
func (e Extras) PublishesServe() bool {
	return slices.ContainsFunc(e.Published, func(p Published) bool { return p.Name == ServeApp })
}

// Unpublished returns those of ports that stay open without sign-in.
func (e Extras) Unpublished(ports []int32) []int32 {
	closed := append(e.PublishedPorts(), e.closed...)
	return slices.DeleteFunc(slices.Clone(ports), func(port int32) bool { return slices.Contains(closed, port) })
}

// PublishedNames returns the names in an object's annotation, whether or not a cluster has such ports.
func PublishedNames(obj metav1.Object) (apps []string) {
	annotation := obj.GetAnnotations()[AnnotationPublish]
	for name := range entries(annotation) {
		if len(annotation) <= maxAnnotation && len(apps) < maxPublished && len(validation.IsValidPortName(name)) == 0 && !slices.Contains(apps, name) {
			apps = append(apps, name)
		}
	}
	return apps
}
