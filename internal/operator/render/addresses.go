package render

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// AddressHost is the host of a target's published port or, with no app, of its dashboard. It needs a Shared proxy.
func (p Proxy) AddressHost(target names.Target, app string) string {
	if p.settings.Exposed() {
		return target.AddressLabel(app) + "." + p.settings.Domain
	}
	return names.ServiceHost(target.AddressLabel(app), p.Namespace)
}

// AddressURL is AddressHost for users.
func (p Proxy) AddressURL(target names.Target, app string) string {
	return proxyconfig.Origin(p.AddressHost(target, app), publicPort(p.settings))
}

// AddressRoute returns the route that carries record, and fills in its host.
func (p Proxy) AddressRoute(target names.Target, record proxyconfig.AddressSpec) client.Object {
	record.Host = p.AddressHost(target, record.App)
	meta := p.meta()
	meta.Name = target.AddressLabel(record.App)
	meta.Labels[names.LabelAddress] = "true"
	meta.Annotations = map[string]string{names.AnnotationAddressOf: target.Path(), proxyconfig.AnnotationAddress: record.Encode()}
	if record.App == rayspec.ServeGRPCApp && p.usesNginxBackendProtocol() {
		meta.Annotations[nginxBackendProtocol] = "GRPCS"
	}
	return p.route(meta, record.Host)
}

func (p Proxy) homeHost() string {
	if p.cluster != nil || !p.settings.Exposed() {
		return ""
	}
	return names.Policy(p.settings.Name).Home() + "." + p.settings.Domain
}

// HomeURL is empty for a proxy without a home page.
func (p Proxy) HomeURL() string {
	if p.homeHost() == "" {
		return ""
	}
	return proxyconfig.Origin(p.homeHost(), publicPort(p.settings))
}

// HomeRoute returns the route of a Shared proxy's home page, or nil.
func (p Proxy) HomeRoute() client.Object {
	if p.homeHost() == "" || p.settings.HasFrontDoor() {
		return nil
	}
	meta := p.meta()
	meta.Name = names.Policy(p.settings.Name).Home()
	return p.route(meta, p.homeHost())
}
