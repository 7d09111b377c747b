package render

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

func fromSecret(name string, items ...corev1.KeyToPath) corev1.VolumeProjection {
	return corev1.VolumeProjection{Secret: &corev1.SecretProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: name},
		Items:                items,
	}}
}

func sameName(file string) corev1.KeyToPath { return corev1.KeyToPath{Key: file, Path: file} }

// filesVolume gathers the proxy's files key by key, which leaves out the key of its serving CA.
func (p Proxy) filesVolume() corev1.Volume {
	serving := p.Name
	if p.settings.ServiceCA {
		serving = names.ServiceCASecret(p.Name)
	}
	sources := []corev1.VolumeProjection{
		fromSecret(serving, sameName(pki.CertFile), sameName(pki.KeyFile)),
		fromSecret(p.Name, sameName(proxyconfig.CookieKeyFile), sameName(proxyconfig.IdentityKeyFile)),
	}
	sources = append(sources, p.files()...)
	if p.httpProxyCA() != "" {
		sources = append(sources, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: p.Name},
			Items:                []corev1.KeyToPath{sameName(proxyconfig.HTTPProxyCAFile)},
		}})
	}
	// Optional, so that a mistake in the sign-in settings does not lock out tokens.
	if oidc := p.settings.Spec.Dashboard.OIDC; p.signIn() == proxyconfig.SignInOIDC {
		secret := fromSecret(oidc.SecretName, corev1.KeyToPath{Key: OIDCSecretKey, Path: proxyconfig.ClientSecretFile})
		secret.Secret.Optional = new(true)
		sources = append(sources, secret)
		if oidc.CAConfigMapName != "" {
			sources = append(sources, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: oidc.CAConfigMapName},
				Items:                []corev1.KeyToPath{{Key: pki.CACertFile, Path: proxyconfig.OIDCCAFile}},
				Optional:             new(true),
			}})
		}
	}
	return corev1.Volume{Name: secretsVolume, VolumeSource: corev1.VolumeSource{
		Projected: &corev1.ProjectedVolumeSource{Sources: sources, DefaultMode: new(int32(0o444))},
	}}
}
