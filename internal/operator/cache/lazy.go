package cache

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/kube/platform"
)

// LazyInformer costs no request until something reads from it, which on most clusters never happens.
type LazyInformer struct {
	toolscache.SharedIndexInformer
	wanted chan struct{}
}

func (v *View) addLazyInformers(api *connector, ownNamespace string) {
	lazy := func(s source) LazyInformer {
		s.SmallObjects = true
		byNamespace := toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc}
		informer := LazyInformer{SharedIndexInformer: api.connect(s).Informer(byNamespace), wanted: make(chan struct{}, 1)}
		v.lazy = append(v.lazy, informer)
		return informer
	}
	named := func(kind client.Object, namespace, name string) LazyInformer {
		return lazy(source{Empty: kind, Namespace: namespace, FieldSelector: metav1.ObjectNameField + "=" + name})
	}
	v.APIService = named(&corev1.Service{}, metav1.NamespaceDefault, "kubernetes")
	v.APIEndpoints = named(&endpoints{}, metav1.NamespaceDefault, "kubernetes")
	v.DNSEndpoints = named(&endpoints{}, metav1.NamespaceSystem, "kube-dns")
	v.ServiceCA = named(&corev1.ConfigMap{}, ownNamespace, platform.ServiceCAConfigMap)
	v.limitRanges = lazy(source{Empty: &corev1.LimitRange{}})
	v.IngressClasses = lazy(source{Empty: &networkingv1.IngressClass{}})
	if v.KnowsGateways() {
		v.Gateways = lazy(source{Empty: &gatewayv1.Gateway{}})
		v.GatewayClasses = lazy(source{Empty: &gatewayv1.GatewayClass{}})
	}
	if v.APIs.ProxyConfig {
		// This is the admin's own bundle. The one that OpenShift would inject beside each proxy also has all public CAs, some 200 KiB.
		v.TrustedCAs = lazy(source{Empty: &corev1.ConfigMap{}, Namespace: platform.ConfigNamespace, Trim: trimTrustedCA})
	}
}

func (l LazyInformer) runOnceWanted(ctx context.Context) {
	select {
	case <-l.wanted:
		l.RunWithContext(ctx)
	case <-ctx.Done():
	}
}

// itemsIn starts the informer if need be, and returns a namespace's objects.
func itemsIn[T client.Object](ctx context.Context, l LazyInformer, namespace string) ([]T, error) {
	select {
	case l.wanted <- struct{}{}:
	default:
	}
	if !toolscache.WaitForCacheSync(ctx.Done(), l.HasSynced) {
		return nil, ctx.Err()
	}
	return listwatch.ByIndex[T](l.GetIndexer(), toolscache.NamespaceIndex, namespace), nil
}

// itemNamed is itemsIn for one object. It returns an empty one if there is none.
func itemNamed[T any, P pointerTo[T]](ctx context.Context, l LazyInformer, namespace, name string) (P, error) {
	items, err := itemsIn[P](ctx, l, namespace)
	if i := slices.IndexFunc(items, func(item P) bool { return item.GetName() == name }); i >= 0 {
		return items[i], nil
	}
	return new(T), err
}
