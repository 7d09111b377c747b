package cache

import (
	"cmp"
	"context"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/policy"
)

// KnowsGateways reports whether the informers for Gateways and their classes exist.
func (v *View) KnowsGateways() bool { return v.APIs.Gateways && v.APIs.GatewayClasses }

// Resolve works out what a policy means on this cluster. A deleted policy still shares its proxy during its grace period.
func (v *View) Resolve(ctx context.Context, stored *v1alpha1.RayGuardPolicy) (*policy.Settings, error) {
	settings, err := v.resolveAlone(ctx, stored)
	if err != nil || stored.Spec.ProxyFrom == "" {
		return settings, err
	}
	named := &v1alpha1.RayGuardPolicy{}
	if v.Cache.Get(ctx, client.ObjectKey{Name: stored.Spec.ProxyFrom}, named) != nil || named.DeletionTimestamp != nil {
		named, _ = v.departed(stored.Spec.ProxyFrom)
	}
	var provider *policy.Settings
	if named != nil {
		provider, err = v.resolveAlone(ctx, named)
	}
	settings.UseProxyOf(provider)
	return settings, err
}

func (v *View) resolveAlone(ctx context.Context, stored *v1alpha1.RayGuardPolicy) (*policy.Settings, error) {
	facts, err := v.Facts(ctx)
	// What was reported holds until the first test, so that a restart writes nothing.
	reported := ptr.Deref(meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionReady), metav1.Condition{})
	facts.RoutesUnguarded = ptr.Deref(v.RoutesUnguarded.Load(), reported.Message == policy.RoutesUnguarded)
	switch exposure := policy.ExposureOf(stored.Spec.Exposure, v.APIs); {
	case exposure == v1alpha1.ExposureIngress:
		classes, classesErr := itemsIn[*networkingv1.IngressClass](ctx, v.IngressClasses, "")
		facts.IngressClasses = platform.IngressClassesOf(classes)
		err = cmp.Or(err, classesErr)
	case exposure == v1alpha1.ExposureGateway && v.KnowsGateways():
		named := stored.Spec.Exposure.Gateway
		gateway, gatewayErr := itemNamed[gatewayv1.Gateway](ctx, v.Gateways, named.Namespace, named.Name)
		class, classErr := itemNamed[gatewayv1.GatewayClass](ctx, v.GatewayClasses, "", string(gateway.Spec.GatewayClassName))
		facts.GatewayClass = platform.GatewayClassOf(class)
		err = cmp.Or(err, gatewayErr, classErr)
	}
	return policy.Resolve(stored, facts), err
}
