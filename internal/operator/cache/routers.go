package cache

import (
	"context"
	"errors"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// watchRouters follows the classes of Ingress controllers and Gateways, once a policy uses one.
func (v *View) watchRouters(connect func(source) (source, error)) error {
	watch := func(into *LazyInformer, kind client.Object) error {
		s, err := connect(source{Empty: kind, SmallObjects: true})
		if err == nil {
			s.Trim = trimRouter
			*into, err = newLazyInformer(s)
		}
		return err
	}
	err := watch(&v.IngressClasses, &networkingv1.IngressClass{})
	if v.KnowsGateways() {
		err = errors.Join(err, watch(&v.Gateways, &gatewayv1.Gateway{}), watch(&v.GatewayClasses, &gatewayv1.GatewayClass{}))
	}
	return err
}

// KnowsGateways reports whether the informers for Gateways and their classes exist.
func (v *View) KnowsGateways() bool { return v.APIs.Gateways && v.APIs.GatewayClasses }

func trimRouter(obj client.Object) client.Object {
	meta := rayspec.TrimMeta(obj)
	switch obj := obj.(type) {
	case *gatewayv1.Gateway:
		return &gatewayv1.Gateway{ObjectMeta: meta, Spec: gatewayv1.GatewaySpec{GatewayClassName: obj.Spec.GatewayClassName}}
	case *gatewayv1.GatewayClass:
		return &gatewayv1.GatewayClass{
			ObjectMeta: meta,
			Spec:       gatewayv1.GatewayClassSpec{ControllerName: obj.Spec.ControllerName},
			Status:     gatewayv1.GatewayClassStatus{SupportedFeatures: obj.Status.SupportedFeatures},
		}
	default:
		meta.Annotations = rayspec.Pick(obj.GetAnnotations(), networkingv1.AnnotationIsDefaultIngressClass)
		return &networkingv1.IngressClass{ObjectMeta: meta}
	}
}

// Resolve works out what a policy means on this cluster. A deleted policy still shares its proxy during its grace period.
func (v *View) Resolve(ctx context.Context, stored *v1alpha1.RayGuardPolicy) (*policy.Settings, error) {
	settings, err := v.resolveAlone(ctx, stored)
	if err != nil || stored.Spec.ProxyFrom == "" {
		return settings, err
	}
	named := &v1alpha1.RayGuardPolicy{}
	if v.Cache.Get(ctx, client.ObjectKey{Name: stored.Spec.ProxyFrom}, named) != nil || named.DeletionTimestamp != nil {
		named, _ = v.departures.find(stored.Spec.ProxyFrom)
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
	if err != nil {
		return nil, err
	}
	// What was reported holds until the first test, so that a restart writes nothing.
	reported := ptr.Deref(meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionReady), metav1.Condition{})
	facts.RoutesUnguarded = ptr.Deref(v.RoutesUnguarded.Load(), reported.Message == policy.RoutesUnguarded)
	switch exposure := policy.ExposureOf(stored.Spec.Exposure, v.APIs); {
	case exposure == v1alpha1.ExposureIngress:
		facts.IngressClasses, err = v.ingressClasses(ctx)
	case exposure == v1alpha1.ExposureGateway && v.KnowsGateways():
		facts.GatewayClass, err = v.classOf(ctx, stored.Spec.Exposure.Gateway)
	}
	return policy.Resolve(stored, facts), err
}

func (v *View) ingressClasses(ctx context.Context) (*platform.IngressClasses, error) {
	store, err := v.IngressClasses.store(ctx)
	if err != nil {
		return nil, err
	}
	var classes []*networkingv1.IngressClass
	for _, item := range store.List() {
		classes = append(classes, item.(*networkingv1.IngressClass))
	}
	return platform.IngressClassesOf(classes), nil
}

func (v *View) classOf(ctx context.Context, named v1alpha1.GatewayExposure) (platform.GatewayClass, error) {
	gateways, gatewaysErr := v.Gateways.store(ctx)
	classes, classesErr := v.GatewayClasses.store(ctx)
	if err := errors.Join(gatewaysErr, classesErr); err != nil {
		return platform.GatewayClass{}, err
	}
	gateway, found, err := gateways.GetByKey(named.Namespace + "/" + named.Name)
	if !found {
		return platform.GatewayClass{}, err
	}
	class, found, err := classes.GetByKey(string(gateway.(*gatewayv1.Gateway).Spec.GatewayClassName))
	if !found {
		return platform.GatewayClass{}, err
	}
	return platform.GatewayClassOf(class.(*gatewayv1.GatewayClass)), nil
}
