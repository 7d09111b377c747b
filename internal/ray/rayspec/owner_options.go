package rayspec

import (
	"fmt"
	"iter"
	"net"
	"slices"
	"strconv"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// The annotations that an owner may put on a RayCluster, RayJob or RayService.
const (
	AnnotationOpenPorts     = "rayguard.io/open-ports"
	AnnotationPublish       = "rayguard.io/publish"
	AnnotationCORSOrigins   = "rayguard.io/cors-origins"
	AnnotationTLSContainers = "rayguard.io/tls-containers"
	AnnotationTLSHosts      = "rayguard.io/tls-hosts"
	AnnotationTrustClusters = "rayguard.io/trust-clusters"

	maxAnnotation = 1024
)

// OwnerOptions is what a cluster's owner asks for outside the cluster's own spec.
type OwnerOptions struct {
	// NamespacePorts are open to the cluster's namespace, MetricsPorts to those who read Ray's metrics, and PublicPorts to all pods.
	NamespacePorts, MetricsPorts, PublicPorts []int32
	TLSContainers, TLSHosts                   []string
	Published                                 []v1alpha1.PublishedPort
	// Trusted are the clusters of this namespace that may reach every port. They have no Namespace.
	Trusted []names.Target
	// CORSOrigins are the web pages that may call the published ports.
	CORSOrigins []string
	// closesServe is set if the owner asked to publish Serve, even where that fails, or if it is not known what the owner asked for.
	closesServe bool
	// ServePorts come from a RayService's serveConfigV2.
	ServePorts []int32
	// StrayAnnotations are under rayguard.io, and mean nothing.
	StrayAnnotations []string
	// Mistakes are left out of the above.
	Mistakes []Mistake
}

// Mistake is an entry of an annotation that cannot be followed.
type Mistake struct{ Annotation, Entry, Remedy string }

// Options are the texts from which OwnerOptions are read. Those of a cluster with a parent are that parent's.
type Options struct {
	Annotations map[string]string
	// ServeConfig is a RayService's serveConfigV2.
	ServeConfig string
	// ParentIsGone is set if these are only what the cluster itself has kept of its parent's.
	ParentIsGone bool
	// PastLimits is set if some of the parent could not be read.
	PastLimits bool
}

// OptionsOf returns those of a RayCluster, RayJob or RayService.
func OptionsOf(owner metav1.Object) Options {
	options := Options{Annotations: owner.GetAnnotations(), PastLimits: names.IsPastLimits(owner)}
	if service, ok := owner.(*rayv1.RayService); ok {
		options.ServeConfig = service.Spec.ServeConfigV2
	}
	return options
}

// TLSOptionsOf reads only the options that a pod's certificate depends on.
func TLSOptionsOf(options Options) OwnerOptions {
	var asked OwnerOptions
	asked.readTLS(options)
	return asked
}

// CORSOriginsOf reads only that option, which needs no cluster.
func CORSOriginsOf(owner metav1.Object) []string {
	var asked OwnerOptions
	asked.readEach(OptionsOf(owner), AnnotationCORSOrigins, asked.allowOrigin)
	return asked.CORSOrigins
}

func readOwnerOptions(named namedPorts, ports Ports, options Options) OwnerOptions {
	serve := readServeConfig(options.ServeConfig)
	asked := OwnerOptions{ServePorts: serve.ports(), closesServe: options.ParentIsGone}
	asked.readEach(options, AnnotationOpenPorts, func(entry string) string { return asked.openPort(entry, ports) })
	asked.readEach(options, AnnotationPublish, func(name string) string { return asked.publish(name, named, serve, ports) })
	asked.readEach(options, AnnotationCORSOrigins, asked.allowOrigin)
	asked.readEach(options, AnnotationTrustClusters, asked.trust)
	asked.readTLS(options)
	asked.StrayAnnotations = StrayAnnotations(options.Annotations)
	asked.NamespacePorts = distinct(asked.NamespacePorts)
	asked.MetricsPorts = distinct(asked.MetricsPorts)
	asked.PublicPorts = distinct(asked.PublicPorts)
	return asked
}

func (o *OwnerOptions) readTLS(options Options) {
	o.readEach(options, AnnotationTLSContainers, func(name string) string {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return "write the names of containers, separated by commas"
		}
		o.TLSContainers = append(o.TLSContainers, name)
		return ""
	})
	o.readEach(options, AnnotationTLSHosts, func(host string) string {
		host = strings.ToLower(host)
		if net.ParseIP(host) == nil && len(validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*."))) > 0 {
			return "write DNS names or IP addresses, separated by commas; a name may start with *."
		}
		o.TLSHosts = append(o.TLSHosts, host)
		return ""
	})
}

