package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/apply"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/seal"
)

// maxRayTokenSize bounds what a tenant can put into the Shared proxy's memory.
const maxRayTokenSize = 4 << 10

// closeRoutes removes unwanted routes before anything behind them changes.
func (p *pass) closeRoutes(ctx context.Context) error {
	var keep []client.Object
	if p.seen.Settings != nil {
		keep = p.seen.ClientRoutes()
		if route := p.seen.DashboardRoute(proxyconfig.Record{}); route != nil {
			keep = append(keep, route)
		}
	}
	return p.applier.Prune(ctx, p.inventory.Routes(p.names), keep)
}

// closeRoutesToStrangers removes the routes when someone else's Service has taken a name that they lead to.
func (p *pass) closeRoutesToStrangers(ctx context.Context, failure error) error {
	taken, ok := errors.AsType[*apply.Error](failure)
	if !ok || taken.Kind != "Service" || !errors.Is(taken, apply.ErrNotOurs) {
		return nil
	}
	route := map[string]string{p.names.Proxy(): p.names.DashboardRoute(), p.names.Client(): p.names.ClientRoute()}[taken.Name]
	return p.applier.Prune(ctx, slices.DeleteFunc(p.inventory.Routes(p.names), func(obj client.Object) bool { return obj.GetName() != route }), nil)
}

func (p *pass) ensureAccountsAndProxy(ctx context.Context) error {
	p.seen.AccountErr = p.ensureAccounts(ctx)
	switch {
	case p.seen.Settings == nil || !p.seen.WantsProxy():
		return nil
	case p.seen.Settings.Shared:
		return p.observeSharedProxy(ctx)
	}
	var err error
	p.proxy, err = p.ensureProxy(ctx, p.seen.Proxy(), p.seen.Now)
	p.seen.ProxyDeployment, p.seen.DashboardWay = p.proxy.deployment, p.proxy.objects
	p.wanted = append(p.wanted, p.proxy.objects...)
	return err
}

func (p *pass) sharedProxyKey() client.ObjectKey {
	proxy := p.seen.Proxy()
	return client.ObjectKey{Namespace: proxy.Namespace, Name: proxy.Name}
}

func (p *pass) observeSharedProxy(ctx context.Context) error {
	deployment := &appsv1.Deployment{}
	if err := p.applier.Get(ctx, p.sharedProxyKey(), deployment); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.seen.ProxyDeployment = deployment
	if p.seen.Settings.Exposure != v1alpha1.ExposureGateway {
		return nil
	}
	trust := &gatewayv1.BackendTLSPolicy{ObjectMeta: deployment.ObjectMeta} // Pending, if it is not there yet.
	p.seen.DashboardWay = []client.Object{trust}
	return client.IgnoreNotFound(p.view.Cache.Get(ctx, p.sharedProxyKey(), trust))
}

func (p *pass) ensureDashboardRoute(ctx context.Context) error {
	if p.seen.ProxyDeployment == nil {
		return nil
	}
	record := p.seen.Record()
	route := p.seen.DashboardRoute(record)
	if route == nil {
		return nil
	}
	stored, err := p.applier.EnsureFrom(ctx, route, func(current client.Object) (client.Object, error) {
		if !p.seen.Settings.Shared || rayspec.TokenSecret(p.seen.Ray) == "" || p.seen.Pods.Head() == nil {
			return route, nil
		}
		err := p.addRayToken(ctx, &record, current)
		return p.seen.DashboardRoute(record), err
	})
	if err == nil {
		p.seen.DashboardWay = append(p.seen.DashboardWay, stored)
	}
	return err
}

// addRayToken hands a Shared proxy the token of Ray's token mode, sealed with that
// proxy's key, so that the proxy needs no right to read tenants' Secrets. A head
// reads its token at start, so we read it once for each head.
func (p *pass) addRayToken(ctx context.Context, record *proxyconfig.Record, currentRoute client.Object) error {
	var keys corev1.Secret
	if err := p.applier.Get(ctx, p.sharedProxyKey(), &keys); err != nil {
		return err
	}
	box, err := seal.New(keys.Data[proxyconfig.CookieKeyFile])
	if err != nil {
		return err
	}
	record.TokenFor = p.seen.Pods.Head().UID
	if old, _ := proxyconfig.RecordOn(currentRoute); old.TokenFor == record.TokenFor {
		if _, err := box.Open(record.TokenPurpose(), old.RayToken); err == nil {
			record.RayToken = old.RayToken
			return nil
		}
	}
	key := client.ObjectKey{Namespace: p.names.Namespace, Name: rayspec.TokenSecret(p.seen.Ray)}
	var secret corev1.Secret
	if err := p.view.Live.Get(ctx, key, &secret); err != nil {
		return apply.Failure(secretNamed(key), err)
	}
	if len(secret.Data[rayspec.AuthTokenKey]) > maxRayTokenSize {
		return apply.Failure(&secret, fmt.Errorf("its key %s holds more than %d bytes, which is no token of Ray's", rayspec.AuthTokenKey, maxRayTokenSize))
	}
	record.RayToken = box.Seal(record.TokenPurpose(), []byte(strings.TrimSpace(string(secret.Data[rayspec.AuthTokenKey]))))
	return nil
}

func (p *pass) ensureClientRoute(ctx context.Context) error {
	if p.seen.Settings == nil {
		return nil
	}
	var err error
	p.seen.ClientWay, err = p.ensureAll(ctx, p.seen.ClientRoutes())
	return err
}
