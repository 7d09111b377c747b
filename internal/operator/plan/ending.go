package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// EndingInput is all that was observed of a cluster that is gone, or whose namespace is being deleted.
type EndingInput struct {
	Inventory owned.Inventory
	Name      names.Cluster
	// Pods have the cluster's label, and still run.
	Pods rayspec.Pods
	// Isolating are those of the head's and the workers' NetworkPolicies that exist.
	Isolating []*networkingv1.NetworkPolicy
	// Settings is nil where no policy applies.
	Settings *policy.Settings
	// Held is set during the grace period after a policy has gone.
	Held bool
	// Lingers is set while someone's finalizer holds the deleted RayCluster.
	Lingers bool
	// NamespaceEnds is set while the namespace is being deleted.
	NamespaceEnds bool
}

// Ending closes the ways in, and keeps the pods isolated until the last has ended. It never changes a rule, since
// a model may still be finishing its answers. Garbage collection takes the other objects, unless the user orphans them.
func Ending(in EndingInput) []Stage {
	network := Stage{Step: StepNetwork, Optional: true}
	protects := len(in.Pods) > 0 && (in.Held || (in.Settings != nil && in.Settings.Network))
	for _, stored := range in.Isolating {
		// Before Kubernetes 1.33, a namespace's NetworkPolicies may be deleted before its pods have ended.
		refinalized := withFinalizer(stored, protects && in.NamespaceEnds)
		network.Write = append(network.Write, refinalized...)
		switch {
		case in.NamespaceEnds || !outlivesItsCluster(stored):
		case !protects:
			network.Delete = append(network.Delete, stored)
		case refinalized == nil:
			network.Write = append(network.Write, ownedByAPod(stored, in.Pods)...)
		}
	}
	if protects && in.Settings != nil && !in.NamespaceEnds && slices.ContainsFunc(in.Pods, belongsToACluster) {
		network.Write = append(network.Write, in.missingPolicies()...)
	}
	waysIn := Stage{Step: StepNetwork, Optional: true, Delete: in.Inventory.OutsideNamespace(in.Name)}
	if in.Lingers && len(in.Pods) == 0 {
		// The report would otherwise stay out of date for as long as a finalizer holds the cluster.
		access := &v1alpha1.RayAccess{ObjectMeta: metav1.ObjectMeta{Namespace: in.Name.Namespace, Name: in.Name.Name}}
		waysIn.Delete = append(waysIn.Delete, access)
	}
	return []Stage{waysIn, network}
}

// missingPolicies admit only the cluster's own pods.
func (in EndingInput) missingPolicies() (missing []client.Object) {
	for _, closed := range render.ClosedPolicies(in.Name, in.Settings) {
		if in.Held { // A deleted policy can own nothing.
			closed.OwnerReferences = nil
		}
		if !slices.ContainsFunc(in.Isolating, func(stored *networkingv1.NetworkPolicy) bool { return stored.Name == closed.Name }) {
			missing = append(missing, ownedByAPod(closed, in.Pods)...)
		}
	}
	return missing
}

// ownedByAPod returns a copy of isolating that outlives its RayGuardPolicy, or nothing if one of pods owns it already.
func ownedByAPod(isolating *networkingv1.NetworkPolicy, pods rayspec.Pods) []client.Object {
	others := slices.DeleteFunc(slices.Clone(isolating.OwnerReferences), isPod)
	for _, owner := range isolating.OwnerReferences {
		if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == owner.UID && isPod(owner) }) {
			return nil
		}
	}
	changed := isolating.DeepCopy()
	changed.OwnerReferences = append(others, metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: pods[0].Name, UID: pods[0].UID})
	return listOf(changed)
}

func isPod(owner metav1.OwnerReference) bool { return owner.Kind == "Pod" }

// belongsToACluster is false for a pod that only has Ray's labels, and for one that a restore creates before its cluster.
func belongsToACluster(pod *corev1.Pod) bool { return rayspec.ClusterUID(pod) != "" }

// outlivesItsCluster is true once the garbage collector has confirmed that the cluster is gone. A restored object has no owner at all.
func outlivesItsCluster(obj client.Object) bool {
	keepsIt := func(owner metav1.OwnerReference) bool { return owner.Kind == "RayGuardPolicy" || isPod(owner) }
	return metav1.GetControllerOfNoCopy(obj) == nil && slices.ContainsFunc(obj.GetOwnerReferences(), keepsIt)
}

// withFinalizer returns a copy of stored with or without our finalizer, or nothing if it is as wanted, or too late to add one.
func withFinalizer(stored *networkingv1.NetworkPolicy, wanted bool) []client.Object {
	changed := stored.DeepCopy()
	var updated bool
	if !wanted {
		updated = controllerutil.RemoveFinalizer(changed, names.FinalizerPods)
	} else if stored.DeletionTimestamp == nil {
		updated = controllerutil.AddFinalizer(changed, names.FinalizerPods)
	}
	if updated {
		return listOf(changed)
	}
	return nil
}
