package admission

import (
	"fmt"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/render"
)

// Containers that KubeRay adds and that talk to Ray.
const (
	waitContainer       = "wait-gcs-ready"
	autoscalerContainer = "autoscaler"
)

type patch []jsonpatch.Operation

// PodPatch returns what pod lacks of injection, which may be nil. It only adds,
// so fields that our types do not know survive, and a second call adds nothing.
func PodPatch(pod *corev1.Pod, injection *render.Injection) ([]jsonpatch.Operation, error) {
	var ops patch
	if injection == nil {
		// The label opens the client port, so a template cannot bring it.
		if _, claimed := pod.Labels[names.LabelTLS]; claimed {
			ops = append(ops, jsonpatch.NewOperation("remove", "/metadata/labels/"+escape(names.LabelTLS), nil))
		}
		return ops, nil
	}
	if !wasInjected(pod) {
		if taken := reservedInUse(&pod.Spec, field.NewPath("spec")); len(taken) > 0 {
			return nil, taken[0].err
		}
		if len(pod.Spec.InitContainers) == 0 {
			ops.add("/spec/initContainers", []corev1.Container{injection.Issuer})
		} else {
			ops.add("/spec/initContainers/0", injection.Issuer)
		}
		if injection.ClientHost != "" {
			ops.setKey("/metadata/annotations", pod.Annotations, names.AnnotationClientHost, injection.ClientHost)
		}
	}
	ops.setKey("/metadata/labels", pod.Labels, names.LabelTLS, "true")
	addMissing(&ops, "/spec/volumes", pod.Spec.Volumes, injection.Volumes, func(v corev1.Volume) string { return v.Name })
	addMissing(&ops, "/spec/imagePullSecrets", pod.Spec.ImagePullSecrets, injection.ImagePullSecrets, func(s corev1.LocalObjectReference) string { return s.Name })

	shift := 1 // The issuer goes first.
	if wasInjected(pod) {
		shift = 0
	}
	for i := range pod.Spec.InitContainers {
		if container := &pod.Spec.InitContainers[i]; container.Name == waitContainer {
			ops.connect(fmt.Sprintf("/spec/initContainers/%d", i+shift), container, injection)
		}
	}
	for i := range pod.Spec.Containers {
		if container := &pod.Spec.Containers[i]; i == 0 || container.Name == autoscalerContainer {
			ops.connect(fmt.Sprintf("/spec/containers/%d", i), container, injection)
		}
	}
	return ops, nil
}

func wasInjected(pod *corev1.Pod) bool {
	return rayspec.HasCertificate(pod) && rayspec.Container(pod.Spec.InitContainers, names.IssuerContainer) != nil
}

func (p *patch) connect(path string, container *corev1.Container, injection *render.Injection) {
	addMissing(p, path+"/env", container.Env, injection.Env, func(e corev1.EnvVar) string { return e.Name })
	addMissing(p, path+"/volumeMounts", container.VolumeMounts, []corev1.VolumeMount{injection.Mount}, func(m corev1.VolumeMount) string { return m.MountPath })
}

func (p *patch) add(path string, value any) {
	*p = append(*p, jsonpatch.NewOperation("add", path, value))
}

func (p *patch) setKey(path string, current map[string]string, key, value string) {
	if len(current) == 0 {
		p.add(path, map[string]string{key: value})
	} else if current[key] != value {
		p.add(path+"/"+escape(key), value)
	}
}

func addMissing[T any](p *patch, path string, current, wanted []T, key func(T) string) {
	if len(current) == 0 && len(wanted) > 0 {
		p.add(path, wanted)
		return
	}
	for _, item := range wanted {
		if !slices.ContainsFunc(current, func(have T) bool { return key(have) == key(item) }) {
			p.add(path+"/-", item)
		}
	}
}

func escape(key string) string { return strings.ReplaceAll(key, "/", "~1") }
