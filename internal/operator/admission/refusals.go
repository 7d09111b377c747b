package admission

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/operator/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// KubeRay's limits, which leave room for the names that it derives.
const (
	maxClusterName = 53
	maxOwnerName   = 47
)

func (s Subject) refusals(settings *policy.Settings) []finding {
	findings := s.nameRefusals()
	for _, unreadable := range s.unreadable { // KubeRay could not read it either, and would stop for every tenant.
		findings = append(findings, finding{unreadable, unreadable.ErrorBody()})
	}
	if s.Spec == nil {
		return findings
	}
	seen := map[string]bool{}
	findings = append(findings, s.perGroup(func(g group) []finding {
		found := groupRefusals(g, seen)
		if settings != nil {
			found = append(found, s.IsCA.keyReaders(g.Pod, g.podPath())...)
		}
		if settings != nil && settings.TLS {
			found = slices.Concat(found, reservedInUse(g.Pod, g.podPath()), turnsTLSOff(g.Ray(), g.podPath().Child("containers").Index(0), settings.Name))
		}
		return found
	})...)
	if options, at := s.Spec.AutoscalerOptions, s.Path.Child("autoscalerOptions"); options != nil && settings != nil && settings.TLS {
		autoscaler := &corev1.Container{Env: options.Env, EnvFrom: options.EnvFrom, VolumeMounts: options.VolumeMounts}
		findings = slices.Concat(findings, reservedInContainer(autoscaler, at), s.IsCA.keyVariables(autoscaler, at), turnsTLSOff(autoscaler, at, settings.Name))
	}
	if settings != nil && ptr.Deref(s.Spec.HeadGroupSpec.EnableIngress, false) {
		findings = append(findings, forbidden(s.Path.Child("headGroupSpec", "enableIngress"), fmt.Sprintf(
			"it would publish the dashboard without sign-in, which the RayGuardPolicy %s forbids; remove it, and find the URL with kubectl get rayaccess", settings.Name)))
	}
	return findings
}

func (s Subject) nameRefusals() []finding {
	// The API server has filled in a generated name by now.
	name, at, limit := s.Meta.Name, field.NewPath("metadata", "name"), maxClusterName
	if s.Kind == rayspec.KindRayJob || s.Kind == rayspec.KindRayService {
		limit = maxOwnerName
	}
	if s.Meta.GenerateName != "" && strings.HasPrefix(name, s.Meta.GenerateName[:min(len(s.Meta.GenerateName), maxOwnerName)]) {
		const randomSuffix = 5
		at, limit, name = field.NewPath("metadata", "generateName"), limit-randomSuffix, s.Meta.GenerateName
	}
	var findings []finding
	if len(name) > limit {
		findings = append(findings, invalid(at, name, fmt.Sprintf("KubeRay takes at most %d characters here; shorten it", limit)))
	}
	if start := name[:min(len(name), limit)]; name != "" && len(validation.IsDNS1035Label(start+"x")) > 0 {
		findings = append(findings, invalid(at, name, "KubeRay makes Service names from it; start with a letter, and use only a-z, 0-9 and '-'"))
	}
	return findings
}

func groupRefusals(g group, seen map[string]bool) []finding {
	var findings []finding
	if len(g.Pod.Containers) == 0 {
		findings = append(findings, finding{field.Required(g.podPath().Child("containers"), "add the container that runs Ray"), "no container"})
	}
	if g.worker == nil {
		return findings
	}
	name, at := g.worker.GroupName, g.path.Child("groupName")
	if seen[name] {
		findings = append(findings, invalid(at, name, "worker group names must be unique; rename one of the groups"))
	}
	seen[name] = true
	// KubeRay puts the name into a label as it is, and into pods' names in lower case.
	if len(validation.IsValidLabelValue(name)) > 0 || len(validation.IsDNS1123Subdomain("a-"+strings.ToLower(name)+"-a")) > 0 {
		findings = append(findings, invalid(at, name,
			"KubeRay makes labels and pod names from it; use at most 63 letters, digits, '-' and '.', with a letter or digit at each end"))
	}
	if least, most := g.worker.MinReplicas, g.worker.MaxReplicas; least != nil && most != nil && *least > *most {
		findings = append(findings, finding{
			field.Invalid(g.path.Child("minReplicas"), *least, fmt.Sprintf("it is above maxReplicas (%d); lower it, or raise maxReplicas", *most)), "min above max",
		})
	}
	return findings
}

func turnsTLSOff(container *corev1.Container, at *field.Path, policyName string) []finding {
	var findings []finding
	if rayspec.ContainerTLS(container) == rayspec.TLSRefused {
		for i, env := range container.Env {
			if env.Name == rayspec.EnvUseTLS {
				findings = append(findings, forbidden(at.Child("env").Index(i), fmt.Sprintf(
					"it turns Ray's TLS off, which the RayGuardPolicy %s demands; remove %s", policyName, rayspec.EnvUseTLS)))
			}
		}
	}
	return findings
}

// reservedInUse finds what clashes with the injection. A container may mount the pod's certificate, but never the CA.
func reservedInUse(pod *corev1.PodSpec, at *field.Path) []finding {
	var findings []finding
	for i, volume := range pod.Volumes {
		if volume.Name == names.CAVolume || volume.Name == names.TLSVolume {
			findings = append(findings, invalid(at.Child("volumes").Index(i).Child("name"), volume.Name, "rayguard adds a volume of this name; rename yours"))
		}
	}
	return append(findings, perContainer(pod, at, reservedInContainer)...)
}

func perContainer(pod *corev1.PodSpec, at *field.Path, check func(*corev1.Container, *field.Path) []finding) (findings []finding) {
	for i := range pod.InitContainers {
		findings = append(findings, check(&pod.InitContainers[i], at.Child("initContainers").Index(i))...)
	}
	for i := range pod.Containers {
		findings = append(findings, check(&pod.Containers[i], at.Child("containers").Index(i))...)
	}
	return findings
}

func reservedInContainer(container *corev1.Container, at *field.Path) []finding {
	var findings []finding
	if container.Name == names.IssuerContainer {
		findings = append(findings, invalid(at.Child("name"), container.Name, "rayguard adds a container of this name; rename yours"))
	}
	for i, mount := range container.VolumeMounts {
		mountAt := at.Child("volumeMounts").Index(i)
		inside := strings.HasPrefix(path.Join("/", mount.MountPath)+"/", names.TLSMountPath+"/")
		switch {
		case mount.Name == names.CAVolume:
			findings = append(findings, invalid(mountAt.Child("name"), mount.Name, "only rayguard's own container may read the CA's key; remove this mount"))
		case inside && mount.Name != names.TLSVolume:
			findings = append(findings, invalid(mountAt.Child("mountPath"), mount.MountPath, "rayguard mounts the pod's certificate at "+names.TLSMountPath+"; choose another path"))
		}
	}
	return findings
}
