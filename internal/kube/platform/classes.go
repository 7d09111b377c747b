package platform

import (
	"cmp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/pkg/features"
)

// IngressClasses are those that the cluster has.
type IngressClasses struct {
	// Names is sorted. Default is empty if no class is marked as that.
	Names   []string
	Default string
}

// IngressClassesOf takes the newest of several default classes, as the API server does.
func IngressClassesOf(classes []*networkingv1.IngressClass) *IngressClasses {
	slices.SortFunc(classes, func(a, b *networkingv1.IngressClass) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(b.Name, a.Name))
	})
	found := &IngressClasses{}
	for _, class := range classes {
		found.Names = append(found.Names, class.Name)
		if class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true" {
			found.Default = class.Name
		}
	}
	slices.Sort(found.Names)
	return found
}

// GatewayClass is what the class of a Gateway says of itself. Its zero value says nothing.
type GatewayClass struct {
	Name, Controller string
	Features         []string
}

// GatewayClassOf reads the parts that rayguard follows.
func GatewayClassOf(class *gatewayv1.GatewayClass) GatewayClass {
	found := GatewayClass{Name: class.Name, Controller: string(class.Spec.ControllerName)}
	for _, feature := range class.Status.SupportedFeatures {
		found.Features = append(found.Features, string(feature.Name))
	}
	return found
}

// IsGKE reports whether Google's own controller serves the class.
func (c GatewayClass) IsGKE() bool { return c.Controller == "networking.gke.io/gateway" }

// Lacks is false for a class that lists no features. GKE's may list none, and is known to reject timeouts.
func (c GatewayClass) Lacks(feature features.FeatureName) bool {
	if len(c.Features) == 0 {
		return c.IsGKE() && (feature == features.SupportHTTPRouteRequestTimeout || feature == features.SupportBackendTLSPolicy)
	}
	return !slices.Contains(c.Features, string(feature))
}
