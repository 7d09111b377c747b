package preview

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/plugin/mention"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Directory says what is known of the Services and namespaces that a cluster may call.
type Directory interface {
	Service(types.NamespacedName) *corev1.Service
	LabelsOf(namespace string) (found labels.Set, exists bool)
}

var (
	portsOfSchemes = map[string]int32{
		"http":       80,
		"https":      443,
		"s3":         443,
		"gs":         443,
		"abfss":      443,
		"redis":      6379,
		"rediss":     6379,
		"postgresql": 5432,
	}
	objectStores = sets.New("s3", "gs", "abfss", "azure", "hf")
	localSchemes = sets.New("file", "local", "unix", "gcs", "sqlite")
	// topLevelDomains tell example.com from SERVICE.NAMESPACE. Any ending of two letters counts too.
	topLevelDomains = sets.New("com", "org", "net", "edu", "gov", "dev", "app", "cloud", "internal", "local")
)

// cutOffAddresses names those that the cluster's pods may call today, and no longer under the policy's egress rules.
func (s scene) cutOffAddresses() (messages []string) {
	if !s.Settings.LimitsEgress() || s.around.Self == nil {
		return nil
	}
	today := reach.Network{Policies: s.around.NetworkPolicies}
	planned := reach.Network{Policies: isolation.Planned(s.rules, isolation.RulesFor(s.rules))}
	for _, address := range s.around.Self.Addresses {
		if !s.isCalledFromPods(address) {
			continue
		}
		to := s.destinationOf(address)
		if slices.ContainsFunc(s.pods, func(pod reach.Pod) bool { return today.MayCall(pod, to) && !planned.MayCall(pod, to) }) {
			messages = append(messages, fmt.Sprintf("its pods could not reach %s, from %.100s; ask an admin to add this to the policy's network.egress: %s",
				address, address.Key, egressRuleFor(to)))
		}
	}
	slices.Sort(messages)
	return slices.Compact(messages)
}

func (s scene) isCalledFromPods(address mention.Address) bool {
	ip, _ := netip.ParseAddr(address.Host)
	isLocal := address.Host == "localhost" || ip.IsLoopback() || ip.IsUnspecified() || localSchemes.Has(address.Scheme)
	isPlaceholder := address.Host == "auto" || address.Host == "local"
	isForBrowsers := address.Key == "RAY_GRAFANA_IFRAME_HOST"
	service := address.Service(s.Object.Meta.Namespace)
	isOwn := service.Namespace == s.Object.Meta.Namespace && slices.Contains(s.namingServices(), service.Name)
	return address.IsCertain && !isLocal && !isPlaceholder && !isForBrowsers && !isOwn
}

func (s scene) destinationOf(address mention.Address) reach.Destination {
	to := reach.Destination{Port: cmp.Or(address.Port, portsOfSchemes[address.Scheme])}
	to.Address, _ = netip.ParseAddr(address.Host)
	name := address.Service(s.Object.Meta.Namespace)
	namespaceLabels, namespaceExists := s.around.Directory.LabelsOf(name.Namespace)
	looksPublic := len(name.Namespace) == 2 || topLevelDomains.Has(name.Namespace)
	dots := strings.Count(address.Host, ".")
	isService := dots == 0 || strings.Contains(address.Host+".", ".svc.") || (dots == 1 && (namespaceExists || !looksPublic))
	if !isService || to.Address.IsValid() || objectStores.Has(address.Scheme) {
		return to
	}

	to.Namespace = name.Namespace
	to.NamespaceLabels = namespaceLabels
	to.Labels = labels.Set{names.LabelRayCluster: ""}
	if cluster, isHead := strings.CutSuffix(name.Name, "-head-svc"); isHead {
		to.Labels[names.LabelRayCluster] = cluster
	}
	service := s.around.Directory.Service(name)
	if service == nil {
		return to
	}
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return reach.Destination{Port: to.Port}
	}
	maps.Copy(to.Labels, service.Spec.Selector)
	for _, port := range service.Spec.Ports { // A rule goes by the pod's port.
		if port.Port == to.Port && port.TargetPort != (intstr.IntOrString{}) {
			to.Port = port.TargetPort.IntVal
			break
		}
	}
	return to
}

// egressRuleFor returns YAML that can be pasted.
func egressRuleFor(to reach.Destination) string {
	peer := "{ipBlock: {cidr: ITS_ADDRESS_RANGE}}"
	if to.Address.IsValid() {
		peer = fmt.Sprintf("{ipBlock: {cidr: %s}}", netip.PrefixFrom(to.Address, to.Address.BitLen()))
	} else if to.Namespace != "" {
		peer = fmt.Sprintf("{namespaceSelector: {matchLabels: {%s: %s}}}", corev1.LabelMetadataName, to.Namespace)
	}
	if to.Port == 0 {
		return fmt.Sprintf("{to: [%s]}", peer)
	}
	return fmt.Sprintf("{to: [%s], ports: [{port: %d}]}", peer, to.Port)
}
