package cache

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// NetworkPolicies see a connection after its Service's address has been replaced, so egress rules must name endpoints.
// EndpointSlices would take a right on those of all tenants, which OLM's validator also takes for use of their removed beta.
type endpoints = corev1.Endpoints //nolint:staticcheck // See above.

func (v *View) watchSystemEndpoints() error {
	named := func(namespace, name string) source {
		return source{
			Client:        v.SourceOf(&corev1.Pod{}).Client,
			Resource:      "endpoints",
			Namespace:     namespace,
			FieldSelector: metav1.ObjectNameField + "=" + name,
			Empty:         &endpoints{},
			Trim:          trimEndpoints,
		}
	}
	service := named(metav1.NamespaceDefault, "kubernetes")
	service.Resource = "services"
	service.Empty = &corev1.Service{}
	service.Trim = func(obj client.Object) client.Object {
		return &corev1.Service{ObjectMeta: rayspec.TrimMeta(obj), Spec: obj.(*corev1.Service).Spec}
	}
	var apiErr, serviceErr, dnsErr error
	v.APIService, serviceErr = newLazyInformer(service)
	v.APIEndpoints, apiErr = newLazyInformer(named(metav1.NamespaceDefault, "kubernetes"))
	v.DNSEndpoints, dnsErr = newLazyInformer(named(metav1.NamespaceSystem, "kube-dns"))
	return errors.Join(apiErr, serviceErr, dnsErr)
}

// trimEndpoints keeps no address of a pod, since a selector covers those.
func trimEndpoints(obj client.Object) client.Object {
	trimmed := &endpoints{ObjectMeta: rayspec.TrimMeta(obj)}
	for _, subset := range obj.(*endpoints).Subsets {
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
	var apiPorts []int32
	system.APIServers, apiPorts, err = addressesIn(ctx, v.APIEndpoints, corev1.ProtocolTCP)
	if err != nil {
		return system, err
	}
	system.APIPort = cmp.Or(apiPorts...)
	system.DNS, system.DNSPorts, err = addressesIn(ctx, v.DNSEndpoints, corev1.ProtocolUDP)
	if err != nil {
		return system, err
	}
	services, err := v.APIService.store(ctx)
	if err != nil {
		return system, err
	}
	for _, item := range services.List() {
		spec := item.(*corev1.Service).Spec
		for _, text := range spec.ClusterIPs {
			if address, err := netip.ParseAddr(text); err == nil && len(spec.Ports) > 0 {
				system.APIService = append(system.APIService, address)
				system.APIServicePort = spec.Ports[0].Port
			}
		}
	}
	return system, nil
}

func addressesIn(ctx context.Context, informer LazyInformer, protocol corev1.Protocol) (addresses []netip.Addr, ports []int32, err error) {
	store, err := informer.store(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, item := range store.List() {
		for _, subset := range item.(*endpoints).Subsets {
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
	}
	return addresses, ports, nil
}
