package render

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// hostOf returns the host whose first label is also the name of its site and its route.
func (p Shared) hostOf(label string) string {
	if p.settings.Exposed() {
		return label + "." + p.settings.Domain
	}
	return names.ServiceHost(label, p.Namespace)
}

// routeOf returns nil behind a front door, where no host needs a route of its own.
func (p Shared) routeOf(meta metav1.ObjectMeta) client.Object {
	if p.settings.HasFrontDoor() {
		return nil
	}
	return p.route(meta, p.hostOf(meta.Name))
}

func (p Shared) site(meta metav1.ObjectMeta, target names.Target, uid types.UID) *v1alpha1.RayGuardSite {
	site := &v1alpha1.RayGuardSite{ObjectMeta: meta}
	site.Spec.Host = p.hostOf(meta.Name)
	site.Spec.Target = v1alpha1.SiteTarget{Namespace: target.Namespace, Resource: target.Resource, Name: target.Name, UID: uid}
	site.Status.URL = p.settings.URLOf(site.Spec.Host)
	return site
}

func (p Shared) dashboardMeta(c Cluster) metav1.ObjectMeta {
	meta := c.outsideMeta(p.Namespace, c.names().DashboardLabel())
	meta.Labels[names.LabelProxy] = p.Name
	return meta
}

// ClusterSite returns the site of a cluster's dashboard, without Ray's token.
func (p Shared) ClusterSite(c Cluster, identity pki.Identity) *v1alpha1.RayGuardSite {
	site := p.site(p.dashboardMeta(c), c.names().Target(), c.Ray.UID)
	site.Spec.Destination.Cluster = c.Ray.Name
	site.Spec.Cluster = &v1alpha1.SiteCluster{
		Parent:       c.Parent,
		Suspended:    c.Idle(),
		Elsewhere:    rayspec.ManagedElsewhere(&c.Ray.Spec),
		Trouble:      c.HeadTrouble(),
		Dashboard:    v1alpha1.HeadPort{Port: c.dashboardPort(), TLS: c.dashboardTLS()},
		Certificate:  identity.Cert,
		CA:           identity.CA,
		ShowsSecrets: !c.Settings.HideSecrets,
		Unrecorded:   !c.Settings.Records(),
		Apps:         c.OwnerOptions.Published,
		Origins:      c.OwnerOptions.CORSOrigins,
	}
	if c.proxiesClient() {
		site.Spec.Cluster.Client = v1alpha1.HeadPort{Port: c.Ports.Client, TLS: c.Encryption.HeadUsesOurTLS()}
		site.Spec.Cluster.RelayHost = c.relayHost()
	}
	return site
}

// Address returns the site of a target's published port or, with no app, of its dashboard. Its route follows, if it needs one.
func (p Shared) Address(target names.Target, uid types.UID, app string, destination v1alpha1.SiteDestination) []client.Object {
	meta := p.meta()
	meta.Name = target.AddressLabel(app)
	meta.Labels[names.LabelAddress] = "true"
	meta.Annotations = map[string]string{names.AnnotationAddressOf: target.Path()}
	site := p.site(*meta.DeepCopy(), target, uid)
	site.Spec.App = app
	site.Spec.Destination = destination
	if app == rayspec.ServeGRPCApp && p.usesNginxBackendProtocol() {
		meta.Annotations[nginxBackendProtocol] = "GRPCS"
	}
	if route := p.routeOf(meta); route != nil {
		return []client.Object{site, route}
	}
	return []client.Object{site}
}
