package rayspec

import (
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
)

// What the CodeFlare operator injected.
const (
	CodeFlareProxyContainer = "oauth-proxy"
	CodeFlareCertContainer  = "create-cert"
	CodeFlareProxyVolume    = "proxy-tls-secret"
	CodeFlareCAVolume       = "ca-vol"
)

// FromCodeFlare reports whether the cluster still carries what the CodeFlare operator put in it.
func FromCodeFlare(cluster *rayv1.RayCluster) bool {
	head := Head(&cluster.Spec).Pod
	hasVolume := func(name string) bool {
		return slices.ContainsFunc(head.Volumes, func(v corev1.Volume) bool { return v.Name == name })
	}
	return (Container(head.Containers, CodeFlareProxyContainer) != nil && hasVolume(CodeFlareProxyVolume)) ||
		(Container(head.InitContainers, CodeFlareCertContainer) != nil && hasVolume(CodeFlareCAVolume))
}
