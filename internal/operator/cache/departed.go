package cache

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// departures remembers each policy for a grace period after its deletion. Tools replace an object
// by deleting and creating it, and what is admitted or reconciled in between must not lose its protection.
type departures struct {
	grace time.Duration

	mu    sync.Mutex
	known map[string]*knownPolicy
}

type knownPolicy struct {
	policy *v1alpha1.RayGuardPolicy
	// until is zero while the policy exists.
	until time.Time
}

func (d *departures) OnAdd(obj any, _ bool) { d.OnUpdate(nil, obj) }

func (d *departures) OnDelete(obj any) {
	name, _ := toolscache.DeletionHandlingObjectToName(obj)
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.known[name.Name]; known != nil && known.until.IsZero() {
		known.until = time.Now().Add(d.grace)
	}
}

func (d *departures) OnUpdate(_, obj any) {
	policy := obj.(*v1alpha1.RayGuardPolicy)
	if policy.DeletionTimestamp != nil {
		d.OnDelete(policy)
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.known[policy.Name] = &knownPolicy{policy: policy}
}

// Departed returns the policies that are not among stored and still count, with the time until which each does.
// It does not rely on OnDelete, which is called only after the cache has changed.
func (v *View) Departed(stored []v1alpha1.RayGuardPolicy) (policies []v1alpha1.RayGuardPolicy, until map[string]time.Time) {
	d := &v.departures
	exists := make(sets.Set[string], len(stored))
	for i := range stored {
		if stored[i].DeletionTimestamp == nil {
			exists.Insert(stored[i].Name)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	until = map[string]time.Time{}
	for name, known := range d.known {
		switch end := cmp.Or(known.until, time.Now().Add(d.grace)); {
		case exists.Has(name):
		case time.Now().Before(end):
			policies = append(policies, *known.policy)
			until[name] = end
		default:
			delete(d.known, name)
		}
	}
	return policies, until
}

// departed is Departed for one policy that is not stored. It returns nil after the grace period.
func (v *View) departed(name string) (*v1alpha1.RayGuardPolicy, time.Time) {
	policies, until := v.Departed(nil)
	if i := slices.IndexFunc(policies, func(p v1alpha1.RayGuardPolicy) bool { return p.Name == name }); i >= 0 {
		return &policies[i], until[name]
	}
	return nil, time.Time{}
}

// GraceEnd returns the time until which the deleted policy of this name still counts, or zero.
func (v *View) GraceEnd(policy string) time.Time {
	_, until := v.departed(policy)
	return until
}
