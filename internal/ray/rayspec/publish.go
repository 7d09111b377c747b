package rayspec

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// These stand for Ray Serve's HTTP and gRPC ports in AnnotationPublish, whether or not a container declares them.
const (
	ServeApp     = "serve"
	ServeGRPCApp = "serve-grpc"
)

// IsServe reports whether a published port is one of Ray Serve's.
func IsServe(app string) bool { return app == ServeApp || app == ServeGRPCApp }

// maxPublished bounds the routes that one object can cause.
const maxPublished = 8

func (o *OwnerOptions) publish(name string, named namedPorts, serve serveConfig, ports Ports) (remedy string) {
	declared := named.inSpec[name]
	if IsServe(name) {
		o.closesServe = true
		// A declared port comes first, as for KubeRay. During an upgrade, serveConfigV2 is already the next cluster's.
		if onHead := named.onHead[name]; len(onHead) > 0 {
			declared = onHead
		} else if len(declared) == 0 {
			declared = []int32{serve.portOf(name)}
		}
	}
	switch {
	case o.Publishes(name):
		return ""
	case len(validation.IsValidPortName(name)) > 0:
		return `write the names of container ports, separated by commas, such as "serve, tensorboard"`
	case len(declared) == 0:
		return "no container declares a TCP port of that name; add it to the container's ports"
	case len(declared) > 1:
		return "containers declare different ports of that name; give each port its own name"
	case ports.CannotOpen(declared[0]) != "":
		return ports.CannotOpen(declared[0])
	case len(o.Published) == maxPublished:
		return fmt.Sprintf("publish at most %d ports", maxPublished)
	}
	o.Published = append(o.Published, v1alpha1.PublishedPort{Name: name, Port: declared[0]})
	return ""
}

// namedPorts holds the TCP ports that containers declare, by name.
type namedPorts struct {
	inSpec, inPods map[string][]int32
	// onHead is nil while no head runs.
	onHead map[string][]int32
}

// portsByName returns each name's numbers once, sorted.
func portsByName(groups ...Group) map[string][]int32 {
	named := map[string][]int32{}
	for _, group := range groups {
		for container := range group.Containers() {
			for _, port := range container.Ports {
				if cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP && port.ContainerPort > 0 && port.ContainerPort <= lastPort {
					named[port.Name] = append(named[port.Name], port.ContainerPort)
				}
			}
		}
	}
	for name, ports := range named {
		named[name] = distinct(ports)
	}
	return named
}

// distinct sorts ports in place, and drops repetitions.
func distinct(ports []int32) []int32 {
	slices.Sort(ports)
	return slices.Compact(ports)
}

// PublishedPorts returns the numbers of the published ports, sorted.
func (o OwnerOptions) PublishedPorts() (ports []int32) {
	for _, published := range o.Published {
		ports = append(ports, published.Port)
	}
	return distinct(ports)
}

// Publishes reports whether the port of this name is published.
func (o OwnerOptions) Publishes(app string) bool {
	return slices.ContainsFunc(o.Published, func(p v1alpha1.PublishedPort) bool { return p.Name == app })
}

// OpenServePorts returns those of Serve's ports that stay open without sign-in.
// Serve runs the same applications behind each, so publishing one closes all.
func (o OwnerOptions) OpenServePorts(ports []int32) []int32 {
	if o.closesServe {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(ports), sets.New(o.PublishedPorts()...).Has)
}

// PublishedNames returns the names in an object's annotation, whether or not a cluster has such ports.
func PublishedNames(obj metav1.Object) (apps []string) {
	annotation := obj.GetAnnotations()[AnnotationPublish]
	if len(annotation) > maxAnnotation {
		return nil
	}
	for name := range entries(annotation) {
		if len(apps) < maxPublished && len(validation.IsValidPortName(name)) == 0 && !slices.Contains(apps, name) {
			apps = append(apps, name)
		}
	}
	return apps
}
