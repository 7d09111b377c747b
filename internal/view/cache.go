package view

import (
	"context"
	"errors"
	"net/http"

	configv1 "github.com/openshift/api/config/v1"
	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/platform"
	"github.com/rayguard/rayguard/internal/render"
)

const podsByCluster = "cluster"

// NewScheme returns a scheme with every kind that rayguard reads or writes.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), rayv1.AddToScheme(scheme),
		routev1.Install(scheme), configv1.Install(scheme), gatewayv1.Install(scheme)))
	return scheme
}

// Namespace returns an empty namespace in the form that is cached.
func Namespace() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}}
}

// New declares every cache for apis. Nothing is read until Cache is started.
func New(ctx context.Context, config *rest.Config, httpClient *http.Client, scheme *runtime.Scheme, apis platform.APIs) (*View, error) {
	mapper, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	if err != nil {
		return nil, err
	}
	foreign, err := foreignKinds(apis)
	if err != nil {
		return nil, err
	}
	v := &View{APIs: apis}
	v.Cache, err = cache.New(config, cache.Options{
		HTTPClient: httpClient, Scheme: scheme, Mapper: mapper,
		ByObject:                     foreign,
		DefaultLabelSelector:         labels.SelectorFromSet(labels.Set{names.LabelManagedBy: names.ManagedBy}),
		NewInformer:                  newInformer,
		DefaultTransform:             shrinker(),
		DefaultUnsafeDisableDeepCopy: new(true),
		ReaderFailOnMissingInformer:  true,
	})
	if err != nil {
		return nil, err
	}
	kinds := render.Inventory{APIs: apis}.Kinds()
	for kind := range foreign {
		kinds = append(kinds, kind)
	}
	for _, kind := range kinds {
		if _, err := v.Cache.GetInformer(ctx, kind); err != nil {
			return nil, err
		}
	}
	if err := v.Cache.IndexField(ctx, &corev1.Pod{}, podsByCluster, func(pod client.Object) []string {
		return []string{pod.GetLabels()[names.LabelRayCluster]}
	}); err != nil {
		return nil, err
	}
	options := client.Options{HTTPClient: httpClient, Scheme: scheme, Mapper: mapper, FieldOwner: names.ManagedBy}
	if v.Live, err = client.New(config, options); err != nil {
		return nil, err
	}
	// A pass that ran ahead of the cache would repeat the writes of the one before.
	options.Cache = &client.CacheOptions{Reader: v.Cache, EnableReadYourWritesConsistency: new(true)}
	v.Client, err = client.New(config, options)
	return v, err
}

// foreignKinds are the caches of what we do not own, and so cannot filter by our label.
func foreignKinds(apis platform.APIs) (map[client.Object]cache.ByObject, error) {
	rayPods, err := labels.Parse(names.LabelRayNodeType + " in (head, worker)")
	all := cache.ByObject{Label: labels.Everything()}
	kinds := map[client.Object]cache.ByObject{Namespace(): all, &v1alpha1.RayGuardPolicy{}: all, &corev1.Pod{}: {Label: rayPods}}
	for kind, served := range map[client.Object]bool{
		&rayv1.RayCluster{}: apis.RayClusters, &rayv1.RayJob{}: apis.RayJobs, &rayv1.RayService{}: apis.RayServices,
	} {
		if served {
			kinds[kind] = all
		}
	}
	for _, kind := range apis.ConfigKinds() {
		kinds[kind] = cache.ByObject{Label: labels.Everything(), Field: fields.OneTermEqualSelector(metav1.ObjectNameField, platform.ConfigName)}
	}
	return kinds, err
}
