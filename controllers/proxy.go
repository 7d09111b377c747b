package controllers

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/pki"
	"github.com/rayguard/rayguard/internal/render"
)

// runningProxy is the stored state of a Dedicated or Shared proxy.
type runningProxy struct {
	objects    []client.Object
	deployment *appsv1.Deployment
	keys       render.Keys
}

// ensureProxy writes all that the pod needs before its Deployment.
func (b *base) ensureProxy(ctx context.Context, proxy render.Proxy, now time.Time) (runningProxy, error) {
	identity, err := b.ensureAll(ctx, proxy.Identity())
	if err != nil {
		return runningProxy{}, err
	}
	keys, err := b.ensureKeys(ctx, client.ObjectKey{Namespace: proxy.Namespace, Name: proxy.Name},
		func(current map[string][]byte) (render.Keys, error) { return proxy.Keys(current, now) })
	if err != nil {
		return runningProxy{}, err
	}
	workload, err := b.ensureAll(ctx, proxy.Workload(keys.Secret.Data[pki.CACertFile]))
	running := runningProxy{objects: slices.Concat(identity, []client.Object{keys.Secret}, workload), keys: keys}
	for _, obj := range workload {
		if deployment, ok := obj.(*appsv1.Deployment); ok {
			running.deployment = deployment
		}
	}
	return running, err
}
