package controllers

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
)

// OpenShift keeps this ConfigMap in every namespace. It verifies the certificates that service-ca issues.
const (
	serviceCAConfigMap = "openshift-service-ca.crt"
	serviceCAKey       = "service-ca.crt"
)

// watchServiceCA needs an informer of its own, since the view holds only the ConfigMaps with our label.
func (d *deps) watchServiceCA(ctx context.Context) (err error) {
	if !d.view.APIs.Routes {
		return nil
	}
	source := d.view.SourceOf(&corev1.ConfigMap{})
	source.Namespace, source.LabelSelector, source.FieldSelector = d.Operator.Namespace, "", metav1.ObjectNameField+"="+serviceCAConfigMap
	if d.serviceCA, err = source.Informer(nil); err != nil {
		return err
	}
	go d.serviceCA.RunWithContext(ctx)
	toolscache.WaitForCacheSync(ctx.Done(), d.serviceCA.HasSynced)
	return nil
}

func (d *deps) serviceCABundle() string {
	for _, item := range d.serviceCA.GetStore().List() {
		return item.(*corev1.ConfigMap).Data[serviceCAKey]
	}
	return ""
}
