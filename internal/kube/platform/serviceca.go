package platform

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// OpenShift keeps this ConfigMap in every namespace. It verifies the certificates that service-ca issues.
const (
	ServiceCAConfigMap = "openshift-service-ca.crt"
	ServiceCAKey       = "service-ca.crt"
)

// The annotations of OpenShift's service-ca, on a Service and on its Secret.
const (
	AnnotationServingCert = "service.beta.openshift.io/serving-cert-secret-name"
	AnnotationServiceName = "service.beta.openshift.io/originating-service-name"
	AnnotationServiceUID  = "service.beta.openshift.io/originating-service-uid"

	betaError         = "service.beta.openshift.io/serving-cert-generation-error"
	alphaError        = "service.alpha.openshift.io/serving-cert-generation-error"
	countSuffix       = "-num"
	serviceCAAttempts = 10
)

// ServiceCAError says why service-ca could not issue a Service's certificate, or is empty. service may be nil.
func ServiceCAError(service *corev1.Service) string {
	if service == nil || service.Annotations[AnnotationServingCert] == "" {
		return ""
	}
	return cmp.Or(service.Annotations[betaError], service.Annotations[alphaError])
}

// ServiceCAGaveUp reports whether service-ca has stopped trying.
func ServiceCAGaveUp(service *corev1.Service) bool {
	if ServiceCAError(service) == "" {
		return false
	}
	failures, _ := strconv.Atoi(cmp.Or(service.Annotations[betaError+countSuffix], service.Annotations[alphaError+countSuffix]))
	return failures >= serviceCAAttempts
}

// WithoutServiceCAFailures returns a copy for which service-ca tries again. It clears the error itself, once it succeeds.
func WithoutServiceCAFailures(service *corev1.Service) *corev1.Service {
	service = service.DeepCopy()
	delete(service.Annotations, betaError+countSuffix)
	delete(service.Annotations, alphaError+countSuffix)
	return service
}
