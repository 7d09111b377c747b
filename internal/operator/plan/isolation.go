package plan

import (
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/protect/isolation"
)

// Network returns who reaches the cluster now that its plan has been applied. It is empty without a policy in force.
func Network(in ClusterInput, planned ClusterPlan, outcome Outcome) isolation.Model {
	if in.Settings == nil || in.Held {
		return isolation.Model{}
	}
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
