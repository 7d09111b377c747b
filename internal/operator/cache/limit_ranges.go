package cache

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

func (v *View) watchLimitRanges() (err error) {
	v.limitRanges, err = newLazyInformer(source{
		Client:       v.SourceOf(&corev1.Pod{}).Client,
		Resource:     "limitranges",
		SmallObjects: true,
		Empty:        &corev1.LimitRange{},
		Trim: func(obj client.Object) client.Object { // Only admins write these.
			return &corev1.LimitRange{ObjectMeta: rayspec.TrimMeta(obj), Spec: obj.(*corev1.LimitRange).Spec}
		},
	})
	if err != nil {
		return err
	}
	return v.limitRanges.AddIndexers(toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc})
}

// LimitRanges returns the items of all that a namespace has.
func (v *View) LimitRanges(ctx context.Context, namespace string) (items []corev1.LimitRangeItem, err error) {
	if _, err := v.limitRanges.store(ctx); err != nil {
		return nil, err
	}
	ranges, err := v.limitRanges.GetIndexer().ByIndex(toolscache.NamespaceIndex, namespace)
	for _, stored := range ranges {
		items = append(items, stored.(*corev1.LimitRange).Spec.Limits...)
	}
	return items, err
}
