// Package fair shares the operator's workers between namespaces.
package fair

import (
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Queue hands out at most a share of the workers to one namespace. Its other requests are set aside, and return one
// by one to the end of the queue. So a namespace with thousands of requests delays another by only a few of them.
type Queue struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	share int

	mu         sync.Mutex
	namespaces map[string]*load
}

type load struct {
	working int
	// aside holds the priority of each request that waits, and order has them first come, first served.
	aside map[reconcile.Request]int
	order []reconcile.Request
}

// NewQueue wraps a queue. Requests without a namespace are not limited.
func NewQueue(queue priorityqueue.PriorityQueue[reconcile.Request], share int) *Queue {
	return &Queue{PriorityQueue: queue, share: share, namespaces: map[string]*load{}}
}

// GetWithPriority returns the next request whose namespace has not used up its share.
func (q *Queue) GetWithPriority() (request reconcile.Request, priority int, shutdown bool) {
	for {
		request, priority, shutdown = q.PriorityQueue.GetWithPriority()
		if shutdown || q.start(request, priority) {
			return request, priority, shutdown
		}
		q.PriorityQueue.Done(request)
	}
}

// Get is GetWithPriority without the priority.
func (q *Queue) Get() (request reconcile.Request, shutdown bool) {
	request, _, shutdown = q.GetWithPriority()
	return request, shutdown
}

// start sets the request aside if it returns false.
func (q *Queue) start(request reconcile.Request, priority int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	current := q.namespaces[request.Namespace]
	if current == nil {
		current = &load{aside: map[reconcile.Request]int{}}
		q.namespaces[request.Namespace] = current
	}
	if current.working < q.share || request.Namespace == "" {
		current.working++
		return true
	}
	earlier, waits := current.aside[request]
	if waits && earlier >= priority {
		return false
	}
	current.aside[request] = priority
	if priority > 0 { // What is urgent stays so within its namespace.
		current.order = slices.Insert(current.order, 0, request)
	} else {
		current.order = append(current.order, request)
	}
	return false
}

// Done frees the request's worker for one that was set aside.
func (q *Queue) Done(request reconcile.Request) {
	q.PriorityQueue.Done(request)
	q.mu.Lock()
	defer q.mu.Unlock()
	current := q.namespaces[request.Namespace]
	current.working--
	for len(current.order) > 0 {
		next := current.order[0]
		current.order = current.order[1:]
		if priority, waits := current.aside[next]; waits { // One whose priority was raised is in order twice.
			delete(current.aside, next)
			q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, next)
			break
		}
	}
	if current.working == 0 && len(current.aside) == 0 {
		delete(q.namespaces, request.Namespace)
	}
}
