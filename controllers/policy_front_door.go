package controllers

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// observeFrontDoor reads what sign-in and a load balancer need, and what a change of the way in waits for.
func (r *policyReconciler) observeFrontDoor(read *cache.Reader, in *plan.PolicyInput) {
	own := r.Operator.Namespace
	if in.Settings.SignIn == proxyconfig.SignInOIDC {
		in.SignInMissing = missingForSignIn(read, own, in.Settings.Spec.Dashboard.OIDC)
	}
	if in.Settings.LoadBalancer {
		in.PublicCertificate = cache.GetLive[corev1.Secret](read, own, in.Settings.Spec.Exposure.LoadBalancer.CertificateSecretName)
	}
	if home := cache.Get[networkingv1.Ingress](read, own, in.Name.Home()); home != nil {
		in.RouterGivesAddresses = len(home.Status.LoadBalancer.Ingress) > 0
	}
	in.OtherPolicies = r.view.PoliciesAroundProxy(client.ObjectKey{Namespace: own, Name: in.Name.Proxy()})
	in.HasWildcard = len(read.Existing(r.inventory.WildcardRoutes(in.Name)...)) > 0
	if (in.HasWildcard && !in.Settings.Wildcard) || plan.ReadsRecords(in.Proxy.Deployment) {
		in.Hosts = read.HostsOf(client.ObjectKey{Namespace: own, Name: in.Name.Proxy()})
	}
}

func missingForSignIn(read *cache.Reader, namespace string, oidc *v1alpha1.OIDC) string {
	if secret := cache.GetLive[corev1.Secret](read, namespace, oidc.SecretName); secret == nil || len(secret.Data[render.OIDCSecretKey]) == 0 {
		return fmt.Sprintf("Secret %s with the key %s", oidc.SecretName, render.OIDCSecretKey)
	}
	if oidc.CAConfigMapName == "" {
		return ""
	}
	if bundle := cache.GetLive[corev1.ConfigMap](read, namespace, oidc.CAConfigMapName); bundle == nil || bundle.Data[pki.CACertFile] == "" {
		return fmt.Sprintf("ConfigMap %s with the key %s", oidc.CAConfigMapName, pki.CACertFile)
	}
	return ""
}

// frontDoorChanged passes an update of a policy if its clusters' routes or statuses may follow from it.
var frontDoorChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old := e.ObjectOld.(*v1alpha1.RayGuardPolicy)
	next := e.ObjectNew.(*v1alpha1.RayGuardPolicy)
	differs := func(conditionType string) bool {
		before := meta.FindStatusCondition(old.Status.Conditions, conditionType)
		return !equality.Semantic.DeepEqual(before, meta.FindStatusCondition(next.Status.Conditions, conditionType))
	}
	proxyChanged := next.Spec.ProxyFrom != "" && old.Status.SharedProxyHost != next.Status.SharedProxyHost
	proxyChanged = proxyChanged || old.Status.Exposure != next.Status.Exposure
	return old.Generation != next.Generation || proxyChanged || differs(v1alpha1.ConditionWildcardRouted) || differs(v1alpha1.ConditionLoadBalancerReady)
}}

// watchRouters watches the classes, and the Gateways that a policy names. Any tenant may have a Gateway of its own.
func (d *deps) watchRouters(h handler.EventHandler) []source.Source {
	sources := []source.Source{d.watchInformer(d.view.IngressClasses, h, cachedFieldsChanged)}
	if !d.view.KnowsGateways() {
		return sources
	}
	isNamed := predicate.NewPredicateFuncs(func(gateway client.Object) (named bool) {
		d.eachCached(d.term, &v1alpha1.RayGuardPolicy{}, "", func(policy client.Object) {
			chosen := policy.(*v1alpha1.RayGuardPolicy).Spec.Exposure.Gateway
			named = named || (chosen.Namespace == gateway.GetNamespace() && chosen.Name == gateway.GetName())
		})
		return named
	})
	return append(sources, d.watchInformer(d.view.GatewayClasses, h, cachedFieldsChanged), d.watchInformer(d.view.Gateways, h, isNamed, cachedFieldsChanged))
}
