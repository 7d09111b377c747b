package cache

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
)

const runsPerPage = 1000

// RunTally is all that the operator keeps of a namespace's RayRuns.
type RunTally struct {
	Count int
	// Oldest is when the oldest was made, or earlier.
	Oldest time.Time
}

// RunTallies counts the RayRuns without caching them, since there may be 100,000.
type RunTallies struct {
	mu          sync.Mutex
	byNamespace map[string]RunTally
}

// Of returns a namespace's tally, and the most that the limit for all namespaces leaves it.
func (t *RunTallies) Of(namespace string) (tally RunTally, share int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var counts []int
	for _, other := range t.byNamespace {
		counts = append(counts, other.Count)
	}
	return t.byNamespace[namespace], history.FairShare(counts, history.MaxInAll)
}

// Namespaces returns those with more records than count.
func (t *RunTallies) Namespaces(count int) (namespaces []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for namespace, tally := range t.byNamespace {
		if tally.Count > count {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

// SetOldest is for whoever has read a namespace's records.
func (t *RunTallies) SetOldest(namespace string, oldest time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if tally, found := t.byNamespace[namespace]; found {
		tally.Oldest = oldest
		t.byNamespace[namespace] = tally
	}
}

func (t *RunTallies) add(run metav1.Object, change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tally := t.byNamespace[run.GetNamespace()]
	tally.Count += change
	if created := run.GetCreationTimestamp().Time; change > 0 && (tally.Oldest.IsZero() || created.Before(tally.Oldest)) {
		tally.Oldest = created
	}
	t.byNamespace[run.GetNamespace()] = tally
	if tally.Count <= 0 {
		delete(t.byNamespace, run.GetNamespace())
	}
}

// CountRuns fills tallies, and keeps them current until its watch or ctx ends. It calls grew with each namespace that has gained a record.
func (v *View) CountRuns(ctx context.Context, tallies *RunTallies, grew func(namespace string)) error {
	runs := v.metadata.Resource(v1alpha1.GroupVersion.WithResource("rayruns"))
	counted := RunTallies{byNamespace: map[string]RunTally{}}
	page := &metav1.PartialObjectMetadataList{}
	for first := true; first || page.Continue != ""; first = false {
		var err error
		if page, err = runs.List(ctx, metav1.ListOptions{Limit: runsPerPage, Continue: page.Continue}); err != nil {
			return err
		}
		for i := range page.Items {
			counted.add(&page.Items[i], 1)
		}
	}
	tallies.mu.Lock()
	tallies.byNamespace = counted.byNamespace
	tallies.mu.Unlock()
	for _, namespace := range tallies.Namespaces(0) {
		grew(namespace)
	}

	changes, err := watchtools.NewRetryWatcherWithContext(ctx, page.ResourceVersion, &toolscache.ListWatch{WatchFuncWithContext: runs.Watch})
	if err != nil {
		return err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		switch change.Type {
		case watch.Added:
			tallies.add(change.Object.(metav1.Object), 1)
			grew(change.Object.(metav1.Object).GetNamespace())
		case watch.Deleted:
			tallies.add(change.Object.(metav1.Object), -1)
		}
	}
	return nil
}
