package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// EndingInput is all that was observed of a cluster that is gone, or whose namespace is being deleted.
type EndingInput struct {
	Inventory render.Inventory
	Name      names.Cluster
	// Pods have the cluster's label, and still run.
	Pods rayspec.Pods
	// Isolating are those of the head's and the workers' NetworkPolicies that exist.
	Isolating []*networkingv1.NetworkPolicy
	// Settings is nil where no policy applies.
	Settings *policy.Settings
	// Held is set during the grace period after a policy has gone.
	Held bool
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
		network.Write = append(network.Write, withFinalizer(stored, protects && in.NamespaceEnds)...)
		if !protects && !in.NamespaceEnds && onlyAPolicyOwns(stored) {
			network.Delete = append(network.Delete, stored)
		}
	}
	if protects && !in.Held && !in.NamespaceEnds && slices.ContainsFunc(in.Pods, belongsToACluster) {
		for _, closed := range render.ClosedPolicies(in.Name, in.Settings) {
			if !slices.ContainsFunc(in.Isolating, func(stored *networkingv1.NetworkPolicy) bool { return stored.Name == closed.Name }) {
				network.Write = append(network.Write, closed)
			}
		}
	}
	return []Stage{{Step: StepNetwork, Optional: true, Delete: in.Inventory.OutsideNamespace(in.Name)}, network}
}

// belongsToACluster is false for a pod that only has Ray's labels, and for one that a restore creates before its cluster.
func belongsToACluster(pod *corev1.Pod) bool { return rayspec.ClusterUID(pod) != "" }

// onlyAPolicyOwns is true once the garbage collector has confirmed that the cluster is gone. A restored object has no owner at all.
func onlyAPolicyOwns(obj client.Object) bool {
	isPolicy := func(owner metav1.OwnerReference) bool { return owner.Kind == "RayGuardPolicy" }
	return metav1.GetControllerOfNoCopy(obj) == nil && slices.ContainsFunc(obj.GetOwnerReferences(), isPolicy)
}

// withFinalizer returns a copy of stored with or without our finalizer, or nothing if it is as wanted, or too late to add one.
func withFinalizer(stored *networkingv1.NetworkPolicy, wanted bool) []client.Object {
	changed := stored.DeepCopy()
	if wanted && stored.DeletionTimestamp == nil && controllerutil.AddFinalizer(changed, names.FinalizerPods) {
		return listOf(changed)
	}
	if !wanted && controllerutil.RemoveFinalizer(changed, names.FinalizerPods) {
		return listOf(changed)
	}
	return nil
}
