package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// Keys is the key material in one Secret.
type Keys struct {
	// Stored is nil if there is no such Secret.
	Stored *corev1.Secret
	// Next is Stored with what is missing or due made anew. It is empty where no keys are needed, or after Err.
	Next render.Keys
	Err  error
}

// After returns the keys that are in force, given the step that writes them. What could not be renewed still expires.
func (k Keys) After(outcome Outcome, step Step) render.Keys {
	switch {
	case outcome.Err == nil || (outcome.Completed(step) && k.Next.Secret != nil):
		return k.Next
	case k.Stored != nil:
		return render.KeysIn(k.Stored)
	default:
		return render.Keys{}
	}
}

func dataOf(secret *corev1.Secret) map[string][]byte { return ptr.Deref(secret, corev1.Secret{}).Data }

// renewed gives renew the stored keys, unless they are those of a deleted cluster of the same name.
func renewed(stored *corev1.Secret, cluster types.UID, renew func(current map[string][]byte) (render.Keys, error)) Keys {
	var keys Keys
	if stored != nil && cmp.Or(rayspec.ClusterUID(stored), cluster) == cluster {
		keys.Stored = stored
	}
	keys.Next, keys.Err = renew(dataOf(keys.Stored))
	if keys.Next.Secret != nil && keys.Stored != nil {
		keys.Next.Secret.ResourceVersion = stored.ResourceVersion
	}
	return keys
}

func proxyKeys(proxy render.Proxy, stored *corev1.Secret, cluster types.UID, now time.Time) Keys {
	return renewed(stored, cluster, func(current map[string][]byte) (render.Keys, error) { return proxy.Keys(current, now) })
}

// planCA keeps the CA also without a policy, as long as a pod has a certificate.
func planCA(in ClusterInput, state encryption.State) Keys {
	return renewed(in.StoredCA, in.Ray.UID, func(current map[string][]byte) (render.Keys, error) {
		if !state.Wanted && !slices.ContainsFunc(in.Pods, rayspec.HasCertificate) {
			return render.Keys{}, nil
		}
		if current == nil {
			current = in.restoredCA()
		}
		return render.CA(in.Ray, current, in.Now, in.Settings.CAValidity())
	})
}

// restoredCA returns the content of the CA that restored pods mount, or nil. A restore
// gives the cluster a new UID, and so its CA a new name, but those pods know only the old key.
func (in ClusterInput) restoredCA() map[string][]byte {
	for _, obj := range in.Ownerless {
		if in.isMountedCA(obj) && len(obj.GetOwnerReferences()) == 0 { // Only once, so that deleting the new CA voids the key.
			return obj.(*corev1.Secret).Data
		}
	}
	return nil
}

func (in ClusterInput) isMountedCA(obj client.Object) bool {
	_, isSecret := obj.(*corev1.Secret)
	return isSecret && in.Names().IsCASecret(obj.GetName()) &&
		slices.ContainsFunc(in.Pods, func(pod *corev1.Pod) bool { return rayspec.CASecretOf(pod) == obj.GetName() })
}
