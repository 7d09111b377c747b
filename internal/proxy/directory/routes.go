package directory

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// The indexes of routes. The first two take a Target's Path.
const (
	byDashboardOf = "dashboard"
	byAppsOf      = "apps"
	byHost        = "host"
	byRelayHost   = "relay"
)

// cachedRoute is all that is kept of a route. Its address is empty if it carries no record.
type cachedRoute struct {
	metav1.ObjectMeta
	target  names.Target
	address proxyconfig.AddressSpec
	// cluster is nil unless this is the route of a cluster's own dashboard.
	cluster *proxyconfig.BackendSpec
}

func readRoute(route metav1.Object) *cachedRoute {
	cached := &cachedRoute{ObjectMeta: metav1.ObjectMeta{
		Name:            route.GetName(),
		Namespace:       route.GetNamespace(),
		ResourceVersion: route.GetResourceVersion(),
	}}
	if spec, isCluster := proxyconfig.BackendOn(route); isCluster {
		cached.target = names.Target{Namespace: spec.Namespace, Resource: names.RayClusters, Name: spec.Name}
		cached.cluster = &spec
		cached.address = proxyconfig.AddressSpec{Host: spec.Host, UID: spec.UID, Cluster: spec.Name}
	} else if target, address, isAddress := proxyconfig.AddressOn(route); isAddress {
		cached.target = target
		cached.address = address
	}
	return cached
}

var routeIndexers = cache.Indexers{
	byHost:        indexRoutes(func(r *cachedRoute) (string, bool) { return r.address.Host, true }),
	byDashboardOf: indexRoutes(func(r *cachedRoute) (string, bool) { return r.target.Path(), r.address.App == "" }),
	byAppsOf:      indexRoutes(func(r *cachedRoute) (string, bool) { return r.target.Path(), r.address.App != "" }),
	byRelayHost: indexRoutes(func(r *cachedRoute) (string, bool) {
		if r.cluster == nil {
			return "", false
		}
		return r.cluster.Client.RelayHost, r.cluster.Client.RelayHost != ""
	}),
}

func indexRoutes(keyOf func(*cachedRoute) (key string, applies bool)) cache.IndexFunc {
	return func(obj any) ([]string, error) {
		if route, ok := obj.(*cachedRoute); ok && route.address.Host != "" {
			if key, applies := keyOf(route); applies {
				return []string{key}, nil
			}
		}
		return nil, nil
	}
}

func routeInformer(kind string, config proxyconfig.Config, api *rest.Config) (cache.SharedIndexInformer, error) {
	resource, _ := schema.ParseResourceArg(kind)
	if resource == nil {
		return nil, fmt.Errorf("%q is no kind of route: write it as RESOURCE.VERSION.GROUP", kind)
	}
	routes, err := metadata.NewForConfig(api)
	if err != nil {
		return nil, err
	}
	ofThisProxy := func(options *metav1.ListOptions) { options.LabelSelector = names.LabelProxy + "=" + config.Name }
	informer := metadatainformer.NewFilteredMetadataInformer(routes, *resource, config.Namespace, 0, routeIndexers, ofThisProxy).Informer()
	return informer, informer.SetTransform(func(obj any) (any, error) {
		if route, ok := obj.(*metav1.PartialObjectMetadata); ok {
			return readRoute(route), nil
		}
		return obj, nil
	})
}
