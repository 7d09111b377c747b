package apply

import (
	"reflect"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// ErrorFor ties err to obj. It returns nil for nil.
func ErrorFor(obj client.Object, err error) error {
	if err == nil {
		return nil
	}
	return &plan.WriteError{Kind: reflect.TypeOf(obj).Elem().Name(), Name: obj.GetName(), Err: err}
}

// isOurs looks for a mark that only rayguard leaves. The owner alone is none,
// since KubeRay and CodeFlare make objects that the cluster owns too.
func isOurs(current, want client.Object) bool {
	if controlledByOther(current) {
		return false
	}
	_, isAccess := current.(*v1alpha1.RayAccess)
	wroteIt := slices.ContainsFunc(current.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == names.ManagedBy
	})
	if !isAccess && !wroteIt && current.GetLabels()[names.LabelManagedBy] != names.ManagedBy {
		return false
	}
	had := metav1.GetControllerOfNoCopy(current)
	if had == nil {
		return true
	}
	wanted := metav1.GetControllerOfNoCopy(want)
	return wanted != nil && had.Kind == wanted.Kind && (had.Name == wanted.Name || had.Kind == "RayGuardPolicy")
}

func controlledByOther(obj client.Object) bool {
	owner := metav1.GetControllerOfNoCopy(obj)
	return owner != nil && owner.Kind != "RayCluster" && owner.Kind != "RayGuardPolicy"
}

// fromDeletedCluster reports whether current belongs to a deleted cluster of the same name, whose keys must not live on.
// A NetworkPolicy is taken over instead, since the pods of that cluster may still run.
func fromDeletedCluster(current, want client.Object) bool {
	if _, isPolicy := current.(*networkingv1.NetworkPolicy); isPolicy {
		return false
	}
	had := metav1.GetControllerOfNoCopy(current)
	return had != nil && had.Kind == "RayCluster" && had.UID != metav1.GetControllerOfNoCopy(want).UID
}
