package cache

import (
	"runtime"
	"sync"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/heapsize"
)

const (
	// ordinarySize is what a cached object may take without being charged to its namespace.
	ordinarySize = 8 << 10
	// largeBytesPerNamespace is what its larger ones may take together.
	largeBytesPerNamespace = 16 << 20
)

// budget keeps one namespace's large objects from filling the cache.
type budget struct {
	mu   sync.Mutex
	used map[string]int
}

type charge struct {
	namespace string
	bytes     int
}

func (b *budget) add(c charge) (fits bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	total := b.used[c.namespace] + c.bytes
	switch {
	case total > largeBytesPerNamespace:
		return false
	case total == 0:
		delete(b.used, c.namespace)
	default:
		b.used[c.namespace] = total
	}
	return true
}

// fit returns a trimmed object, or its placeholder if its namespace has used up its share.
// The charge ends when the object is collected, whichever cache or listing held it.
func (b *budget) fit(obj client.Object) client.Object {
	switch obj.(type) {
	case *corev1.Pod, *rayv1.RayJob, *rayv1.RayService, *v1alpha1.RayAccessKey:
		return obj // No placeholder can stand for these, and trimming bounds them.
	}
	size := heapsize.Of(obj)
	if size <= ordinarySize || obj.GetNamespace() == "" {
		return obj
	}
	if !b.add(charge{namespace: obj.GetNamespace(), bytes: size}) {
		return placeholder(obj)
	}
	meta := obj.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
	runtime.AddCleanup(meta, func(refund charge) { b.add(refund) }, charge{namespace: obj.GetNamespace(), bytes: -size})
	return obj
}
