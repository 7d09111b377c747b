package rayspec

import (
	"cmp"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NetworkAnnotations ask Multus or GKE for a network interface that NetworkPolicies do not cover.
var NetworkAnnotations = []string{"k8s.v1.cni.cncf.io/networks", "v1.multus-cni.io/default-network", "networking.gke.io/interfaces"}

// SecondNetwork returns the one of NetworkAnnotations that a pod or a template has, or is empty.
func SecondNetwork(pod *metav1.ObjectMeta) string {
	for _, key := range NetworkAnnotations {
		if pod.Annotations[key] != "" {
			return key
		}
	}
	return ""
}

// SecondNetwork is the annotation by which a template or a pod has one, or is empty.
func (c Cluster) SecondNetwork() (annotation string) {
	for _, group := range Groups(&c.Ray.Spec) {
		annotation = cmp.Or(annotation, SecondNetwork(group.Meta))
	}
	for _, pod := range c.AllPods() {
		annotation = cmp.Or(annotation, SecondNetwork(&pod.ObjectMeta))
	}
	return annotation
}

// OpensNodePorts reports whether the head's Service is one whose traffic may get past NetworkPolicies.
func OpensNodePorts(spec *rayv1.RayClusterSpec) bool {
	serviceType := HeadServiceType(spec)
	return serviceType == corev1.ServiceTypeNodePort || serviceType == corev1.ServiceTypeLoadBalancer
}
