package rayspec

import (
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// The limits on a cluster's spec. They bound the work that one object can cause, and are far above what real manifests have.
const (
	maxWorkerGroups = 500
	// These hold for each template.
	maxTemplateContainers = 64
	maxTemplatePorts      = 128
	maxTemplateLabels     = 100
	// These hold for all templates together.
	maxContainers    = 4000
	maxPortNumbers   = 256
	maxStartCommands = 1000
	// Linux starts no program with a longer argument.
	maxCommandBytes = 128 << 10

	// MaxServeConfigBytes is the limit on a RayService's serveConfigV2.
	MaxServeConfigBytes = 256 << 10

	// keptWorkerGroups is how many are read of a spec that is past the limits.
	keptWorkerGroups = 16
)

// WholeSpec is the Group of an Excess that no single group causes.
const WholeSpec = -1

// Excess is a limit that a spec is past.
type Excess struct {
	// Group is an index into Groups, or WholeSpec.
	Group int
	Limit int
	// Unit says what is counted, in the plural.
	Unit string
}

// Excesses returns each limit that a spec is past, once. Its work is linear in the size of the spec.
func Excesses(spec *rayv1.RayClusterSpec) (found []Excess) {
	check := func(group, count, limit int, unit string) {
		if count > limit && !slices.ContainsFunc(found, func(known Excess) bool { return known.Unit == unit }) {
			found = append(found, Excess{Group: group, Limit: limit, Unit: unit})
		}
	}
	check(WholeSpec, len(spec.WorkerGroupSpecs), maxWorkerGroups, "worker groups")
	containers := 0
	starts := 0
	numbers := sets.New[int32]()
	for i, group := range Groups(spec) {
		ports := 0
		for container := range group.Containers() {
			containers++
			ports += len(container.Ports)
			for _, port := range container.Ports {
				numbers.Insert(port.ContainerPort)
			}
			size := commandBytes(container)
			check(i, size, maxCommandBytes, "bytes in a container's command and args")
			if size <= maxCommandBytes && starts <= maxStartCommands {
				starts += len(CommandParams(container))
			}
		}
		check(i, len(group.Pod.Containers)+len(group.Pod.InitContainers), maxTemplateContainers, "containers in a template")
		check(i, ports, maxTemplatePorts, "ports in a template")
		check(i, len(group.Meta.Labels)+len(group.labels), maxTemplateLabels, "labels in a template")
	}
	check(WholeSpec, containers, maxContainers, "containers in all templates")
	check(WholeSpec, numbers.Len(), maxPortNumbers, "different port numbers")
	check(WholeSpec, starts, maxStartCommands, "commands that run ray start")
	return found
}

func commandBytes(container *corev1.Container) (size int) {
	for _, words := range [][]string{container.Command, container.Args} {
		for _, word := range words {
			size += len(word) + 1
		}
	}
	return size
}

// WithinLimits returns cluster itself, or else a marked copy of as much of it as is read. That shares memory with cluster.
func WithinLimits(cluster *rayv1.RayCluster) *rayv1.RayCluster {
	if len(Excesses(&cluster.Spec)) == 0 {
		return cluster
	}
	clipped := *cluster
	clipped.Annotations = labels.Merge(trimAnnotations(cluster.Annotations), labels.Set{names.AnnotationPastLimits: "true"})
	spec := &clipped.Spec
	spec.HeadGroupSpec.Labels = nil
	spec.WorkerGroupSpecs = firstOf(spec.WorkerGroupSpecs, keptWorkerGroups)
	for i := range spec.WorkerGroupSpecs {
		spec.WorkerGroupSpecs[i].Labels = nil
	}
	for _, group := range Groups(spec) {
		group.Meta.Labels = nil
		group.Pod.Containers = clipContainers(group.Pod.Containers)
		group.Pod.InitContainers = clipContainers(group.Pod.InitContainers)
	}
	return &clipped
}

// clipContainers keeps Ray's own container with its first ports, and the next few.
func clipContainers(all []corev1.Container) []corev1.Container {
	const keptContainers = 3
	const keptPorts = 12
	kept := firstOf(all, keptContainers)
	for i := range kept {
		container := &kept[i]
		container.Ports = firstOf(container.Ports, keptPorts)
		if i > 0 {
			container.Ports = nil
		}
		if commandBytes(container) > maxCommandBytes {
			container.Command = []string{"true"}
			container.Args = nil
		}
	}
	return kept
}

func firstOf[T any](items []T, count int) []T { return slices.Clone(items[:min(len(items), count)]) }
