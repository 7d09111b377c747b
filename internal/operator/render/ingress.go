package render

import (
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

const nginx = "nginx.ingress.kubernetes.io/"

const nginxBackendProtocol = nginx + "backend-protocol"

var nginxDashboard = map[string]string{
	// The CodeFlare SDK builds an https:// URL only for an Ingress that has this.
	"route.openshift.io/termination": "reencrypt",

	nginxBackendProtocol:              "HTTPS",
	nginx + "proxy-ssl-secret":        "{namespace}/{proxy}",
	nginx + "proxy-ssl-name":          "{proxy}.{namespace}.svc",
	nginx + "proxy-ssl-server-name":   "on",
	nginx + "proxy-ssl-verify":        "on",
	nginx + "force-ssl-redirect":      "true",
	nginx + "proxy-body-size":         "0",
	nginx + "proxy-buffer-size":       "32k", // Session cookies of users in many groups.
	nginx + "proxy-busy-buffers-size": "64k",
	nginx + "proxy-request-buffering": "off",
	nginx + "proxy-read-timeout":      "3600",
	nginx + "proxy-send-timeout":      "3600",
}

var nginxClient = map[string]string{nginx + "ssl-passthrough": "true"}

func (p proxyService) ingress(meta metav1.ObjectMeta, host string) *networkingv1.Ingress {
	chosen := p.settings.Spec.Exposure.Ingress
	configured := p.expand(meta.Namespace, merged(nginxDashboard, chosen.Annotations))
	meta.Annotations = merged(configured, meta.Annotations)
	ingress := p.ingressTo(meta, host, httpsPort)
	ingress.Spec.TLS = []networkingv1.IngressTLS{{
		Hosts:      []string{host},
		SecretName: strings.ReplaceAll(chosen.TLSSecretName, "{name}", meta.Name),
	}}
	return ingress
}

// usesNginxBackendProtocol is false where an admin has set or removed that annotation.
func (p proxyService) usesNginxBackendProtocol() bool {
	_, isChosen := p.settings.Spec.Exposure.Ingress.Annotations[nginxBackendProtocol]
	return p.settings.Exposure == v1alpha1.ExposureIngress && !isChosen
}

func (p proxyService) clientIngress(meta metav1.ObjectMeta, host string) *networkingv1.Ingress {
	meta.Annotations = p.expand(meta.Namespace, merged(nginxClient, p.settings.Spec.Exposure.Ingress.ClientAnnotations))
	return p.ingressTo(meta, host, rayspec.DefaultClientPort)
}

// expand fills in the placeholders of annotations, and drops the empty ones.
func (p proxyService) expand(namespace string, annotations map[string]string) map[string]string {
	expanded := map[string]string{}
	for key, value := range annotations {
		if value != "" {
			value = strings.ReplaceAll(value, "{namespace}", namespace)
			expanded[key] = strings.ReplaceAll(value, "{proxy}", p.Name)
		}
	}
	return expanded
}

func (p proxyService) ingressTo(meta metav1.ObjectMeta, host string, port int32) *networkingv1.Ingress {
	path := networkingv1.HTTPIngressPath{Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: networkingv1.IngressBackend{
		Service: &networkingv1.IngressServiceBackend{Name: p.Name, Port: networkingv1.ServiceBackendPort{Number: port}},
	}}
	return &networkingv1.Ingress{ObjectMeta: meta, Spec: networkingv1.IngressSpec{
		IngressClassName: new(p.settings.IngressClass),
		Rules: []networkingv1.IngressRule{{Host: host, IngressRuleValue: networkingv1.IngressRuleValue{
			HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{path}},
		}}},
	}}
}
