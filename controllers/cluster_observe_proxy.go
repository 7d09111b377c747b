package controllers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/apply"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// maxRayTokenSize bounds what a tenant can put into the Shared proxy's memory.
const maxRayTokenSize = 4 << 10

// observeProxy reads, or makes, what the cluster's proxy must hold to serve it.
func (r *clusterReconciler) observeProxy(ctx context.Context, in plan.ClusterInput) (plan.ClusterInput, error) {
	var err error
	switch {
	case !in.NeedsProxy():
		return in, nil
	case in.UsesSharedProxy():
		in, err = r.observeSharedProxy(ctx, in)
	default:
		in, err = r.observeDedicatedProxy(ctx, in)
	}
	if in.Settings.ServiceCA {
		in.ProxyCA = r.serviceCABundle()
	}
	if err == nil {
		in.Handover, err = r.observeHandover(ctx, in)
	}
	return in, err
}

// observeHandover finds a proxy that serves the cluster, and is not the one that the policy asks for.
func (r *clusterReconciler) observeHandover(ctx context.Context, in plan.ClusterInput) (plan.Handover, error) {
	renderer := in.Renderer()
	wanted := renderer.Proxy().Key()
	candidates := []client.ObjectKey{{Namespace: in.Ray.Namespace, Name: in.Names().Proxy()}}
	for _, route := range r.inventory.SharedDashboardRoutes(in.Names()) {
		if r.view.Cache.Get(ctx, client.ObjectKeyFromObject(route), route) == nil {
			candidates = append(candidates, client.ObjectKey{Namespace: route.GetNamespace(), Name: route.GetLabels()[names.LabelProxy]})
		}
	}
	for _, key := range candidates {
		var previous, next appsv1.Deployment
		if key == wanted || r.view.Cache.Get(ctx, key, &previous) != nil {
			continue
		}
		err := client.IgnoreNotFound(r.applier.Get(ctx, wanted, &next))
		// An idle cluster has no callers, and no Dedicated proxy's pod to wait for.
		isReady := isAvailable(&next) && !in.Settings.AwaitsFrontDoor()
		return plan.Handover{From: &previous, Pending: !isReady && !renderer.Idle()}, err
	}
	return plan.Handover{}, nil
}

func (r *clusterReconciler) observeDedicatedProxy(ctx context.Context, in plan.ClusterInput) (plan.ClusterInput, error) {
	var err error
	if in.ProxyKeys, err = r.observeProxyKeys(ctx, in.Renderer().Proxy(), in.Ray.UID, in.Now); err != nil {
		return in, err
	}
	keys := in.ProxyKeys.Next.Secret.Data
	in.ProxyCA = string(keys[pki.CACertFile])
	in.IdentityKey = keys[proxyconfig.IdentityKeyFile]

	return in, nil
}

func (r *clusterReconciler) observeSharedProxy(ctx context.Context, in plan.ClusterInput) (plan.ClusterInput, error) {
	key := client.ObjectKey{Namespace: r.Operator.Namespace, Name: names.Policy(in.Settings.Name).Proxy()}
	deployment := &appsv1.Deployment{}
	if err := r.applier.Get(ctx, key, deployment); err != nil {
		return in, client.IgnoreNotFound(err)
	}
	service := &corev1.Service{}
	if err := r.view.Cache.Get(ctx, key, service); client.IgnoreNotFound(err) != nil {
		return in, err
	}
	in.SharedProxy = []client.Object{deployment, service}
	if in.Settings.AwaitsFrontDoor() {
		routes := slices.DeleteFunc(r.inventory.SharedDashboardRoutes(in.Names()), plan.IsAlias)
		in.PreviousRoute = r.firstCached(ctx, routes)
	}
	if in.Settings.Exposure == v1alpha1.ExposureGateway && in.APIs.BackendTLSPolicies {
		backendTLS := &gatewayv1.BackendTLSPolicy{ObjectMeta: deployment.ObjectMeta} // Pending, if it is not there yet.
		if err := r.view.Cache.Get(ctx, key, backendTLS); client.IgnoreNotFound(err) != nil {
			return in, err
		}
		in.SharedProxy = append(in.SharedProxy, backendTLS)
	}

	var keys corev1.Secret
	route := in.Renderer().DashboardRoute(proxyconfig.BackendSpec{})
	storedRoute := apply.EmptyLike(route)
	keysErr := r.applier.Get(ctx, key, &keys)
	routeErr := r.applier.Get(ctx, client.ObjectKeyFromObject(route), storedRoute)
	if err := errors.Join(client.IgnoreNotFound(keysErr), client.IgnoreNotFound(routeErr)); err != nil {
		return in, err
	}
	stored, _ := proxyconfig.BackendOn(storedRoute)
	in.ProxyCA = string(keys.Data[pki.CACertFile])
	in.IdentityKey = keys.Data[proxyconfig.IdentityKeyFile]
	in.RayToken = r.observeRayToken(ctx, in, keys.Data[proxyconfig.CookieKeyFile], stored)
	if storedRoute.GetUID() == "" {
		routed, err := r.view.RoutedClusters(ctx, r.Operator.Namespace, in.Ray.Namespace)
		if err != nil {
			return in, err
		}
		in.TooManyRoutes = !routed.Has(in.Ray.Name) && routed.Len() >= in.Settings.RoutesPerNamespace
	}
	var err error
	if in.Parent != "" || len(in.OwnerOptions.Published) > 0 {
		in.Addresses, err = r.view.Addresses(ctx, r.Operator.Namespace, in.AddressTarget())
	}
	return in, err
}

// observeRayToken seals the token of Ray's token mode with the Shared proxy's key, so that the proxy
// needs no right to read tenants' Secrets. A head reads its token at start, so we read it once for each head.
func (r *clusterReconciler) observeRayToken(ctx context.Context, in plan.ClusterInput, cookieKey []byte, stored proxyconfig.BackendSpec) plan.RayToken {
	head := in.Pods.Head()
	name := in.Auth.TokenSecret
	if head == nil || name == "" || in.SharedToken != (plan.SharedToken{}) { // In the last case, the token is about to change.
		return plan.RayToken{}
	}
	box, err := seal.New(cookieKey)
	if err != nil {
		return plan.RayToken{Err: fmt.Errorf("reading the Shared proxy's Secret: %w", err)}
	}
	purpose := in.Renderer().Backend().TokenPurpose()
	if _, err := box.Open(purpose, stored.RayToken); err == nil && stored.TokenFor == head.UID {
		return plan.RayToken{Sealed: stored.RayToken, Head: head.UID}
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: in.Ray.Namespace, Name: name}}
	err = r.view.Live.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	token := bytes.TrimSpace(secret.Data[rayspec.AuthTokenKey])
	if len(token) > maxRayTokenSize {
		err = fmt.Errorf("its key %s holds more than %d bytes, which is no token of Ray's", rayspec.AuthTokenKey, maxRayTokenSize)
	}
	return plan.RayToken{Sealed: box.Seal(purpose, token), Head: head.UID, Err: apply.ErrorFor(secret, err)}
}
