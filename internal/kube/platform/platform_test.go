package platform

import (
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/gateway-api/pkg/features"
)

func TestWhichFeaturesAGatewayClassLacks(t *testing.T) {
	const timeouts = features.SupportHTTPRouteRequestTimeout
	for name, c := range map[string]struct {
		class GatewayClass
		lacks bool
	}{
		"it lists none":    {GatewayClass{}, false},
		"it lists others":  {GatewayClass{Features: []string{"HTTPRoute"}}, true},
		"it lists that":    {GatewayClass{Features: []string{string(timeouts)}}, false},
		"GKE's lists none": {GatewayClass{Controller: "networking.gke.io/gateway"}, true},
	} {
		assert.Check(t, c.class.Lacks(timeouts) == c.lacks, name)
	}
}

func TestNewestDefaultIngressClassCounts(t *testing.T) {
	class := func(name string, created int64, isDefault string) *networkingv1.IngressClass {
		annotations := map[string]string{networkingv1.AnnotationIsDefaultIngressClass: isDefault}
		return &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0), Annotations: annotations}}
	}
	found := IngressClassesOf([]*networkingv1.IngressClass{class("c", 3, "false"), class("a", 2, "true"), class("b", 1, "true")})
	assert.DeepEqual(t, found, &IngressClasses{Names: []string{"a", "b", "c"}, Default: "a"})
}

func TestWhichTLSProfileApplies(t *testing.T) {
	custom := &configv1.CustomTLSProfile{TLSProfileSpec: configv1.TLSProfileSpec{MinTLSVersion: configv1.VersionTLS11}}
	for name, c := range map[string]struct {
		chosen *configv1.TLSSecurityProfile
		want   string
	}{
		"none":           {nil, "VersionTLS12"},
		"Modern":         {&configv1.TLSSecurityProfile{Type: configv1.TLSProfileModernType}, "VersionTLS13"},
		"Custom":         {&configv1.TLSSecurityProfile{Type: configv1.TLSProfileCustomType, Custom: custom}, "VersionTLS11"},
		"an unknown one": {&configv1.TLSSecurityProfile{Type: "Future"}, "VersionTLS12"},
	} {
		assert.Check(t, is.Equal(profileOf(c.chosen).MinVersion, c.want), name)
	}
}
