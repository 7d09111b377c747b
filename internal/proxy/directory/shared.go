package directory

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/rayguard/rayguard/internal/proxy/charged"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// Shared takes hosts from the sites that the operator wrote, and addresses from pods.
type Shared struct {
	sites, pods *charged.Store
	box         func() (*seal.Box, error)
	identityKey *File
	// These are for the RayJobs that have no site.
	api     rest.Interface
	logsURL string
}

// NewShared returns once it knows all sites and pods.
func NewShared(ctx context.Context, config proxyconfig.Config, api *rest.Config, ownKinds rest.Interface, budget *limits.Budget) (Shared, error) {
	core, err := coreclient.NewForConfig(api)
	if err != nil {
		return Shared{}, err
	}
	d := Shared{
		sites:       watchSites(ctx, config, ownKinds, budget),
		pods:        watchPods(ctx, core.RESTClient(), budget),
		box:         MountedBox(config),
		identityKey: Mounted(config, proxyconfig.IdentityKeyFile),
		api:         ownKinds,
		logsURL:     config.LogsURL,
	}
	return d, errors.Join(d.sites.Wait(ctx), d.pods.Wait(ctx))
}

// Lookup implements Directory.
func (d Shared) Lookup(host string) (Backend, bool) {
	found := d.find(byHost, host)
	if found != nil && found.Spec.App != "" {
		return d.app(found, found.Spec.App), true
	}
	return d.dashboard(found)
}

// LookupTarget implements Directory.
func (d Shared) LookupTarget(target names.Target) (Backend, bool) {
	return d.dashboard(d.find(byDashboardOf, target.Path()))
}

// LookupRelay implements Directory.
func (d Shared) LookupRelay(host string) (Backend, bool) {
	return d.dashboard(d.find(byRelayHost, host))
}

// LookupApp implements Directory.
func (d Shared) LookupApp(target names.Target, name string) (Backend, bool) {
	found := d.find(byDashboardOf, target.Path())
	if found == nil {
		return Backend{}, false
	}
	return d.app(found, name), true
}

// follow returns a site's backend, without addresses, and the site of the cluster that it leads to now, if any.
func (d Shared) follow(from *site) (Backend, *site) {
	target := proxyconfig.TargetOf(from)
	destination := from.Spec.Destination
	cluster := d.cluster(target.Namespace, destination.Cluster)
	backend := DashboardOf(target.Namespace, destination.Cluster, "")
	if cluster != nil {
		backend = DashboardOf(target.Namespace, destination.Cluster, cluster.Spec.Cluster.Parent)
	} else if destination.Cluster == "" {
		backend.Name = target.Argument()
		backend.Right.Objects = nil
	}
	// A RayJob can select any cluster of its namespace, so a right on it opens only one that it owns.
	if (destination.Owned || cluster == nil) && !slices.Contains(backend.Right.Objects, target.Object()) {
		backend.Right.Objects = append(backend.Right.Objects, target.Object())
	}
	backend.Target = target
	backend.PastShare = d.pods.LeavesOut(target.Namespace) || d.sites.LeavesOut(target.Namespace)
	backend.UID = string(from.Spec.Target.UID)
	return d.withState(backend, destination, cluster), cluster
}

func (d Shared) dashboard(from *site) (Backend, bool) {
	if from == nil {
		return Backend{}, false
	}
	backend, cluster := d.follow(from)
	if cluster == nil {
		backend.Client.Served = true // So that ray:// gets the same answer as the dashboard.
		return backend, true
	}
	spec := cluster.Spec.Cluster
	backend.TLS = spec.Dashboard.TLS
	backend.ShowsSecrets = spec.ShowsSecrets
	backend.IsRecorded = !spec.Unrecorded
	backend.ClusterUID = cluster.Spec.Target.UID
	backend.Parent = spec.Parent
	backend.Client = ClientPort{
		Served: spec.Client.Port != 0,
		TLS:    spec.Client.TLS,
		Identity: func() (pki.Identity, []byte) {
			return pki.Identity{Cert: spec.Certificate, CA: spec.CA}, []byte(d.identityKey.Read())
		},
	}
	if head := d.head(cluster); head != nil && rayspec.IsLive(head, cluster.Spec.Target.UID) && head.Status.PodIP != "" {
		backend.Address = addressOf(head, spec.Dashboard.Port)
		backend.Client.Address = addressOf(head, spec.Client.Port)
	}
	if spec.RayToken != "" {
		if box, err := d.box(); err == nil {
			token, _ := box.Open(proxyconfig.TokenPurpose(cluster.Spec.Target.UID), spec.RayToken) // Without it, Ray refuses.
			backend.RayToken = string(token)
		}
	}
	return backend, true
}

func (d Shared) app(from *site, name string) Backend {
	backend, cluster := d.follow(from)
	backend.Right.Subresource = SubresourceApps
	backend.App = &App{Name: name, Origins: from.Spec.Destination.Origins}
	if cluster == nil {
		if len(validation.IsValidPortName(name)) == 0 {
			backend.App.Published = []string{name} // There is no cluster yet to say otherwise.
		}
		return backend
	}
	backend.App.Origins = cluster.Spec.Cluster.Origins
	for _, published := range cluster.Spec.Cluster.Apps {
		backend.App.Published = append(backend.App.Published, published.Name)
	}
	if to := from.Spec.Destination; to.Next != "" && rand.Int32N(100) < to.NextPercent { //nolint:gosec // It only spreads load.
		backend.App.Endpoints = d.endpoints(d.cluster(backend.Namespace, to.Next), name)
	}
	if len(backend.App.Endpoints) == 0 {
		backend.App.Endpoints = d.endpoints(cluster, name)
	}
	return backend
}
