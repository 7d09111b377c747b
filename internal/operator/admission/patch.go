package admission

import (
	"fmt"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

type patch []jsonpatch.Operation

// withoutLabel removes the TLS label from a pod that gets no certificate. That label opens the client port, so a template must not set it.
func withoutLabel(pod *corev1.Pod) []jsonpatch.Operation {
	if _, claimed := pod.Labels[names.LabelTLS]; !claimed {
		return nil
	}
	return patch{jsonpatch.NewOperation("remove", "/metadata/labels/"+escape(names.LabelTLS), nil)}
}

// PodPatch returns what pod lacks for TLS. It touches only what is ours, so
// fields that our types do not know survive, and a second call changes nothing.
func PodPatch(pod *corev1.Pod, target Target) []jsonpatch.Operation {
	var ops patch
	injection := &target.Injection
	shift := 1 // The issuer goes first.
	switch {
	case target.Injected:
		shift = 0
		ops.repoint(pod, injection)
	case len(pod.Spec.InitContainers) == 0:
		ops.add("/spec/initContainers", []corev1.Container{injection.Issuer})
	default:
		ops.add("/spec/initContainers/0", injection.Issuer)
	}
	ops.setKey("/metadata/labels", pod.Labels, names.LabelTLS, "true")
	if target.CommandDigest != "" { // A head has labels.
		ops.setKey("/metadata/labels", pod.Labels, names.LabelCommand, target.CommandDigest)
	}
	addMissing(&ops, "/spec/volumes", pod.Spec.Volumes, injection.Volumes, volumeName)
	addMissing(&ops, "/spec/imagePullSecrets", pod.Spec.ImagePullSecrets, injection.ImagePullSecrets, pullSecretName)

	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		if container.Name == rayspec.WaitContainer || slices.Contains(target.Containers, container.Name) {
			ops.addTLS(fmt.Sprintf("/spec/initContainers/%d", i+shift), container, injection)
		}
	}
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		if container.Name == rayspec.AutoscalerContainer || slices.Contains(target.Containers, container.Name) {
			ops.addTLS(fmt.Sprintf("/spec/containers/%d", i), container, injection)
		}
	}
	// The sidecar is not an init container, since the kubelet spends a second on each of those.
	// It goes last, since KubeRay assumes that the first container is Ray's.
	if sidecar := target.DashboardSidecar; sidecar != nil && rayspec.DashboardSidecarOf(&pod.Spec) == nil {
		ops.add("/spec/containers/-", sidecar)
	}
	return ops
}

// repoint gives a restored pod the CA and the names that it has now. New arguments come with the image that takes them.
// Otherwise the image stays, since another webhook may have chosen it.
func (p *patch) repoint(pod *corev1.Pod, injection *render.Injection) {
	issuer := slices.IndexFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == names.IssuerContainer })
	if !slices.Equal(pod.Spec.InitContainers[issuer].Args, injection.Issuer.Args) {
		p.replace(fmt.Sprintf("/spec/initContainers/%d", issuer), injection.Issuer)
	}
	if secret := injection.Volumes[0].Secret.SecretName; secret != rayspec.CASecretOf(pod) {
		volume := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == names.CAVolume })
		p.add(fmt.Sprintf("/spec/volumes/%d/secret/secretName", volume), secret)
	}
}

// addTLS gives a container Ray's TLS variables and the certificate's mount.
func (p *patch) addTLS(path string, container *corev1.Container, injection *render.Injection) {
	addMissing(p, path+"/env", container.Env, injection.Env, envName)
	addMissing(p, path+"/volumeMounts", container.VolumeMounts, []corev1.VolumeMount{injection.Mount}, mountPath)
}

func (p *patch) add(path string, value any) {
	*p = append(*p, jsonpatch.NewOperation("add", path, value))
}

func (p *patch) replace(path string, value any) {
	*p = append(*p, jsonpatch.NewOperation("replace", path, value))
}

func (p *patch) setKey(path string, current map[string]string, key, value string) {
	if len(current) == 0 {
		p.add(path, map[string]string{key: value})
	} else if current[key] != value {
		p.add(path+"/"+escape(key), value)
	}
}

// addMissing returns the list as it is after the patch.
func addMissing[T any](p *patch, path string, current, wanted []T, key func(T) string) []T {
	if len(current) == 0 && len(wanted) > 0 {
		p.add(path, wanted)
		return wanted
	}
	result := slices.Clip(current)
	for _, item := range wanted {
		if !slices.ContainsFunc(current, func(have T) bool { return key(have) == key(item) }) {
			p.add(path+"/-", item)
			result = append(result, item)
		}
	}
	return result
}

// These are keys for addMissing.
func envName(variable corev1.EnvVar) string                    { return variable.Name }
func volumeName(volume corev1.Volume) string                   { return volume.Name }
func mountPath(mount corev1.VolumeMount) string                { return mount.MountPath }
func pullSecretName(secret corev1.LocalObjectReference) string { return secret.Name }

func escape(key string) string { return strings.ReplaceAll(key, "/", "~1") }
