package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/internal/listwatch"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/pki"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/seal"
)

const (
	byHost      = "host"
	byCluster   = "cluster"
	byRelayHost = "relay"
)

// cachedRoute is all that is kept of a route.
type cachedRoute struct {
	metav1.ObjectMeta
	spec proxyconfig.BackendSpec
}

// sharedDirectory takes hosts from the routes that the operator wrote, and addresses from head pods.
type sharedDirectory struct {
	routes, heads cache.Indexer
	box           func() (*seal.Box, error)
	identityKey   *mountedFile
}

func newSharedDirectory(ctx context.Context, config proxyconfig.Config, api *rest.Config, box func() (*seal.Box, error)) (Directory, error) {
	routes, routesErr := routeInformer(config, api)
	heads, headsErr := headInformer(api)
	if err := errors.Join(routesErr, headsErr); err != nil {
		return nil, err
	}
	go routes.RunWithContext(ctx)
	go heads.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), routes.HasSynced, heads.HasSynced)
	return sharedDirectory{routes.GetIndexer(), heads.GetIndexer(), box, mounted(config, proxyconfig.IdentityKeyFile)}, ctx.Err()
}

func (d sharedDirectory) Lookup(host string) (Backend, bool) { return d.find(byHost, host) }

func (d sharedDirectory) LookupCluster(cluster string) (Backend, bool) {
	return d.find(byCluster, cluster)
}

func (d sharedDirectory) LookupRelay(host string) (Backend, bool) { return d.find(byRelayHost, host) }

func (d sharedDirectory) find(index, key string) (Backend, bool) {
	found, _ := d.routes.ByIndex(index, key)
	if len(found) == 0 {
		return Backend{}, false
	}
	spec := &found[0].(*cachedRoute).spec
	backend := dashboardOf(spec.Namespace, spec.Name, spec.Owner)
	backend.UID, backend.Suspended = string(spec.UID), spec.Suspended
	backend.Client = ClientPort{Served: spec.Client.Port != 0, TLS: spec.Client.TLS, Identity: func() (pki.Identity, []byte) {
		return spec.Client.Identity, []byte(d.identityKey.read())
	}}
	pods, _ := d.heads.ByIndex(byCluster, backend.cluster())
	for _, item := range pods {
		if pod := item.(*corev1.Pod); rayspec.IsLive(pod, spec.UID) && pod.Status.PodIP != "" {
			backend.Address = net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(spec.Port)))
			backend.Client.Address = net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(spec.Client.Port)))
		}
	}
	if spec.RayToken != "" {
		if box, err := d.box(); err == nil {
			token, _ := box.Open(spec.TokenPurpose(), spec.RayToken) // Without it, Ray refuses.
			backend.RayToken = string(token)
		}
	}
	return backend, true
}

func (d sharedDirectory) Hosts() []string {
	return slices.Sorted(slices.Values(d.routes.ListIndexFuncValues(byHost)))
}

var routeIndexers = cache.Indexers{
	byHost:      indexRoutes(func(spec *proxyconfig.BackendSpec) string { return spec.Host }),
	byCluster:   indexRoutes(func(spec *proxyconfig.BackendSpec) string { return spec.Namespace + "/" + spec.Name }),
	byRelayHost: indexRoutes(func(spec *proxyconfig.BackendSpec) string { return spec.Client.RelayHost }),
}

func indexRoutes(key func(*proxyconfig.BackendSpec) string) cache.IndexFunc {
	return func(obj any) ([]string, error) {
		if route, ok := obj.(*cachedRoute); ok && route.spec.Host != "" && key(&route.spec) != "" {
			return []string{key(&route.spec)}, nil
		}
		return nil, nil
	}
}

func routeInformer(config proxyconfig.Config, api *rest.Config) (cache.SharedIndexInformer, error) {
	resource, _ := schema.ParseResourceArg(config.Routes)
	if resource == nil {
		return nil, fmt.Errorf("--routes is %q: write it as RESOURCE.VERSION.GROUP", config.Routes)
	}
	client, err := metadata.NewForConfig(api)
	if err != nil {
		return nil, err
	}
	informer := metadatainformer.NewFilteredMetadataInformer(client, *resource, config.Namespace, 0,
		routeIndexers,
		func(options *metav1.ListOptions) { options.LabelSelector = names.LabelProxy + "=" + config.Name }).Informer()
	return informer, informer.SetTransform(func(obj any) (any, error) {
		route, ok := obj.(*metav1.PartialObjectMetadata)
		if !ok {
			return obj, nil
		}
		spec, _ := proxyconfig.BackendOn(route)
		return &cachedRoute{metav1.ObjectMeta{Name: route.Name, Namespace: route.Namespace, ResourceVersion: route.ResourceVersion}, spec}, nil
	})
}

func headInformer(api *rest.Config) (cache.SharedIndexInformer, error) {
	core, err := coreclient.NewForConfig(api)
	if err != nil {
		return nil, err
	}
	return listwatch.Source[*corev1.Pod]{
		Client: core.RESTClient(), Resource: "pods", LabelSelector: names.LabelRayNodeType + "=" + names.NodeHead, Empty: &corev1.Pod{}, Trim: rayspec.TrimPod,
	}.Informer(cache.Indexers{byCluster: func(obj any) ([]string, error) {
		pod := obj.(*corev1.Pod)
		return []string{pod.Namespace + "/" + pod.Labels[names.LabelRayCluster]}, nil
	}})
}
