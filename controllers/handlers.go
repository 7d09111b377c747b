package controllers

import (
	"context"

	toolscache "k8s.io/client-go/tools/cache"
	runtimecache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The caches outlive a term as leader, and controller-runtime never removes a handler. These two remove theirs when the term ends.

type termCache struct {
	runtimecache.Cache
	term context.Context
}

func (c termCache) GetInformer(ctx context.Context, obj client.Object, options ...runtimecache.InformerGetOption) (runtimecache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, obj, options...)
	return termInformer{Informer: informer, term: c.term}, err
}

type termInformer struct {
	runtimecache.Informer
	term context.Context
}

func (i termInformer) AddEventHandlerWithOptions(
	handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions,
) (toolscache.ResourceEventHandlerRegistration, error) {
	registration, err := i.Informer.AddEventHandlerWithOptions(handler, options)
	if err == nil {
		context.AfterFunc(i.term, func() { _ = i.RemoveEventHandler(registration) })
	}
	return registration, err
}
