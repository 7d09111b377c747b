package admission

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// bounds is what a namespace's LimitRanges and a pod's own resources leave for one resource. Amounts are in thousandths.
type bounds struct {
	least, most, mostForPod int64
	// ratio is the largest limit for each unit of the request, or 0.
	ratio float64
}

func boundsOf(name corev1.ResourceName, ranges []corev1.LimitRangeItem) bounds {
	b := bounds{most: math.MaxInt64, mostForPod: math.MaxInt64}
	for _, item := range ranges {
		most, hasMost := item.Max[name]
		switch {
		case item.Type == corev1.LimitTypeContainer:
			b.least = max(b.least, amount(item.Min, name))
			if hasMost {
				b.most = min(b.most, most.MilliValue())
			}
		case item.Type == corev1.LimitTypePod && hasMost:
			b.mostForPod = min(b.mostForPod, most.MilliValue())
		}
		if ratio := float64(amount(item.MaxLimitRequestRatio, name)) / 1000; ratio > 0 {
			b.ratio = min(cmp.Or(b.ratio, ratio), ratio)
		}
	}
	return b
}

func amount(list corev1.ResourceList, name corev1.ResourceName) int64 {
	quantity := list[name]
	return quantity.MilliValue()
}

func quantityOf(name corev1.ResourceName, thousandths int64) resource.Quantity {
	if name == corev1.ResourceCPU {
		return *resource.NewMilliQuantity(thousandths, resource.DecimalSI)
	}
	return *resource.NewQuantity((thousandths+999)/1000, resource.BinarySI)
}

// leastToRun is the smallest limit under which our containers work.
var leastToRun = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("16Mi")}

// fit changes the resources of the containers that are to be added to pod, so that it is still admitted.
// It returns what the pod's own resources must become. An init container, if there is one, comes first.
func fit(pod *corev1.Pod, ranges []corev1.LimitRangeItem, added ...*corev1.Container) (ops patch) {
	spec := corev1.PodSpec{InitContainers: slices.Clone(pod.Spec.InitContainers), Containers: slices.Clone(pod.Spec.Containers)}
	ofPod := ptr.Deref(pod.Spec.Resources, corev1.ResourceRequirements{})
	for _, container := range added {
		endsFirst := container.Name == names.IssuerContainer
		for name := range leastToRun {
			b := boundsOf(name, ranges)
			if _, hasLimit := ofPod.Limits[name]; hasLimit {
				b.most = min(b.most, amount(ofPod.Limits, name))
			} else if endsFirst {
				b.most = min(b.most, b.mostForPod)
			} else {
				b.most = min(b.most, b.mostForPod-amount(podresource.AggregateContainerLimits(&corev1.Pod{Spec: withoutIssuer(spec)}, podresource.PodResourcesOptions{}), name))
			}
			_, isShared := ofPod.Requests[name]
			b.apply(name, &container.Resources, isShared)
		}
		if endsFirst || container.RestartPolicy != nil {
			spec.InitContainers = slices.Insert(spec.InitContainers, 0, *container)
		} else {
			spec.Containers = append(spec.Containers, *container)
		}
	}
	needed := podresource.AggregateContainerRequests(&corev1.Pod{Spec: spec}, podresource.PodResourcesOptions{})
	raise := func(field string, list corev1.ResourceList) {
		for _, name := range slices.Sorted(maps.Keys(list)) {
			if amount(list, name) < amount(needed, name) {
				ops.replace("/spec/resources/"+field+"/"+escape(string(name)), needed[name])
			}
		}
	}
	raise("requests", ofPod.Requests)
	raise("limits", ofPod.Limits)
	return ops
}

// withoutIssuer leaves out the container that has ended before the head's sidecar starts.
func withoutIssuer(spec corev1.PodSpec) corev1.PodSpec {
	spec.InitContainers = slices.DeleteFunc(slices.Clone(spec.InitContainers), func(c corev1.Container) bool { return c.Name == names.IssuerContainer })
	return spec
}

// apply leaves a container as it is if there is no room for it. The LimitRange then refuses the pod in its own words.
// With isShared, the container lives on what the pod as a whole has requested.
func (b bounds) apply(name corev1.ResourceName, resources *corev1.ResourceRequirements, isShared bool) {
	if b.most < max(b.least, amount(leastToRun, name)) {
		return
	}
	limit := min(max(amount(resources.Limits, name), b.least), b.most)
	request := amount(resources.Requests, name)
	if isShared {
		request = 0
	}
	if b.ratio > 0 {
		request = max(request, int64(math.Ceil(float64(limit)/b.ratio)))
	}
	resources.Limits[name] = quantityOf(name, limit)
	resources.Requests[name] = quantityOf(name, min(max(request, b.least), limit))
}
