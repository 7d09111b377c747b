// Package paged keeps an informer's first listing from filling memory. Where the
// API server cannot stream it, an informer gets every object whole, in one answer,
// before it trims any.
package paged

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

// Trimmed lists source in pages, and trims each before it asks for the next. The
// informer still needs trim for what it watches, so trimming twice must do no harm.
func Trimmed[T runtime.Object](source cache.ListerWatcher, trim func(T) T) cache.ListerWatcher {
	whole := cache.ToListerWatcherWithContext(source)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := whole.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		trimmed := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()}}
		return trimmed, meta.EachListItem(page, func(item runtime.Object) error {
			trimmed.Items = append(trimmed.Items, trim(item.(T)))
			return nil
		})
	})
	pages.FullListIfExpired = false // The informer starts over.
	return &cache.ListWatch{
		WatchFuncWithContext: whole.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// The API server ignores the limit for version 0, which informers ask for. The newest is never too old.
			options.ResourceVersion, options.ResourceVersionMatch = "", ""
			list, _, err := pages.List(ctx, options)
			return list, err
		},
	}
}
