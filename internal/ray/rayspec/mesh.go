package rayspec

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Mesh is a kind of service mesh, or empty.
type Mesh string

// The meshes that can be told from labels and annotations.
const (
	IstioSidecar Mesh = "Istio's sidecar"
	IstioAmbient Mesh = "Istio's ambient mode"
	Linkerd      Mesh = "Linkerd"
)

// Meshed traffic for all of a pod's ports arrives on one of these.
const (
	AmbientPort = 15008
	LinkerdPort = 4143
)

// AnnotationLinkerd is on pods or on their namespace.
const AnnotationLinkerd = "linkerd.io/inject"

const (
	istioInject = "sidecar.istio.io/inject"
	istioRev    = "istio.io/rev"
	istioMode   = "istio.io/dataplane-mode"
)

// MeshOf says which mesh takes in the pods of a group. What its template says outranks its namespace.
func MeshOf(group Group, namespace *metav1.ObjectMeta) Mesh {
	template := metav1.ObjectMeta{Labels: group.PodLabels(), Annotations: group.Meta.Annotations}
	inject := cmp.Or(template.Labels[istioInject], template.Annotations[istioInject])
	namespaceInject := namespace.Labels["istio-injection"]
	revision := cmp.Or(template.Labels[istioRev], namespace.Labels[istioRev])
	asksForSidecar := inject == "true" || namespaceInject == "enabled" || revision != ""
	linkerd := cmp.Or(template.Annotations[AnnotationLinkerd], namespace.Annotations[AnnotationLinkerd])
	switch {
	case linkerd == "enabled" || linkerd == "ingress":
		return Linkerd
	case asksForSidecar && inject != "false" && namespaceInject != "disabled":
		return IstioSidecar
	case cmp.Or(template.Labels[istioMode], namespace.Labels[istioMode]) == "ambient":
		return IstioAmbient
	default:
		return ""
	}
}
