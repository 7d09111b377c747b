package proxy

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/pki"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/seal"
)

// sharedDirectory takes hosts from the routes that the operator wrote, and addresses from pods.
type sharedDirectory struct {
	routes, pods cache.Indexer
	box          func() (*seal.Box, error)
	identityKey  *mountedFile
}

func newSharedDirectory(ctx context.Context, config proxyconfig.Config, api *rest.Config, box func() (*seal.Box, error)) (sharedDirectory, error) {
	routes, routesErr := routeInformer(config, api)
	pods, podsErr := podInformer(api)
	if err := errors.Join(routesErr, podsErr); err != nil {
		return sharedDirectory{}, err
	}
	go routes.RunWithContext(ctx)
	go pods.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), routes.HasSynced, pods.HasSynced)
	return sharedDirectory{routes.GetIndexer(), pods.GetIndexer(), box, mounted(config, proxyconfig.IdentityKeyFile)}, ctx.Err()
}

// route returns nil if there is none.
func (d sharedDirectory) route(index, key string) *cachedRoute {
	if found, _ := d.routes.ByIndex(index, key); len(found) > 0 {
		return found[0].(*cachedRoute)
	}
	return nil
}

func (d sharedDirectory) Hosts() []string {
	return slices.Sorted(slices.Values(d.routes.ListIndexFuncValues(byHost)))
}

func (d sharedDirectory) Lookup(host string) (Backend, bool) {
	route := d.route(byHost, host)
	if route != nil && route.address.App != "" {
		return d.app(route, route.address.App), true
	}
	return d.dashboard(route)
}

func (d sharedDirectory) LookupTarget(target names.Target) (Backend, bool) {
	return d.dashboard(d.route(byDashboardOf, target.Path()))
}

func (d sharedDirectory) LookupRelay(host string) (Backend, bool) {
	return d.dashboard(d.route(byRelayHost, host))
}

func (d sharedDirectory) LookupApp(target names.Target, name string) (Backend, bool) {
	route := d.route(byDashboardOf, target.Path())
	if route == nil {
		return Backend{}, false
	}
	return d.app(route, name), true
}

// cluster returns nil for a cluster that the operator has not recorded.
func (d sharedDirectory) cluster(namespace, name string) *proxyconfig.BackendSpec {
	if route := d.route(byDashboardOf, names.Target{Namespace: namespace, Resource: names.RayClusters, Name: name}.Path()); route != nil {
		return route.cluster
	}
	return nil
}

// follow returns whose a route is, and the cluster that it leads to now, if any.
func (d sharedDirectory) follow(route *cachedRoute) (Backend, *proxyconfig.BackendSpec) {
	target, address := route.target, &route.address
	spec := cmp.Or(route.cluster, d.cluster(target.Namespace, address.Cluster))
	backend := dashboardOf(target.Namespace, address.Cluster, "")
	if spec != nil {
		backend = dashboardOf(spec.Namespace, spec.Name, spec.Owner)
	} else if address.Cluster == "" {
		backend.Name, backend.Right.Objects = target.Argument(), nil
	}
	// A RayJob can select any cluster of its namespace, so a right on it opens only one that it owns.
	if (address.Owned || spec == nil) && !slices.Contains(backend.Right.Objects, target.Object()) {
		backend.Right.Objects = append(backend.Right.Objects, target.Object())
	}
	backend.Target, backend.UID, backend.Suspended = target, string(address.UID), address.Suspended || (spec != nil && spec.Suspended)
	if address.Outcome != "" {
		backend.JobEnd = &JobEnd{address.Outcome, address.HasSubmitter}
	}
	return backend, spec
}

func (d sharedDirectory) dashboard(route *cachedRoute) (Backend, bool) {
	if route == nil {
		return Backend{}, false
	}
	backend, spec := d.follow(route)
	if spec == nil {
		backend.Client.Served = true // So that ray:// gets the same answer as the dashboard.
		return backend, true
	}
	backend.TLS = spec.TLS
	backend.Client = ClientPort{Served: spec.Client.Port != 0, TLS: spec.Client.TLS, Identity: func() (pki.Identity, []byte) {
		return spec.Client.Identity, []byte(d.identityKey.read())
	}}
	if head := d.head(spec); head != nil {
		backend.Address, backend.Client.Address = addressOf(head, spec.Port), addressOf(head, spec.Client.Port)
	}
	if spec.RayToken != "" {
		if box, err := d.box(); err == nil {
			token, _ := box.Open(spec.TokenPurpose(), spec.RayToken) // Without it, Ray refuses.
			backend.RayToken = string(token)
		}
	}
	return backend, true
}

func (d sharedDirectory) app(route *cachedRoute, name string) Backend {
	backend, spec := d.follow(route)
	backend.Right.Subresource, backend.App = subresourceApps, &App{Name: name}
	if spec == nil {
		backend.App.Published = []string{name} // There is no cluster yet to say otherwise.
		return backend
	}
	for _, published := range spec.Apps {
		backend.App.Published = append(backend.App.Published, published.Name)
	}
	if route.address.Next != "" && rand.Int32N(100) < route.address.NextPercent { //nolint:gosec // It only spreads load.
		backend.App.Endpoints = d.endpoints(d.cluster(spec.Namespace, route.address.Next), name)
	}
	if len(backend.App.Endpoints) == 0 {
		backend.App.Endpoints = d.endpoints(spec, name)
	}
	return backend
}

// head returns nil while no live one has an address.
func (d sharedDirectory) head(spec *proxyconfig.BackendSpec) *corev1.Pod {
	pods, _ := d.pods.ByIndex(byHeadOf, spec.Namespace+"/"+spec.Name)
	for _, item := range pods {
		if pod := item.(*corev1.Pod); rayspec.IsLive(pod, spec.UID) && pod.Status.PodIP != "" {
			return pod
		}
	}
	return nil
}

// endpoints takes the port's number from the operator's record, never from a pod.
func (d sharedDirectory) endpoints(spec *proxyconfig.BackendSpec, app string) (addresses []string) {
	if spec == nil {
		return nil
	}
	i := slices.IndexFunc(spec.Apps, func(published rayspec.Published) bool { return published.Name == app })
	if i < 0 {
		return nil
	}
	pods, _ := d.pods.ByIndex(byReadyPort, spec.Namespace+"/"+spec.Name+"/"+app)
	for _, item := range pods {
		if pod := item.(*corev1.Pod); rayspec.IsLive(pod, spec.UID) {
			addresses = append(addresses, addressOf(pod, spec.Apps[i].Port))
		}
	}
	return addresses
}

func addressOf(pod *corev1.Pod, port int32) string {
	return net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port)))
}
