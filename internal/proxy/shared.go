package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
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
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/seal"
)

const (
	byHost    = "host"
	byCluster = "cluster"
)

// recordedRoute is all that is kept of a route.
type recordedRoute struct {
	metav1.ObjectMeta
	record proxyconfig.Record
}

// sharedDirectory takes hosts from the routes that the operator wrote, and addresses from head pods.
func sharedDirectory(ctx context.Context, config proxyconfig.Config, api *rest.Config, box func() (*seal.Box, error)) (Directory, error) {
	routes, routesErr := routeInformer(config, api)
	heads, headsErr := headInformer(api)
	if err := errors.Join(routesErr, headsErr); err != nil {
		return nil, err
	}
	go routes.RunWithContext(ctx)
	go heads.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), routes.HasSynced, heads.HasSynced) {
		return nil, ctx.Err()
	}
	return func(host string) (Target, bool) {
		found, _ := routes.GetIndexer().ByIndex(byHost, host)
		if len(found) == 0 {
			return Target{}, false
		}
		record := found[0].(*recordedRoute).record
		target := Target{Namespace: record.Namespace, Name: record.Name, UID: string(record.UID), Owner: record.Owner, Suspended: record.Suspended}
		pods, _ := heads.GetIndexer().ByIndex(byCluster, target.cluster())
		for _, item := range pods {
			if pod := item.(*corev1.Pod); rayspec.IsLive(pod, record.UID) && pod.Status.PodIP != "" {
				target.Upstream = net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(record.Port)))
			}
		}
		if record.RayToken != "" {
			if box, err := box(); err == nil {
				token, _ := box.Open(record.TokenPurpose(), record.RayToken) // Without it, Ray refuses.
				target.RayToken = string(token)
			}
		}
		return target, true
	}, nil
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
		cache.Indexers{byHost: func(obj any) ([]string, error) {
			if route, ok := obj.(*recordedRoute); ok && route.record.Host != "" {
				return []string{route.record.Host}, nil
			}
			return nil, nil
		}},
		func(options *metav1.ListOptions) { options.LabelSelector = names.LabelProxy + "=" + config.Name }).Informer()
	return informer, informer.SetTransform(func(obj any) (any, error) {
		route, ok := obj.(*metav1.PartialObjectMetadata)
		if !ok {
			return obj, nil
		}
		record, _ := proxyconfig.RecordOn(route)
		return &recordedRoute{metav1.ObjectMeta{Name: route.Name, Namespace: route.Namespace, ResourceVersion: route.ResourceVersion}, record}, nil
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
