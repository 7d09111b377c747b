package findings

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// KubeRay's limits, which leave room for the names that it derives.
const (
	maxClusterName = 53
	maxOwnerName   = 47
	maxCronJobName = 36
)

func (s Subject) refusals(settings *policy.Settings) []finding {
	findings := s.nameRefusals()
	for _, unreadable := range s.unreadable { // KubeRay could not read it either, and would stop for every tenant.
		findings = append(findings, finding{err: unreadable, id: unreadable.ErrorBody()})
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
			found = append(found, reservedInUse(g.Pod, g.podPath())...)
		}
		if settings != nil && settings.DashboardTLS() && g.worker == nil {
			found = append(found, perContainer(g.Pod, g.podPath(), usesDashboardTLSPort)...)
		}
		return found
	})...)
	if options, at := s.Spec.AutoscalerOptions, s.path.Child("autoscalerOptions"); options != nil && settings != nil && settings.TLS {
		autoscaler := &corev1.Container{Env: options.Env, EnvFrom: options.EnvFrom, VolumeMounts: options.VolumeMounts}
		findings = slices.Concat(findings, reservedInContainer(autoscaler, at), s.IsCA.keyVariables(autoscaler, at))
	}
	return append(findings, s.policyRefusals(settings)...)
}

func (s Subject) nameRefusals() []finding {
	// The API server has filled in a generated name by now.
	name, at, limit := s.Meta.Name, field.NewPath("metadata", "name"), maxClusterName
	switch s.Kind {
	case rayspec.KindRayJob, rayspec.KindRayService:
		limit = maxOwnerName
	case rayspec.KindRayCronJob:
		limit = maxCronJobName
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
		findings = append(findings, finding{err: field.Required(g.podPath().Child("containers"), "add the container that runs Ray"), id: "no container"})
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
			err: field.Invalid(g.path.Child("minReplicas"), *least, fmt.Sprintf("it is above maxReplicas (%d); lower it, or raise maxReplicas", *most)), id: "min above max",
		})
	}
	return findings
}

// PodRefusals checks a Ray pod for ways to a CA's key and, if it is to get a certificate, for clashes with what is added for that.
func PodRefusals(pod *corev1.PodSpec, getsCertificate bool, isCA IsCA) (refusals field.ErrorList) {
	at := field.NewPath("spec")
	found := isCA.keyReaders(pod, at)
	if getsCertificate {
		found = append(reservedInUse(pod, at), found...)
	}
	for _, f := range found {
		refusals = append(refusals, f.err)
	}
	return refusals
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
	if container.Name == names.IssuerContainer || container.Name == names.DashboardTLSContainer {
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

func usesDashboardTLSPort(container *corev1.Container, at *field.Path) []finding {
	var c collector
	for i, port := range container.Ports {
		c.when(port.ContainerPort == names.DashboardTLSPort, at.Child("ports").Index(i),
			fmt.Sprintf("under the policy's tls.dashboard, rayguard listens on port %d of the head; choose another port", names.DashboardTLSPort))
	}
	return c
}
