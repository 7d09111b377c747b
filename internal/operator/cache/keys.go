package cache

import (
	"context"
	"sync"

	toolscache "k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

// trimKey leaves out a person's groups and extra values, of which there may be thousands.
func trimKey(key *v1alpha1.RayAccessKey) *v1alpha1.RayAccessKey {
	trimmed := &v1alpha1.RayAccessKey{ObjectMeta: rayspec.TrimMeta(key), Spec: key.Spec, Status: key.Status}
	if key.Spec.Creator != nil {
		trimmed.Spec.Creator = new(accesskey.Lasting(*key.Spec.Creator))
	}
	return trimmed
}

// keyCounts holds the number of keys in each namespace.
type keyCounts struct {
	mu          sync.Mutex
	byNamespace map[string]int
}

func (c *keyCounts) add(obj any, change int) {
	name, _ := toolscache.DeletionHandlingObjectToName(obj) // It is a key.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byNamespace[name.Namespace] += change
	if c.byNamespace[name.Namespace] == 0 {
		delete(c.byNamespace, name.Namespace)
	}
}

func (v *View) watchKeys(ctx context.Context) error {
	informer, err := v.Cache.GetInformer(ctx, &v1alpha1.RayAccessKey{})
	if err != nil {
		return err
	}
	v.keys.byNamespace = map[string]int{}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { v.keys.add(obj, 1) },
		DeleteFunc: func(obj any) { v.keys.add(obj, -1) },
	})
	return err
}

// CountKeys returns how many keys a namespace has.
func (v *View) CountKeys(namespace string) int {
	v.keys.mu.Lock()
	defer v.keys.mu.Unlock()
	return v.keys.byNamespace[namespace]
}
