package policy

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// The API server's rules for the Kubernetes types that a policy embeds. Its own code for them cannot be imported.

const cidrRemedy = "write a range such as 192.0.2.0/24, or 192.0.2.1/32 for one address"

// checkPeer also clears the host bits of ranges, which newer API servers refuse.
func checkPeer(peer *networkingv1.NetworkPolicyPeer, path *field.Path) field.ErrorList {
	found := checkSelector(peer.PodSelector, path.Child("podSelector"))
	found = append(found, checkSelector(peer.NamespaceSelector, path.Child("namespaceSelector"))...)
	hasSelector := peer.PodSelector != nil || peer.NamespaceSelector != nil
	hasBlock := peer.IPBlock != nil
	if hasSelector == hasBlock {
		found = append(found, field.Required(path, "set either ipBlock, or podSelector and/or namespaceSelector"))
	}
	if !hasBlock {
		return found
	}
	path = path.Child("ipBlock")
	block, err := netip.ParsePrefix(peer.IPBlock.CIDR)
	if err != nil || block.Addr().Is4In6() {
		return append(found, field.Invalid(path.Child("cidr"), peer.IPBlock.CIDR, cidrRemedy))
	}
	masked := &networkingv1.IPBlock{CIDR: block.Masked().String()}
	for i, text := range peer.IPBlock.Except {
		except, err := netip.ParsePrefix(text)
		if err != nil || !block.Contains(except.Addr()) || except.Bits() <= block.Bits() {
			found = append(found, field.Invalid(path.Child("except").Index(i), text, "write a smaller range inside cidr"))
		}
		masked.Except = append(masked.Except, except.Masked().String())
	}
	peer.IPBlock = masked
	return found
}

// checkEgressRule also fills in the default protocol.
func checkEgressRule(rule *networkingv1.NetworkPolicyEgressRule, path *field.Path) (found field.ErrorList) {
	rule.To = validItems(rule.To, path.Child("to"), &found, checkPeer)
	rule.Ports = validItems(rule.Ports, path.Child("ports"), &found, checkPort)
	return found
}

func checkPort(port *networkingv1.NetworkPolicyPort, path *field.Path) (found field.ErrorList) {
	port.Protocol = new(ptr.Deref(port.Protocol, corev1.ProtocolTCP))
	protocols := []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP}
	if !slices.Contains(protocols, *port.Protocol) {
		found = append(found, field.NotSupported(path.Child("protocol"), *port.Protocol, protocols))
	}
	if port.Port != nil && !isValidPort(*port.Port) {
		found = append(found, field.Invalid(path.Child("port"), port.Port.String(),
			"write a number from 1 to 65535 without quotes, or the name of a container's port"))
	}
	isNumber := port.Port != nil && port.Port.Type == intstr.Int
	if end := port.EndPort; end != nil && (!isNumber || *end < port.Port.IntVal || len(validation.IsValidPortNum(int(*end))) > 0) {
		found = append(found, field.Invalid(path.Child("endPort"), *end, "give port a number, and endPort one from there up to 65535"))
	}
	return found
}

func isValidPort(port intstr.IntOrString) bool {
	if port.Type == intstr.Int {
		return len(validation.IsValidPortNum(port.IntValue())) == 0
	}
	return len(validation.IsValidPortName(port.StrVal)) == 0
}

func checkToleration(toleration *corev1.Toleration, path *field.Path) field.ErrorList {
	var found field.ErrorList
	exists := toleration.Operator == corev1.TolerationOpExists
	if toleration.Key != "" {
		found = metavalidation.ValidateLabelName(toleration.Key, path.Child("key"))
	} else if !exists {
		found = append(found, field.Required(path.Child("key"), "name a taint, or set operator to Exists to tolerate all"))
	}
	operators := []corev1.TolerationOperator{corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpLt, corev1.TolerationOpGt}
	if toleration.Operator != "" && !slices.Contains(operators, toleration.Operator) {
		found = append(found, field.NotSupported(path.Child("operator"), toleration.Operator, operators))
	}
	if (exists && toleration.Value != "") || len(validation.IsValidLabelValue(toleration.Value)) > 0 {
		found = append(found, field.Invalid(path.Child("value"), toleration.Value, "write a label's value, or none with the operator Exists"))
	}
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	if toleration.Effect != "" && !slices.Contains(effects, toleration.Effect) {
		found = append(found, field.NotSupported(path.Child("effect"), toleration.Effect, effects))
	}
	if toleration.TolerationSeconds != nil && toleration.Effect != corev1.TaintEffectNoExecute {
		found = append(found, field.Forbidden(path.Child("tolerationSeconds"), "it needs the effect NoExecute; set that, or remove it"))
	}
	return found
}

func checkResources(resources *corev1.ResourceRequirements, path *field.Path) field.ErrorList {
	var found field.ErrorList
	if len(resources.Claims) > 0 {
		found = append(found, field.Forbidden(path.Child("claims"), "the proxy's pod has no resource claims; remove it"))
	}
	for list, quantities := range map[string]corev1.ResourceList{"requests": resources.Requests, "limits": resources.Limits} {
		for name, quantity := range quantities {
			limit, limited := resources.Limits[name]
			standard := name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage
			extended := strings.Contains(string(name), "/") && len(validation.IsQualifiedName(string(name))) == 0
			var remedy string
			switch {
			case !standard && !extended:
				remedy = "name cpu, memory, ephemeral-storage, or an extended resource such as example.com/device"
			case quantity.Sign() < 0:
				remedy = "make it 0 or more"
			case limited && quantity.Cmp(limit) > 0:
				remedy = "it is above its limit; lower it, or raise the limit"
			case extended && (quantity.Cmp(limit) != 0 || quantity.MilliValue()%1000 != 0):
				remedy = "give an extended resource one whole number, as its limit"
			default:
				continue
			}
			found = append(found, field.Invalid(path.Child(list).Key(string(name)), quantity.String(), remedy))
		}
	}
	return found
}
