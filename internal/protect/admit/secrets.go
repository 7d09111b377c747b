package admit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// IsCA reports whether the Secret of this name, in the request's namespace, holds a cluster's CA.
type IsCA func(secret string) bool

// keyReaders finds each way in which a pod would get at a CA's key, beside our own volume. The CA's certificate is no secret.
func (isCA IsCA) keyReaders(pod *corev1.PodSpec, at *field.Path) findings.Problems {
	var found findings.Problems
	for i, volume := range pod.Volumes {
		path := at.Child("volumes").Index(i)
		if secret := volume.Secret; secret != nil && volume.Name != names.CAVolume {
			found = append(found, isCA.refuse(path.Child("secret", "secretName"), secret.SecretName, secret.Items...)...)
		}
		if volume.Projected == nil {
			continue
		}
		for j, source := range volume.Projected.Sources {
			if secret := source.Secret; secret != nil {
				namePath := path.Child("projected", "sources").Index(j).Child("secret", "name")
				found = append(found, isCA.refuse(namePath, secret.Name, secret.Items...)...)
			}
		}
	}
	return append(found, perContainer(pod, at, isCA.keyVariables)...)
}

func (isCA IsCA) keyVariables(container *corev1.Container, at *field.Path) findings.Problems {
	var found findings.Problems
	for i, variable := range container.Env {
		if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
			ref := variable.ValueFrom.SecretKeyRef
			namePath := at.Child("env").Index(i).Child("valueFrom", "secretKeyRef", "name")
			found = append(found, isCA.refuse(namePath, ref.Name, corev1.KeyToPath{Key: ref.Key})...)
		}
	}
	for i, source := range container.EnvFrom {
		if source.SecretRef != nil {
			found = append(found, isCA.refuse(at.Child("envFrom").Index(i).Child("secretRef", "name"), source.SecretRef.Name)...)
		}
	}
	return found
}

// refuse returns a problem if reading these items of a Secret would reveal a CA's key. No items means the whole Secret.
func (isCA IsCA) refuse(at *field.Path, secret string, items ...corev1.KeyToPath) findings.Problems {
	certificateOnly := len(items) > 0 && !slices.ContainsFunc(items, func(item corev1.KeyToPath) bool { return item.Key != pki.CACertFile })
	if certificateOnly || isCA == nil || !isCA(secret) {
		return nil
	}
	const detail = "only rayguard's own container may read a CA's key; remove it, or take only the key " + pki.CACertFile
	return findings.Problems{findings.Invalid(at, secret, detail)}
}
