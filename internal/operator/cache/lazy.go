package cache

import (
	"context"

	toolscache "k8s.io/client-go/tools/cache"
)

// LazyInformer costs no request until something reads from it, which on most clusters never happens.
type LazyInformer struct {
	toolscache.SharedIndexInformer
	wanted chan struct{}
}

func newLazyInformer(s source) (LazyInformer, error) {
	informer, err := s.Informer(toolscache.Indexers{})
	return LazyInformer{SharedIndexInformer: informer, wanted: make(chan struct{}, 1)}, err
}

func (l LazyInformer) runOnceWanted(ctx context.Context) {
	select {
	case <-l.wanted:
		l.RunWithContext(ctx)
	case <-ctx.Done():
	}
}

func (l LazyInformer) store(ctx context.Context) (toolscache.Store, error) {
	select {
	case l.wanted <- struct{}{}:
	default:
	}
	if !toolscache.WaitForCacheSync(ctx.Done(), l.HasSynced) {
		return nil, ctx.Err()
	}
	return l.GetStore(), nil
}
