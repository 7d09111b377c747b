package admit

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// injectionRefusals finds what clashes with all that rayguard adds to a pod, and each way to a CA's key.
func injectionRefusals(request Request) findings.Problems {
	object := request.Object
	settings := request.Subject.Settings
	found := findings.PerGroup(object, func(g rayobject.Group) findings.Problems {
		found := request.IsCA.keyReaders(g.Pod, g.PodPath())
		if settings.TLS {
			found = append(found, reservedInUse(g.Pod, g.PodPath())...)
		}
		if settings.DashboardTLS() && g.Worker == nil {
			found = append(found, perContainer(g.Pod, g.PodPath(), usesDashboardTLSPort)...)
		}
		return found
	})
	if options := object.Spec.AutoscalerOptions; options != nil && settings.TLS {
		at := object.Path.Child("autoscalerOptions")
		autoscaler := &corev1.Container{Env: options.Env, EnvFrom: options.EnvFrom, VolumeMounts: options.VolumeMounts}
		found = slices.Concat(found, reservedInContainer(autoscaler, at), request.IsCA.keyVariables(autoscaler, at))
	}
	return found
}

// PodRefusals checks a Ray pod for ways to a CA's key and, if it is to get a certificate, for clashes with what is added for that.
func PodRefusals(pod *corev1.PodSpec, getsCertificate bool, isCA IsCA) (refusals field.ErrorList) {
	at := field.NewPath("spec")
	found := isCA.keyReaders(pod, at)
	if getsCertificate {
		found = append(reservedInUse(pod, at), found...)
	}
	for _, f := range found {
		refusals = append(refusals, f.Err)
	}
	return refusals
}

// reservedInUse finds what clashes with the injection. A container may mount the pod's certificate, but never the CA.
func reservedInUse(pod *corev1.PodSpec, at *field.Path) findings.Problems {
	var found findings.Problems
	for i, volume := range pod.Volumes {
		if volume.Name == names.CAVolume || volume.Name == names.TLSVolume {
			found = append(found, findings.Invalid(at.Child("volumes").Index(i).Child("name"), volume.Name,
				"rayguard adds a volume of this name; rename yours"))
		}
	}
	return append(found, perContainer(pod, at, reservedInContainer)...)
}

func perContainer(pod *corev1.PodSpec, at *field.Path, check func(*corev1.Container, *field.Path) findings.Problems) (found findings.Problems) {
	for container, path := range rayobject.Containers(pod, at) {
		found = append(found, check(container, path)...)
	}
	return found
}

func reservedInContainer(container *corev1.Container, at *field.Path) findings.Problems {
	var found findings.Problems
	if container.Name == names.IssuerContainer || container.Name == names.DashboardTLSContainer {
		found = append(found, findings.Invalid(at.Child("name"), container.Name, "rayguard adds a container of this name; rename yours"))
	}
	for i, mount := range container.VolumeMounts {
		mountAt := at.Child("volumeMounts").Index(i)
		inside := strings.HasPrefix(path.Join("/", mount.MountPath)+"/", names.TLSMountPath+"/")
		switch {
		case mount.Name == names.CAVolume:
			found = append(found, findings.Invalid(mountAt.Child("name"), mount.Name,
				"only rayguard's own container may read the CA's key; remove this mount"))
		case inside && mount.Name != names.TLSVolume:
			found = append(found, findings.Invalid(mountAt.Child("mountPath"), mount.MountPath,
				"rayguard mounts the pod's certificate at "+names.TLSMountPath+"; choose another path"))
		}
	}
	return found
}

func usesDashboardTLSPort(container *corev1.Container, at *field.Path) findings.Problems {
	var found findings.Problems
	for i, port := range container.Ports {
		found.AddIf(port.ContainerPort == names.DashboardTLSPort, at.Child("ports").Index(i),
			fmt.Sprintf("under the policy's tls.dashboard, rayguard listens on port %d of the head; choose another port", names.DashboardTLSPort))
	}
	return found
}
