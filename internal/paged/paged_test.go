package paged

import (
	"context"
	"strconv"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

const total = 1234

// server lists as the API server does, and counts the pods that are out and not yet trimmed.
type server struct {
	expired        bool
	whole, atWorst int
}

func (s *server) list(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
	first, _ := strconv.Atoi(options.Continue)
	if first > 0 && s.expired {
		return nil, apierrors.NewResourceExpired("too old")
	}
	page, end := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}, total
	if limit := int(options.Limit); limit > 0 && options.ResourceVersion != "0" && first+limit < total {
		end = first + limit
		page.Continue = strconv.Itoa(end)
	}
	for i := first; i < end; i++ {
		page.Items = append(page.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)}, Spec: corev1.PodSpec{NodeName: "node"}})
	}
	s.whole += len(page.Items)
	s.atWorst = max(s.atWorst, s.whole)
	return page, nil
}

func (s *server) listTrimmed(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return cache.ToListerWatcherWithContext(Trimmed(&cache.ListWatch{ListWithContextFunc: s.list}, func(pod *corev1.Pod) *corev1.Pod {
		s.whole--
		return &corev1.Pod{ObjectMeta: pod.ObjectMeta}
	})).ListWithContext(ctx, options)
}

func TestOnlyOnePageIsWholeAtATime(t *testing.T) {
	// An informer's first listing, and a later one.
	for _, options := range []metav1.ListOptions{{ResourceVersion: "0", Limit: 500}, {ResourceVersion: "5"}} {
		var s server
		list, err := s.listTrimmed(t.Context(), options)
		assert.NilError(t, err)
		assert.Equal(t, s.atWorst, 500)
		assert.Equal(t, list.(metav1.ListInterface).GetResourceVersion(), "7")
		assert.Equal(t, list.(metav1.ListInterface).GetContinue(), "")
		items, err := meta.ExtractList(list)
		assert.NilError(t, err)
		assert.Equal(t, len(items), total)
		for i, item := range items {
			assert.DeepEqual(t, item, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)}})
		}
	}
}

func TestExpiredListingIsAnErrorAndNoShortList(t *testing.T) {
	_, err := (&server{expired: true}).listTrimmed(t.Context(), metav1.ListOptions{})
	assert.Assert(t, apierrors.IsResourceExpired(err))
}
