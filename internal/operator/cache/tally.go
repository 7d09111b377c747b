package cache

import (
	"sync"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

type tallyKey struct {
	cluster names.Cluster
	// owner is empty for pods that no RayCluster controls, such as restored ones.
	owner types.UID
}

// podTallies counts each cluster's live pods as they change, so that admitting one more takes the same time beside any number.
type podTallies struct {
	mu      sync.RWMutex
	tallies map[tallyKey]rayspec.Tally
}

func (t *podTallies) OnAdd(obj any, _ bool) { t.OnUpdate(nil, obj) }

func (t *podTallies) OnDelete(obj any) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	t.OnUpdate(obj, nil)
}

func (t *podTallies) OnUpdate(old, current any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count(old, -1)
	t.count(current, 1)
}

func (t *podTallies) count(obj any, delta int) {
	pod, ok := obj.(*corev1.Pod)
	if !ok {
		return
	}
	key := keyOf(pod)
	if !rayspec.IsLive(pod, key.owner) {
		return
	}
	tally := t.tallies[key]
	tally.Count(pod, delta)
	t.tallies[key] = tally
	if tally == (rayspec.Tally{}) {
		delete(t.tallies, key)
	}
}

// Tally counts a cluster's live pods.
func (v *View) Tally(cluster *rayv1.RayCluster) rayspec.Tally {
	v.pods.mu.RLock()
	defer v.pods.mu.RUnlock()
	name := names.Of(cluster)
	controlled := v.pods.tallies[tallyKey{cluster: name, owner: cluster.UID}]
	ownerless := v.pods.tallies[tallyKey{cluster: name}]
	return controlled.Plus(ownerless)
}

// Siblings counts the live pods of a pod's cluster.
func (v *View) Siblings(pod client.Object) int {
	v.pods.mu.RLock()
	defer v.pods.mu.RUnlock()
	return v.pods.tallies[keyOf(pod)].Total()
}

func keyOf(pod client.Object) tallyKey {
	return tallyKey{
		cluster: names.Cluster{Namespace: pod.GetNamespace(), Name: pod.GetLabels()[names.LabelRayCluster]},
		owner:   rayspec.ClusterUID(pod),
	}
}
