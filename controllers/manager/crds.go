package manager

import (
	"context"
	"errors"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// watchCRDs signals each change to a CRD that rayguard can use.
func watchCRDs(ctx context.Context, config *rest.Config, httpClient *http.Client) (chan struct{}, error) {
	client, err := metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	informer := metadatainformer.NewFilteredMetadataInformer(client, crds, metav1.NamespaceAll, 0, nil, nil).Informer()
	changed := make(chan struct{}, 1)
	notify := func(obj any) {
		if name, err := cache.DeletionHandlingMetaNamespaceKeyFunc(obj); err == nil && platform.IsOptionalCRD(name) {
			signal(changed)
		}
	}
	nameOnly := func(crd *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
		return &metav1.PartialObjectMetadata{ObjectMeta: rayspec.TrimMeta(crd)}
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, listed bool) {
			// One that was made a moment ago may not be in discovery yet.
			if crd, ok := obj.(metav1.Object); ok && (!listed || time.Since(crd.GetCreationTimestamp().Time) < platform.DiscoveryLag) {
				notify(obj)
			}
		},
		UpdateFunc: func(_, obj any) { notify(obj) },
		DeleteFunc: notify,
	})
	transformErr := informer.SetTransform(listwatch.Transform(nameOnly))
	if err := errors.Join(err, transformErr); err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	select {
	case <-registration.HasSyncedChecker().Done():
	case <-ctx.Done():
	}
	return changed, nil
}

func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
