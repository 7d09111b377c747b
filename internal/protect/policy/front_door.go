package policy

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// checkFrontDoor finds the combinations with a wildcard route or a load balancer that cannot work.
func checkFrontDoor(spec *v1alpha1.RayGuardPolicySpec, root *field.Path) field.ErrorList {
	exposure := spec.Exposure
	at := root.Child("exposure")
	isWildcard := exposure.Routing == v1alpha1.RoutingWildcard
	hasLoadBalancerSettings := !equality.Semantic.DeepEqual(exposure.LoadBalancer, v1alpha1.LoadBalancerExposure{})
	isLoadBalancer := exposure.Type == v1alpha1.ExposureLoadBalancer || hasLoadBalancerSettings
	if !isWildcard && !isLoadBalancer {
		return nil
	}

	var found field.ErrorList
	if spec.Dashboard.Proxy == v1alpha1.ProxyDedicated || !ptr.Deref(spec.Dashboard.Enabled, true) {
		found = append(found, field.Invalid(root.Child("dashboard", "proxy"), spec.Dashboard.Proxy,
			"a wildcard route or a load balancer leads to one proxy for all clusters; set it to Shared, and keep dashboard.enabled"))
	}
	switch {
	case exposure.Type == v1alpha1.ExposureNone:
		found = append(found, field.Invalid(at.Child("type"), exposure.Type,
			"it exposes nothing; remove routing and loadBalancer, or choose another type"))
	case isWildcard && exposure.Type == v1alpha1.ExposureRoute:
		found = append(found, field.Invalid(at.Child("routing"), exposure.Routing,
			"OpenShift's router refuses wildcard Routes by default; use PerHost, or another type"))
	case exposure.Domain == "":
		found = append(found, field.Required(at.Child("domain"), "set it to one whose wildcard DNS record will point at the front door"))
	}
	if isLoadBalancer {
		found = append(found, checkLoadBalancer(spec, root)...)
	}
	return found
}

func checkLoadBalancer(spec *v1alpha1.RayGuardPolicySpec, root *field.Path) field.ErrorList {
	chosen := spec.Exposure.LoadBalancer
	at := root.Child("exposure", "loadBalancer")
	found := checkName(chosen.CertificateSecretName, at.Child("certificateSecretName"), validation.IsDNS1123Subdomain)
	if chosen.CertificateSecretName == "" {
		found = append(found, field.Required(at.Child("certificateSecretName"),
			"name a TLS Secret in the operator's namespace with a certificate for *.DOMAIN"))
	}
	var noLabels map[string]string
	checkMetadata(&noLabels, &chosen.Annotations, at, &found)
	if chosen.ClassName != "" && len(validation.IsQualifiedName(chosen.ClassName)) > 0 {
		found = append(found, field.Invalid(at.Child("className"), chosen.ClassName, "write a name such as service.k8s.aws/nlb"))
	}
	for i, text := range chosen.SourceRanges {
		if prefix, err := netip.ParsePrefix(text); err != nil || prefix != prefix.Masked() {
			found = append(found, field.Invalid(at.Child("sourceRanges").Index(i), text, cidrRemedy))
		}
	}
	if spec.Network.Peers.Client != nil && ptr.Deref(spec.Client.Expose, false) && sharesOnePort(spec.Exposure) {
		found = append(found, field.Invalid(root.Child("exposure", "clientPort"), spec.Exposure.ClientPort,
			"network.peers.client cannot restrict a port that dashboards use too; set it to another port, such as 10001"))
	}
	return found
}

// FrontDoorConflict refuses a second front door for a domain. A wildcard name can lead to only one proxy.
func FrontDoorConflict(candidate *v1alpha1.RayGuardPolicy, others []v1alpha1.RayGuardPolicy) field.ErrorList {
	domain := frontDoorDomain(candidate)
	if domain == "" {
		return nil
	}
	for i := range others {
		other := &others[i]
		if other.Name != candidate.Name && other.DeletionTimestamp == nil && frontDoorDomain(other) == domain {
			return field.ErrorList{field.Invalid(field.NewPath("spec", "exposure", "domain"), domain,
				"the policy "+other.Name+" already takes all of its host names; choose another domain")}
		}
	}
	return nil
}

func frontDoorDomain(policy *v1alpha1.RayGuardPolicy) string {
	if exposure := policy.Spec.Exposure; exposure.Routing == v1alpha1.RoutingWildcard || exposure.Type == v1alpha1.ExposureLoadBalancer {
		return exposure.Domain
	}
	return ""
}
