package plan

import (
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/reach"
)

// Network returns who reaches the cluster now that its plan has been applied. It needs a policy.
func Network(planned ClusterPlan, outcome Outcome) isolation.Model {
	changed := sets.New[string]()
	var stored []*networkingv1.NetworkPolicy
	for _, obj := range outcome.Stored[StepNetwork] {
		changed.Insert(obj.GetName())
		stored = append(stored, obj.(*networkingv1.NetworkPolicy))
	}
	for _, obj := range outcome.Deleted {
		if _, isPolicy := obj.(*networkingv1.NetworkPolicy); isPolicy {
			changed.Insert(obj.GetName())
		}
	}
	for _, observed := range planned.Isolation.Stored {
		if !changed.Has(observed.Name) {
			stored = append(stored, observed)
		}
	}
	return isolation.Verify(planned.Isolation, planned.Rules, stored)
}

// WhyNoIsolationTest says why a test connection would show nothing, or is empty.
func (in ClusterInput) WhyNoIsolationTest(network isolation.Model) string {
	// The labels of the operator's namespace and pods are not known here.
	mayBeOperator := func(peer networkingv1.NetworkPolicyPeer, namespace string) bool {
		return !reach.IsLocal(peer, namespace) || namespace == in.Operator.Namespace
	}
	switch ports := in.Ports; {
	case !in.Operator.OnPodNetwork:
		return "the operator does not run on the pod network"
	case in.UsesHostNetwork():
		return "the cluster uses hostNetwork"
	case !in.GCSIsCertain():
		return "a command or a variable sets the GCS's port"
	case ports.GCS == ports.Client || ports.GCS == ports.Dashboard:
		return "the GCS shares its port number"
	case network.Admits(mayBeOperator, ports.GCS) || network.Incomplete():
		return "another NetworkPolicy may admit the operator"
	default:
		return ""
	}
}
