package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// OpenShift keeps this ConfigMap in every namespace. It verifies the certificates that service-ca issues.
const (
	serviceCAConfigMap = "openshift-service-ca.crt"
	serviceCAKey       = "service-ca.crt"
)

// watchServiceCA needs an informer of its own, since the view holds only the ConfigMaps with our label.
func (d *deps) watchServiceCA(ctx context.Context) {
	if !d.view.APIs.Routes {
		return
	}
	source := d.view.SourceOf(&corev1.ConfigMap{})
	source.Namespace = d.Operator.Namespace
	source.LabelSelector = ""
	source.FieldSelector = metav1.ObjectNameField + "=" + serviceCAConfigMap
	d.serviceCA = source.Informer(nil)
	go d.serviceCA.RunWithContext(ctx)
	toolscache.WaitForCacheSync(ctx.Done(), d.serviceCA.HasSynced)
}

// serviceCABundle reads the informer's only ConfigMap. It is empty while there is none.
func (d *deps) serviceCABundle() string {
	if d.serviceCA == nil {
		return ""
	}
	items := d.serviceCA.GetStore().List()
	if len(items) == 0 {
		return ""
	}
	return items[0].(*corev1.ConfigMap).Data[serviceCAKey]
}

// serviceCARetry spaces out new rounds of service-ca's attempts, each of which writes the Service ten times.
const serviceCARetry = time.Minute

// retryServiceCA makes service-ca try again for a proxy on which it has given up. It returns when to look again, or zero.
func (d *deps) retryServiceCA(ctx context.Context, key client.ObjectKey, outcome plan.Outcome) (time.Time, error) {
	for _, obj := range outcome.Stored[plan.StepProxy] {
		service, isService := obj.(*corev1.Service)
		if !isService || !platform.ServiceCAGaveUp(service) {
			continue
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
	return time.Time{}, nil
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
