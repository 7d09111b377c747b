package cache

import (
	"context"
	"errors"
	"reflect"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/findings"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// byImpostor indexes the NetworkPolicies that have our label and are not ours.
const byImpostor = "impostor"

// watchOtherPolicies has an informer of its own, because the applier takes all that the main cache holds for ours.
func (v *View) watchOtherPolicies(ctx context.Context) (err error) {
	source := v.SourceOf(&networkingv1.NetworkPolicy{})
	source.LabelSelector, source.Trim = names.LabelManagedBy+"!="+names.ManagedBy, trimOtherPolicy
	if v.UnlabelledPolicies, err = source.Informer(toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc}); err != nil {
		return err
	}
	return v.Cache.IndexField(ctx, &networkingv1.NetworkPolicy{}, byImpostor, func(obj client.Object) []string {
		if findings.IsOwnPolicy(obj.(*networkingv1.NetworkPolicy)) {
			return nil
		}
		return []string{byImpostor}
	})
}

// trimOtherPolicy takes a list of sources that is too long to keep for anyone.
func trimOtherPolicy(obj client.Object) client.Object {
	full := obj.(*networkingv1.NetworkPolicy)
	if names.IsOversized(full) {
		return placeholder(full)
	}
	policy := &networkingv1.NetworkPolicy{ObjectMeta: rayspec.TrimMeta(full), Spec: full.Spec}
	policy.Spec.Egress = make([]networkingv1.NetworkPolicyEgressRule, min(len(full.Spec.Egress), 1)) // Only whether there is a rule.
	if heapSize(reflect.ValueOf(policy)) > maxCachedSize {
		policy.Spec.Ingress = slices.Clone(policy.Spec.Ingress)
		for i := range policy.Spec.Ingress {
			policy.Spec.Ingress[i].From = nil
		}
	}
	return trim(policy)
}

// OtherPolicies returns a namespace's NetworkPolicies that are not rayguard's.
func (v *View) OtherPolicies(ctx context.Context, namespace string) ([]*networkingv1.NetworkPolicy, error) {
	var impostors networkingv1.NetworkPolicyList
	unlabelled, indexErr := v.UnlabelledPolicies.GetIndexer().ByIndex(toolscache.NamespaceIndex, namespace)
	err := v.Cache.List(ctx, &impostors, client.InNamespace(namespace), client.MatchingFields{byImpostor: byImpostor})
	var others []*networkingv1.NetworkPolicy
	for _, item := range unlabelled {
		others = append(others, item.(*networkingv1.NetworkPolicy))
	}
	for i := range impostors.Items {
		others = append(others, &impostors.Items[i])
	}
	return others, errors.Join(indexErr, err)
}
