package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// serviceCARetry spaces out new rounds of service-ca's attempts, each of which writes the Service ten times.
const serviceCARetry = time.Minute

// retryServiceCA makes service-ca try again for a proxy on which it has given up. It returns when to look again, or zero.
func (d *deps) retryServiceCA(ctx context.Context, key client.ObjectKey, outcome plan.Outcome) (time.Time, error) {
	service := plan.First[*corev1.Service](outcome.Stored[plan.StepProxy])
	if !platform.ServiceCAGaveUp(service) {
		return time.Time{}, nil
	}
	if due := d.serviceCARetries.Load(key); time.Now().Before(due) {
		return due, nil
	}
	err := d.deleteEarlierCertificate(ctx, service)
	if err == nil {
		err = d.view.Client.Update(ctx, platform.WithoutServiceCAFailures(service))
	}
	if err == nil {
		d.serviceCARetries.Store(key, time.Now().Add(serviceCARetry))
	}
	return time.Time{}, err
}

// deleteEarlierCertificate removes what service-ca issued to an earlier Service of this name, as after a restore.
// It would never replace that.
func (d *deps) deleteEarlierCertificate(ctx context.Context, service *corev1.Service) error {
	read := d.view.Reader(ctx)
	secret := cache.GetLive[corev1.Secret](read, service.Namespace, names.ServiceCASecret(service.Name))
	if secret == nil {
		return read.Err
	}
	sameName := secret.Annotations[platform.AnnotationServiceName] == service.Name
	sameUID := secret.Annotations[platform.AnnotationServiceUID] == string(service.UID)
	if !sameName || sameUID {
		return nil
	}
	return client.IgnoreNotFound(d.view.Live.Delete(ctx, secret, client.Preconditions{UID: &secret.UID}))
}
