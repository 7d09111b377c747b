package apply

import (
	routev1 "github.com/openshift/api/route/v1"
	routeconfig "github.com/openshift/client-go/route/applyconfigurations/route/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metaconfig "k8s.io/client-go/applyconfigurations/meta/v1"
)

// An admin or cert-manager may give a dashboard's Route a certificate of its
// own. The cache drops its key, so Routes are mended by server-side apply, which
// leaves those fields alone.
func routeConfiguration(want *routev1.Route, resourceVersion string) *routeconfig.RouteApplyConfiguration {
	owner, spec := metav1.GetControllerOfNoCopy(want), want.Spec
	tls := routeconfig.TLSConfig().WithTermination(spec.TLS.Termination)
	if spec.TLS.InsecureEdgeTerminationPolicy != "" {
		tls.WithInsecureEdgeTerminationPolicy(spec.TLS.InsecureEdgeTerminationPolicy)
	}
	return routeconfig.Route(want.Name, want.Namespace).
		WithResourceVersion(resourceVersion).
		WithLabels(want.Labels).
		WithAnnotations(mergeAnnotations(nil, want.Annotations)).
		WithOwnerReferences(metaconfig.OwnerReference().
			WithAPIVersion(owner.APIVersion).WithKind(owner.Kind).WithName(owner.Name).WithUID(owner.UID).WithController(true)).
		WithSpec(routeconfig.RouteSpec().
			WithHost(spec.Host).
			WithTo(routeconfig.RouteTargetReference().WithKind(spec.To.Kind).WithName(spec.To.Name).WithWeight(*spec.To.Weight)).
			WithPort(routeconfig.RoutePort().WithTargetPort(spec.Port.TargetPort)).
			WithWildcardPolicy(spec.WildcardPolicy).
			WithTLS(tls))
}

func withOwnCertificate(spec routev1.RouteSpec, current *routev1.TLSConfig) routev1.RouteSpec {
	if current != nil && spec.TLS.Termination == routev1.TLSTerminationReencrypt {
		tls := *spec.TLS
		tls.Certificate, tls.Key, tls.CACertificate, tls.ExternalCertificate = current.Certificate, current.Key, current.CACertificate, current.ExternalCertificate
		spec.TLS = &tls
	}
	return spec
}

// hasForeignRouting reports what server-side apply cannot take back: a field
// that someone added, such as a second backend, or a former owner.
func hasForeignRouting(current, want *routev1.Route) bool {
	if had := metav1.GetControllerOfNoCopy(current); had != nil && had.UID != metav1.GetControllerOfNoCopy(want).UID {
		return true
	}
	applied := *current.Spec.DeepCopy()
	applied.Host, applied.To, applied.Port = want.Spec.Host, want.Spec.To, want.Spec.Port
	if applied.TLS == nil {
		applied.TLS = &routev1.TLSConfig{}
	}
	applied.TLS.Termination = want.Spec.TLS.Termination
	if policy := want.Spec.TLS.InsecureEdgeTerminationPolicy; policy != "" {
		applied.TLS.InsecureEdgeTerminationPolicy = policy
	}
	return !equality.Semantic.DeepEqual(applied, withOwnCertificate(want.Spec, current.Spec.TLS))
}
