package cache

import (
	"cmp"
	"context"
	"net/netip"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// NetworkPolicies see a connection after its Service's address has been replaced, so egress rules must name endpoints.
// EndpointSlices would take a right on those of all tenants, which OLM's validator also takes for use of their removed beta.
type endpoints = corev1.Endpoints //nolint:staticcheck // See above.

// trimEndpoints keeps no address of a pod, since a selector covers those.
func trimEndpoints(obj *endpoints) *endpoints {
	trimmed := &endpoints{ObjectMeta: rayspec.TrimMeta(obj)}
	for _, subset := range obj.Subsets {
		subset.NotReadyAddresses = nil
		subset.Addresses = slices.DeleteFunc(slices.Clone(subset.Addresses), func(address corev1.EndpointAddress) bool {
			return address.TargetRef != nil
		})
		if len(subset.Ports) > 0 && !slices.ContainsFunc(trimmed.Subsets, func(kept corev1.EndpointSubset) bool { return reflect.DeepEqual(kept, subset) }) { //nolint:staticcheck // As above.
			trimmed.Subsets = append(trimmed.Subsets, subset)
		}
	}
	return trimmed
}

// System returns where the API server is, and any DNS server that is no pod.
func (v *View) System(ctx context.Context) (system isolation.System, err error) {
	api, apiErr := itemNamed[endpoints](ctx, v.APIEndpoints, metav1.NamespaceDefault, "kubernetes")
	dns, dnsErr := itemNamed[endpoints](ctx, v.DNSEndpoints, metav1.NamespaceSystem, "kube-dns")
	service, serviceErr := itemNamed[corev1.Service](ctx, v.APIService, metav1.NamespaceDefault, "kubernetes")
	var apiPorts []int32
	system.APIServers, apiPorts = addressesIn(api, corev1.ProtocolTCP)
	system.APIPort = cmp.Or(apiPorts...)
	system.DNS, system.DNSPorts = addressesIn(dns, corev1.ProtocolUDP)
	for _, text := range service.Spec.ClusterIPs {
		if address, err := netip.ParseAddr(text); err == nil && len(service.Spec.Ports) > 0 {
			system.APIService = append(system.APIService, address)
			system.APIServicePort = service.Spec.Ports[0].Port
		}
	}
	return system, cmp.Or(apiErr, dnsErr, serviceErr)
}

func addressesIn(found *endpoints, protocol corev1.Protocol) (addresses []netip.Addr, ports []int32) {
	for _, subset := range found.Subsets {
		for _, endpoint := range subset.Addresses {
			if address, err := netip.ParseAddr(endpoint.IP); err == nil {
				addresses = append(addresses, address)
			}
		}
		for _, port := range subset.Ports {
			if cmp.Or(port.Protocol, corev1.ProtocolTCP) == protocol {
				ports = append(ports, port.Port)
			}
		}
	}
	return addresses, ports
}
