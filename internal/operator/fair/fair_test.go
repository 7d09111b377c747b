package fair

import (
	"fmt"
	"maps"
	"sync"
	"testing"
	"testing/synctest"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestNamespaceWithManyRequestsLeavesWorkersToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, share, flood = 8, 4, 500
		q := NewQueue(priorityqueue.New[reconcile.Request](t.Name()), share)
		defer q.ShutDown()
		proceed := make(chan struct{})
		var mu sync.Mutex
		started := map[string]int{}
		for range workers {
			go func() {
				for request, shutdown := q.Get(); !shutdown; request, shutdown = q.Get() {
					mu.Lock()
					started[request.Namespace]++
					mu.Unlock()
					<-proceed
					q.Done(request)
				}
			}()
		}
		startedNow := func() map[string]int {
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			return maps.Clone(started)
		}
		for i := range flood {
			q.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: "busy", Name: fmt.Sprint(i)}})
		}
		q.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: "quiet", Name: "new"}})
		assert.DeepEqual(t, startedNow(), map[string]int{"busy": share, "quiet": 1})

		close(proceed)
		assert.DeepEqual(t, startedNow(), map[string]int{"busy": flood, "quiet": 1})
		assert.Assert(t, is.Len(q.namespaces, 0))
	})
}
