package directory

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// Shared takes hosts from the routes that the operator wrote, and addresses from pods.
type Shared struct {
	routes, pods cache.Indexer
	// earlier holds the routes of other kinds, which are on their way out.
	earlier     []cache.Indexer
	box         func() (*seal.Box, error)
	identityKey *File
	logsURL     string
	// api reads the RayJobs that have no route.
	api rest.Interface
}

// NewShared returns once it knows all routes and pods.
func NewShared(ctx context.Context, config proxyconfig.Config, api *rest.Config, box func() (*seal.Box, error)) (Shared, error) {
	var routes []cache.SharedIndexInformer
	for _, resource := range append([]string{config.Routes}, config.EarlierRoutes...) {
		informer, err := routeInformer(resource, config, api)
		if err != nil {
			return Shared{}, err
		}
		routes = append(routes, informer)
	}
	pods, podsErr := podInformer(api)
	plain, apiErr := discovery.NewDiscoveryClientForConfig(api) // For its REST client.
	if err := errors.Join(podsErr, apiErr); err != nil {
		return Shared{}, err
	}
	var indexers []cache.Indexer
	synced := []cache.InformerSynced{pods.HasSynced}
	for _, informer := range routes {
		go informer.RunWithContext(ctx)
		indexers = append(indexers, informer.GetIndexer())
		synced = append(synced, informer.HasSynced)
	}
	go pods.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), synced...)
	return Shared{
		routes:      indexers[0],
		earlier:     indexers[1:],
		pods:        pods.GetIndexer(),
		box:         box,
		identityKey: Mounted(config, proxyconfig.IdentityKeyFile),
		logsURL:     config.LogsURL,
		api:         plain.RESTClient(),
	}, ctx.Err()
}

// route returns nil if there is none.
func (d Shared) route(index, key string) *cachedRoute {
	found, _ := d.routes.ByIndex(index, key)
	for i := 0; len(found) == 0 && i < len(d.earlier); i++ {
		found, _ = d.earlier[i].ByIndex(index, key)
	}
	if len(found) == 0 {
		return nil
	}
	return found[0].(*cachedRoute)
}

// current returns the routes that pick finds, of any kind, and each host only once.
func (d Shared) current(pick func(cache.Indexer) []any) (routes []*cachedRoute) {
	for _, indexer := range append([]cache.Indexer{d.routes}, d.earlier...) {
		for _, item := range pick(indexer) {
			if route := item.(*cachedRoute); route == d.route(byHost, route.address.Host) {
				routes = append(routes, route)
			}
		}
	}
	return routes
}

// Hosts implements Directory.
func (d Shared) Hosts() []string {
	return slices.Sorted(slices.Values(d.routes.ListIndexFuncValues(byHost)))
}

// Lookup implements Directory.
func (d Shared) Lookup(host string) (Backend, bool) {
	route := d.route(byHost, host)
	if route != nil && route.address.App != "" {
		return d.app(route, route.address.App), true
	}
	return d.dashboard(route)
}

// LookupTarget implements Directory.
func (d Shared) LookupTarget(target names.Target) (Backend, bool) {
	return d.dashboard(d.route(byDashboardOf, target.Path()))
}

// LookupRelay implements Directory.
func (d Shared) LookupRelay(host string) (Backend, bool) {
	return d.dashboard(d.route(byRelayHost, host))
}

// LookupApp implements Directory.
func (d Shared) LookupApp(target names.Target, name string) (Backend, bool) {
	route := d.route(byDashboardOf, target.Path())
	if route == nil {
		return Backend{}, false
	}
	return d.app(route, name), true
}

// cluster returns nil for a cluster that the operator has not recorded.
func (d Shared) cluster(namespace, name string) *proxyconfig.BackendSpec {
	target := names.Target{Namespace: namespace, Resource: names.RayClusters, Name: name}
	if route := d.route(byDashboardOf, target.Path()); route != nil {
		return route.cluster
	}
	return nil
}

// follow returns a route's backend, without addresses, and the cluster that the route leads to now, if any.
func (d Shared) follow(route *cachedRoute) (Backend, *proxyconfig.BackendSpec) {
	target := route.target
	address := &route.address
	spec := cmp.Or(route.cluster, d.cluster(target.Namespace, address.Cluster))
	backend := DashboardOf(target.Namespace, address.Cluster, "")
	if spec != nil {
		backend = DashboardOf(spec.Namespace, spec.Name, spec.Parent)
	} else if address.Cluster == "" {
		backend.Name = target.Argument()
		backend.Right.Objects = nil
	}
	// A RayJob can select any cluster of its namespace, so a right on it opens only one that it owns.
	if (address.Owned || spec == nil) && !slices.Contains(backend.Right.Objects, target.Object()) {
		backend.Right.Objects = append(backend.Right.Objects, target.Object())
	}
	backend.Target = target
	backend.UID = string(address.UID)
	return d.withState(backend, *address, spec), spec
}

func (d Shared) dashboard(route *cachedRoute) (Backend, bool) {
	if route == nil {
		return Backend{}, false
	}
	backend, spec := d.follow(route)
	if spec == nil {
		backend.Client.Served = true // So that ray:// gets the same answer as the dashboard.
		return backend, true
	}
	backend.TLS = spec.TLS
	backend.Client = ClientPort{
		Served: spec.Client.Port != 0,
		TLS:    spec.Client.TLS,
		Identity: func() (pki.Identity, []byte) {
			return spec.Client.Identity, []byte(d.identityKey.Read())
		},
	}
	if head := d.head(spec); head != nil {
		backend.Address = addressOf(head, spec.Port)
		backend.Client.Address = addressOf(head, spec.Client.Port)
	}
	if spec.RayToken != "" {
		if box, err := d.box(); err == nil {
			token, _ := box.Open(spec.TokenPurpose(), spec.RayToken) // Without it, Ray refuses.
			backend.RayToken = string(token)
		}
	}
	return backend, true
}

func (d Shared) app(route *cachedRoute, name string) Backend {
	backend, spec := d.follow(route)
	backend.Right.Subresource = SubresourceApps
	backend.App = &App{Name: name}
	if spec == nil {
		if len(validation.IsValidPortName(name)) == 0 {
			backend.App.Published = []string{name} // There is no cluster yet to say otherwise.
		}
		return backend
	}
	backend.App.Origins = spec.Origins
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

// head returns the cluster's live head pod, or nil while none has an address.
func (d Shared) head(spec *proxyconfig.BackendSpec) *corev1.Pod {
	pods, _ := d.pods.ByIndex(byHeadOf, spec.Namespace+"/"+spec.Name)
	for _, item := range pods {
		if pod := item.(*corev1.Pod); rayspec.IsLive(pod, spec.UID) && pod.Status.PodIP != "" {
			return pod
		}
	}
	return nil
}

// endpoints takes the port's number from the operator's record, never from a pod.
func (d Shared) endpoints(spec *proxyconfig.BackendSpec, app string) (addresses []string) {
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
