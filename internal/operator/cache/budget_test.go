package cache

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/poll"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/shared/heapsize"
	"github.com/rayguard/rayguard/internal/shared/names"
)

func TestOneNamespacesLargeObjectsHaveALimit(t *testing.T) {
	b := &budget{used: map[string]int{}}
	large := func(namespace string) client.Object {
		return b.fit(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Data: map[string]string{"": strings.Repeat("x", 30<<10)}})
	}
	var cached []client.Object
	for range 2000 {
		cached = append(cached, large("hostile"))
	}
	assert.Check(t, heapsize.Of(slices.Collect(func(yield func(*corev1.ConfigMap) bool) {
		for _, obj := range cached {
			yield(obj.(*corev1.ConfigMap))
		}
	})) < largeBytesPerNamespace+2<<20)
	assert.Check(t, names.IsOversized(large("hostile")) && !names.IsOversized(large("quiet")))
	runtime.KeepAlive(cached)

	poll.WaitOn(t, func(poll.LogT) poll.Result {
		runtime.GC()
		return poll.Compare(is.Equal(names.IsOversized(large("hostile")), false))
	})
}