// readEach calls read for each entry of an annotation, and notes those for which it returns a remedy.
func (o *OwnerOptions) readEach(options Options, annotation string, read func(entry string) (remedy string)) {
	value := options.Annotations[annotation]
	if len(value) > maxAnnotation {
		o.Mistakes = append(o.Mistakes, Mistake{
			Annotation: annotation,
			Entry:      value[:20] + "...",
			Remedy:     fmt.Sprintf("shorten it to %d characters", maxAnnotation),
		})
		return
	}
	for entry := range entries(value) {
		if remedy := read(entry); remedy != "" {
			o.Mistakes = append(o.Mistakes, Mistake{Annotation: annotation, Entry: entry, Remedy: remedy})
		}
	}
}

func entries(annotation string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for entry := range strings.FieldsFuncSeq(annotation, func(c rune) bool { return c == ',' || c == '\n' }) {
			entry = strings.TrimSpace(entry)
			if entry != "" && !yield(entry) {
				return
			}
		}
	}
}

func (o *OwnerOptions) openPort(entry string, ports Ports) (remedy string) {
	number, audience, hasAudience := strings.Cut(entry, "=")
	port := parsePort(number)
	audience = strings.ToLower(strings.TrimSpace(audience))
	switch {
	case port == 0 || (hasAudience && !slices.Contains([]string{"anyone", "metrics", "namespace"}, audience)):
		return `write TCP port numbers, separated by commas, such as "6006, 8081=anyone, 9101=metrics"`
	case ports.CannotOpen(port) != "":
		return ports.CannotOpen(port)
	case audience == "anyone":
		o.PublicPorts = append(o.PublicPorts, port)
	case audience == "metrics":
		o.MetricsPorts = append(o.MetricsPorts, port)
	default:
		o.NamespacePorts = append(o.NamespacePorts, port)
	}
	return ""
}

// OpenPorts returns all that are open by annotation, to whomever.
func (o OwnerOptions) OpenPorts() []int32 {
	return slices.Concat(o.NamespacePorts, o.MetricsPorts, o.PublicPorts)
}

// parsePort returns 0 for text that is no port.
func parsePort(text string) int32 {
	if text == "" { // Most parameters are unset, and ParseUint would allocate an error for each.
		return 0
	}
	port, err := strconv.ParseUint(strings.Trim(text, `"' `), 10, 16)
	if err != nil {
		return 0
	}
	return int32(port)
}

// trimAnnotations keeps those that rayguard reads. One that is too long is cut to one byte over the limit, so it stays too long.
func trimAnnotations(all map[string]string) map[string]string {
	kept := Pick(all, append([]string{AnnotationOpenShiftAI, names.AnnotationPastLimits}, OwnerAnnotations...)...)
	for key := range kept {
		kept[key] = strings.Clone(all[key][:min(len(all[key]), maxAnnotation+1)])
	}
	for _, key := range StrayAnnotations(all) {
		kept = labels.Merge(kept, labels.Set{key: ""})
	}
	return kept
}

// RayClients returns the containers of a pod that may talk to Ray. Each must use Ray's image in a template, so that
// nothing that another webhook adds gets a credential, or else be named by the cluster's owner.
func RayClients(pod *corev1.Pod, ray *corev1.Container, spec *rayv1.RayClusterSpec, asked OwnerOptions) (clients []*corev1.Container) {
	withRaysImage := sets.New[string]()
	for _, group := range Groups(spec) {
		for container := range group.Containers() {
			if container.Image == group.Ray().Image {
				withRaysImage.Insert(container.Name)
			}
		}
	}
	for container := range ContainersOf(&pod.Spec) {
		fromTemplate := withRaysImage.Has(container.Name) && container.Image == ray.Image
		if fromTemplate || slices.Contains(asked.TLSContainers, container.Name) {
			clients = append(clients, container)
		}
	}
	return clients
}
