package rayspec

import (
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// EnvUseTLS is Ray's switch for TLS.
const EnvUseTLS = "RAY_USE_TLS"

// TLSChoice is what a manifest itself says about Ray's TLS. A later value
// outranks an earlier one when groups disagree.
type TLSChoice int

const (
	// TLSUnset leaves the choice to the policy.
	TLSUnset TLSChoice = iota
	// TLSOwn means that the manifest brings its own certificates and turns TLS on.
	TLSOwn
	// TLSOwnUnknown means that it brings TLS settings whose effect cannot be read from it.
	TLSOwnUnknown
	// TLSRefused means that it turns TLS off.
	TLSRefused
)

// IsTLSVariable reports whether name is one of Ray's TLS settings.
func IsTLSVariable(name string) bool { return name == EnvUseTLS || strings.HasPrefix(name, "RAY_TLS_") }

// ContainerTLS reads a container's choice from its variables.
func ContainerTLS(container *corev1.Container) TLSChoice {
	var use *corev1.EnvVar
	hasFiles := false
	for i, env := range container.Env {
		if env.Name == EnvUseTLS {
			use = &container.Env[i]
		} else if IsTLSVariable(env.Name) {
			hasFiles = true
		}
	}
	switch {
	case use == nil && !hasFiles:
		return TLSUnset
	case use == nil || use.ValueFrom != nil || strings.Contains(use.Value, "$("):
		return TLSOwnUnknown
	case use.Value != "1" && !strings.EqualFold(use.Value, "true"):
		return TLSRefused
	default:
		return TLSOwn
	}
}

// ClusterTLS reads the whole cluster's choice.
func ClusterTLS(spec *rayv1.RayClusterSpec) TLSChoice {
	choice := TLSUnset
	if spec.TLSOptions != nil && ptr.Deref(spec.TLSOptions.Enabled, false) {
		choice = TLSOwn
	}
	for _, group := range Groups(spec) {
		choice = max(choice, ContainerTLS(group.Ray()))
	}
	return choice
}

// PodTLS reads the variables with which Ray runs in a pod, whoever has set them.
func PodTLS(pod *corev1.Pod) TLSChoice {
	if ray := startedByKubeRay(pod); ray != nil {
		return ContainerTLS(ray)
	}
	for i := range pod.Spec.Containers {
		if choice := ContainerTLS(&pod.Spec.Containers[i]); choice != TLSUnset {
			return choice
		}
	}
	return TLSUnset
}

// GroupsWithoutOwnTLS names the groups that lack the variables by which another group turns TLS on.
func GroupsWithoutOwnTLS(spec *rayv1.RayClusterSpec) (lacking []string) {
	if spec.TLSOptions != nil || ClusterTLS(spec) != TLSOwn {
		return nil
	}
	for i, group := range Groups(spec) {
		switch {
		case ContainerTLS(group.Ray()) != TLSUnset || len(group.Ray().EnvFrom) > 0:
		case i == 0:
			lacking = append(lacking, "headgroup")
		default:
			lacking = append(lacking, group.Names)
		}
	}
	return lacking
}
