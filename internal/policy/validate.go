package policy

import (
	"net/netip"

	networkingv1 "k8s.io/api/networking/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// Validate finds the mistakes that the CRD's schema cannot.
func Validate(spec *v1alpha1.RayGuardPolicySpec) field.ErrorList {
	root := field.NewPath("spec")
	errs := validateSelector(&spec.NamespaceSelector, root.Child("namespaceSelector"))

	peers := spec.Network.Peers
	for _, list := range []struct {
		name  string
		peers v1alpha1.PeerList
	}{{"kuberay", peers.KubeRay}, {"proxy", peers.Proxy}, {"client", peers.Client}, {"serve", peers.Serve}, {"metrics", peers.Metrics}} {
		for i, peer := range list.peers {
			errs = append(errs, validatePeer(peer, root.Child("network", "peers", list.name).Index(i))...)
		}
	}

	ingress, path := spec.Exposure.Ingress, root.Child("exposure", "ingress")
	errs = append(errs, apivalidation.ValidateAnnotations(ingress.Annotations, path.Child("annotations"))...)
	errs = append(errs, apivalidation.ValidateAnnotations(ingress.ClientAnnotations, path.Child("clientAnnotations"))...)
	errs = append(errs, apivalidation.ValidateAnnotations(ingress.ServiceAnnotations, path.Child("serviceAnnotations"))...)
	errs = append(errs, metavalidation.ValidateLabels(spec.Dashboard.NodeSelector, root.Child("dashboard", "nodeSelector"))...)

	if resources := spec.Dashboard.Resources; resources != nil {
		for name, request := range resources.Requests {
			if limit, ok := resources.Limits[name]; ok && request.Cmp(limit) > 0 {
				errs = append(errs, field.Invalid(root.Child("dashboard", "resources", "requests").Key(string(name)), request.String(), "must not be above its limit"))
			}
		}
	}
	return errs
}

func validateSelector(selector *metav1.LabelSelector, path *field.Path) field.ErrorList {
	return metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)
}

func validatePeer(peer networkingv1.NetworkPolicyPeer, path *field.Path) field.ErrorList {
	errs := append(validateSelector(peer.PodSelector, path.Child("podSelector")), validateSelector(peer.NamespaceSelector, path.Child("namespaceSelector"))...)
	if hasSelector := peer.PodSelector != nil || peer.NamespaceSelector != nil; hasSelector == (peer.IPBlock != nil) {
		errs = append(errs, field.Required(path, "set either ipBlock, or podSelector and/or namespaceSelector"))
	}
	if peer.IPBlock != nil {
		for _, cidr := range append([]string{peer.IPBlock.CIDR}, peer.IPBlock.Except...) {
			if _, err := netip.ParsePrefix(cidr); err != nil {
				errs = append(errs, field.Invalid(path.Child("ipBlock"), cidr, "write a range such as 192.0.2.0/24"))
			}
		}
	}
	return errs
}
