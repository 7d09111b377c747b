package rayspec

import (
	"cmp"
	"slices"
	"strconv"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// Cluster is a RayCluster as it exists. KubeRay does not restart a pod when the spec is edited,
// so a running head outranks the spec, and a port stays guarded while any pod may use it.
type Cluster struct {
	Ray *rayv1.RayCluster
	// Pods are the live ones.
	Pods Pods
	// Ending pods still run, but are being deleted or are left from an earlier cluster of this name.
	Ending Pods

	Ports        Ports
	OwnerOptions OwnerOptions
	Auth         Auth
	// DashboardBlocker names the head's start parameter that keeps the dashboard out of a proxy's reach, or is empty.
	DashboardBlocker string
	// PastLimits is set if only a part of the spec, or of the parent's, was read.
	PastLimits bool

	// head is the running one, or else the spec's.
	head Group
	// failed are its pods that have ended with a failure, and that KubeRay has not replaced yet.
	failed Pods
}

// NewCluster takes the pods that have the cluster's label, and the options of whoever owns it.
func NewCluster(ray *rayv1.RayCluster, labelled []corev1.Pod, options Options) Cluster {
	c := Cluster{
		Ray:        ray,
		Pods:       LivePods(ray, labelled),
		Auth:       AuthOf(ray),
		PastLimits: names.IsPastLimits(ray) || options.PastLimits,
		head:       Head(&ray.Spec),
	}
	for i := range labelled {
		if pod := &labelled[i]; !IsFinished(pod) && !IsLive(pod, ray.UID) {
			c.Ending = append(c.Ending, pod)
		} else if pod.Status.Phase == corev1.PodFailed && ClusterUID(pod) == ray.UID {
			c.failed = append(c.failed, pod)
		}
	}
	c.Ending.sort()
	head := c.Pods.Head()
	headRuns := head != nil && startedByKubeRay(head) != nil
	if headRuns {
		c.head = groupOf(head)
		c.Auth = authOfPod(head)
	}

	inSpec := Groups(&ray.Spec)
	workers := startedGroups(c.Pods.Where(isWorker))
	others := append(startedGroups(c.Pods.Where(IsHead)), startedGroups(c.Ending)...)
	c.Ports = portsOf(c.head, slices.Concat(inSpec[1:], workers), slices.Concat(inSpec[:1], others))

	var named namedPorts
	if options.Annotations[AnnotationPublish] != "" {
		named.inSpec = portsByName(inSpec...)
		named.inPods = portsByName(slices.Concat(workers, others)...)
		if headRuns {
			named.onHead = portsByName(c.head)
		}
	}
	c.OwnerOptions = readOwnerOptions(named, c.Ports, options)
	c.Ports = c.Ports.withServe(c.OwnerOptions.ServePorts)
	c.DashboardBlocker = c.head.DashboardBlocker()
	return c
}

// Declared returns a cluster as its spec and its own annotations describe it.
func Declared(ray *rayv1.RayCluster) Cluster { return NewCluster(ray, nil, OptionsOf(ray)) }

// AllPods returns every pod that still runs.
func (c Cluster) AllPods() Pods { return slices.Concat(c.Pods, c.Ending) }

// HeadRunsOwnCommand reports whether the head runs, or will run, anything but the command that KubeRay generates.
func (c Cluster) HeadRunsOwnCommand() bool {
	if head := c.Pods.Head(); head != nil && startedByKubeRay(head) != nil {
		return RunsOwnCommand(startedByKubeRay(head))
	}
	return RunsOwnCommand(c.head.Ray())
}

// UsesHostNetwork reports whether a template or a pod is beyond the reach of NetworkPolicies.
func (c Cluster) UsesHostNetwork() bool {
	inTemplate := slices.ContainsFunc(Groups(&c.Ray.Spec), func(g Group) bool { return g.Pod.HostNetwork })
	return inTemplate || slices.ContainsFunc(c.AllPods(), func(pod *corev1.Pod) bool { return pod.Spec.HostNetwork })
}

// Autoscales reports whether the head runs Ray's autoscaler, or the next one will.
func (c Cluster) Autoscales() bool {
	head := c.Pods.Head()
	return Autoscales(&c.Ray.Spec) || (head != nil && Container(head.Spec.Containers, AutoscalerContainer) != nil)
}

// GCSIsCertain is false where a command or a variable may have moved the head's GCS from its port.
func (c Cluster) GCSIsCertain() bool {
	return !slices.ContainsFunc(c.head.AllParams(), func(params map[string]string) bool {
		return parsePort(cmp.Or(params["port"], strconv.Itoa(DefaultGCSPort))) != c.Ports.GCS
	})
}

// startedByKubeRay returns the container in which KubeRay has recorded how it starts Ray, or nil.
func startedByKubeRay(pod *corev1.Pod) *corev1.Container {
	if i := slices.IndexFunc(pod.Spec.Containers, startsRay); i >= 0 {
		return &pod.Spec.Containers[i]
	}
	return nil
}

// groupOf describes a pod as the group that it was made from.
func groupOf(pod *corev1.Pod) Group {
	spec := &corev1.PodSpec{HostNetwork: pod.Spec.HostNetwork, Containers: slices.Clone(pod.Spec.Containers)}
	group := Group{Meta: &pod.ObjectMeta, Pod: spec}
	if i := slices.IndexFunc(spec.Containers, startsRay); i >= 0 {
		spec.Containers[0], spec.Containers[i] = spec.Containers[i], spec.Containers[0]
		if starts := startParams(envValue(group.Ray(), EnvStartCommand)); len(starts) > 0 {
			group.Params = starts[0]
		}
	}
	return group
}

// startedGroups returns a group for each run of pods that were started alike. Sorted by name, a worker group's pods are one run.
func startedGroups(pods Pods) []Group {
	var groups []Group
	var previous *corev1.Pod
	for _, pod := range pods {
		if previous == nil || !slices.EqualFunc(previous.Spec.Containers, pod.Spec.Containers, startedAlike) {
			groups = append(groups, groupOf(pod))
		}
		previous = pod
	}
	return groups
}

func startedAlike(a, b corev1.Container) bool {
	return slices.Equal(a.Ports, b.Ports) && slices.Equal(a.Command, b.Command) && slices.Equal(a.Args, b.Args) &&
		envValue(&a, EnvStartCommand) == envValue(&b, EnvStartCommand)
}
