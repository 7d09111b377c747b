package render

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const publicPortName = "public"

// WildcardRoutes returns the routes that lead all of the domain's hosts to a Shared proxy, the dashboards' first.
func (p Proxy) WildcardRoutes() []client.Object {
	if !p.settings.Wildcard {
		return nil
	}
	host := "*." + p.settings.Domain
	if p.settings.Exposure == v1alpha1.ExposureIngress {
		return []client.Object{p.ingress(p.meta(), host)}
	}
	routes := []client.Object{p.httpRoute(p.meta(), host)}
	if p.relays() {
		routes = append(routes, p.tlsRoute(p.meta(), host))
	}
	return routes
}

// LoadBalancer returns the Service that leads to a Shared proxy without a router, or nil.
func (p Proxy) LoadBalancer() client.Object {
	if !p.settings.LoadBalancer {
		return nil
	}
	dashboardPort, clientPort := policy.PublicPorts(p.settings.Spec.Exposure)
	// By name, so that during a rollout only the pods that serve the certificate get connections.
	ports := []corev1.ServicePort{{Name: httpsPortName, Port: dashboardPort, TargetPort: intstr.FromString(publicPortName)}}
	if p.relays() && !p.settings.RelaysOnPublicPort() {
		ports = append(ports, corev1.ServicePort{
			Name:       rayspec.ClientPortName,
			Port:       clientPort,
			TargetPort: intstr.FromInt32(proxyconfig.RelayPort),
		})
	}

	chosen := p.settings.Spec.Exposure.LoadBalancer
	service := clusterIPService(p.meta(), p.podSelector(), ports...)
	service.Name = names.Policy(p.settings.Name).LoadBalancer()
	service.Annotations = maps.Clone(chosen.Annotations)
	service.Spec.Type = corev1.ServiceTypeLoadBalancer
	service.Spec.LoadBalancerSourceRanges = chosen.SourceRanges
	service.Spec.AllocateLoadBalancerNodePorts = new(true)
	// It keeps callers' addresses, by which the proxy limits and logs them.
	service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	if chosen.ClassName != "" {
		service.Spec.LoadBalancerClass = &chosen.ClassName
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, names.AnnotationLoadBalancerClass, chosen.ClassName)
	}
	return service
}

// publicCertificate is optional, so that a mistake in it does not lock out the callers inside the cluster.
func (p Proxy) publicCertificate() corev1.VolumeProjection {
	return corev1.VolumeProjection{Secret: &corev1.SecretProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: p.settings.Spec.Exposure.LoadBalancer.CertificateSecretName},
		Items: []corev1.KeyToPath{
			{Key: corev1.TLSCertKey, Path: proxyconfig.PublicCertFile},
			{Key: corev1.TLSPrivateKeyKey, Path: proxyconfig.PublicKeyFile},
		},
		Optional: new(true),
	}}
}

func (p Proxy) hasLoadBalancer() bool { return p.cluster == nil && p.settings.LoadBalancer }
