package admission

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/admit"
	"github.com/rayguard/rayguard/internal/ray/rayaddress"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// connectPod does not look for the cluster, which may come later, and which the pod's author may have no right to know of.
func (w *Webhooks) connectPod(ctx context.Context, v *cache.View, request admission.Request) (admission.Response, error) {
	pod, tooLarge, err := admit.DecodePod(request.Object.Raw)
	if pod == nil {
		return validationResponse(request, tooLarge), err
	}
	pod.Namespace = request.Namespace
	targets, refusals := connectTargets(pod)
	if len(refusals) > 0 {
		return validationResponse(request, refusals), nil
	}
	coverage, err := v.PolicyFor(ctx, request.Namespace)
	sidecar := render.SidecarFor(w.Operator, targets, coverage.Settings, pod)
	if earlier := rayspec.Container(pod.Spec.InitContainers, names.SidecarContainer); earlier != nil {
		sidecar.Container.Resources = earlier.Resources
		return admission.Patched("", SidecarPatch(pod, sidecar)...), err
	}
	ranges, rangesErr := v.LimitRanges(ctx, request.Namespace)
	resized := fit(pod, ranges, &sidecar.Container)
	return admission.Patched("", append(resized, SidecarPatch(pod, sidecar)...)...), cmp.Or(err, rangesErr)
}

func connectTargets(pod *corev1.Pod) (names.Targets, field.ErrorList) {
	var refusals field.ErrorList
	annotation := field.NewPath("metadata", "annotations").Key(names.AnnotationTarget)
	spec := field.NewPath("spec")
	text, given := pod.Annotations[names.AnnotationTarget]
	targets, err := names.ParseTargets(text, pod.Namespace)
	if !given {
		refusals = append(refusals, field.Required(annotation,
			"the label "+names.LabelConnect+" needs it; name a Ray cluster as [NAMESPACE/][rayjob/|rayservice/]NAME"))
	} else if err != nil {
		refusals = append(refusals, field.Invalid(annotation, field.OmitValueType{}, err.Error()))
	}
	if pod.Spec.HostNetwork {
		refusals = append(refusals, field.Forbidden(spec.Child("hostNetwork"),
			"everything on the node could use the sidecar's access to Ray; remove it, or the label "+names.LabelConnect))
	}
	if pod.Labels[names.LabelRayNodeType] != "" {
		refusals = append(refusals, field.Forbidden(field.NewPath("metadata", "labels").Key(names.LabelConnect),
			"a Ray pod needs the sidecar's ports and variables for its own cluster; remove the label"))
	}
	if len(targets) == 1 {
		refusals = append(refusals, callsToOtherClusters(pod, targets[0], spec)...)
	}
	return targets, append(refusals, sidecarNameClashes(pod, spec)...)
}

// callsToOtherClusters finds the addresses that the sidecar's variables would replace with that of target.
func callsToOtherClusters(pod *corev1.Pod, target names.Target, spec *field.Path) (refusals field.ErrorList) {
	for container, at := range rayobject.Containers(&pod.Spec, spec) {
		refuse := func(at *field.Path, hosts []string) {
			for _, host := range hosts {
				if !rayaddress.IsOf(host, target) {
					refusals = append(refusals, field.Invalid(at, host, fmt.Sprintf(
						"the pod is connected to %s alone, so a job for this address would run there; "+
							"list both clusters in the annotation %s, separated by a comma, or remove the address",
						target, names.AnnotationTarget)))
				}
			}
		}
		refuse(at.Child("command"), rayaddress.InCommand(slices.Concat(container.Command, container.Args)))
		for i, variable := range container.Env {
			refuse(at.Child("env").Index(i), rayaddress.InVariable(variable.Name, variable.Value))
		}
	}
	return refusals
}

// sidecarNameClashes refuses a container or volume of the pod's own that has the sidecar's name.
func sidecarNameClashes(pod *corev1.Pod, spec *field.Path) (refusals field.ErrorList) {
	initContainer := rayspec.Container(pod.Spec.InitContainers, names.SidecarContainer)
	initContainerClashes := initContainer != nil && (len(initContainer.Args) == 0 || initContainer.Args[0] != "connect")
	if initContainerClashes || rayspec.Container(pod.Spec.Containers, names.SidecarContainer) != nil {
		refusals = append(refusals, field.Forbidden(spec.Child("containers"),
			"rayguard adds a container named "+names.SidecarContainer+"; rename yours"))
	}
	if initContainer == nil && slices.ContainsFunc(pod.Spec.Volumes, isSidecarVolume) {
		refusals = append(refusals, field.Forbidden(spec.Child("volumes"),
			"rayguard adds a volume named "+names.SidecarVolume+"; rename yours"))
	}
	return refusals
}

func isSidecarVolume(volume corev1.Volume) bool { return volume.Name == names.SidecarVolume }

func isSidecarAlias(alias corev1.HostAlias) bool {
	return strings.HasPrefix(alias.IP, "127.") && len(alias.Hostnames) > 0 && strings.Contains(alias.Hostnames[0], "-head-svc")
}

// SidecarPatch returns what pod lacks. A variable that a container sets itself stays, and a second call changes nothing.
func SidecarPatch(pod *corev1.Pod, sidecar render.Sidecar) []jsonpatch.Operation {
	var ops patch
	for i := range pod.Spec.Containers {
		addMissing(&ops, fmt.Sprintf("/spec/containers/%d/env", i), pod.Spec.Containers[i].Env, sidecar.Env, envName)
	}
	sidecarIndex := -1
	for i, container := range pod.Spec.InitContainers {
		if container.Name == names.SidecarContainer {
			sidecarIndex = i
		} else {
			addMissing(&ops, fmt.Sprintf("/spec/initContainers/%d/env", i), container.Env, sidecar.Env, envName)
		}
	}
	switch {
	case len(pod.Spec.InitContainers) == 0:
		ops.add("/spec/initContainers", []corev1.Container{sidecar.Container})
	case sidecarIndex < 0:
		ops.add("/spec/initContainers/0", sidecar.Container) // First, so that init containers can use it too.
	case !slices.Equal(pod.Spec.InitContainers[sidecarIndex].Args, sidecar.Container.Args):
		// It is a copy of a pod, or was restored into another namespace or under a later release.
		ops.replace(fmt.Sprintf("/spec/initContainers/%d", sidecarIndex), sidecar.Container)
		if volume := slices.IndexFunc(pod.Spec.Volumes, isSidecarVolume); volume >= 0 {
			ops.replace(fmt.Sprintf("/spec/volumes/%d", volume), sidecar.Volume)
		}
	}
	addMissing(&ops, "/spec/volumes", pod.Spec.Volumes, []corev1.Volume{sidecar.Volume}, volumeName)
	own := pod.Spec.HostAliases
	if sidecarIndex >= 0 { // The name of an earlier target would lead to another cluster now.
		own = slices.DeleteFunc(slices.Clone(own), isSidecarAlias)
	}
	if aliases := slices.Concat(own, sidecar.HostAliases); !equality.Semantic.DeepEqual(aliases, pod.Spec.HostAliases) {
		ops.add("/spec/hostAliases", append([]corev1.HostAlias{}, aliases...))
	}
	addMissing(&ops, "/spec/imagePullSecrets", pod.Spec.ImagePullSecrets, sidecar.ImagePullSecrets, pullSecretName)
	return ops
}
