package cache

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// watchTrustedCAs reads the admin's own bundle. The one that OpenShift would inject beside each proxy also has all public CAs, some 200 KiB.
func (v *View) watchTrustedCAs() (err error) {
	if !v.APIs.ProxyConfig {
		return nil
	}
	source := v.SourceOf(&corev1.ConfigMap{})
	source.Namespace = platform.ConfigNamespace
	source.LabelSelector = ""
	source.Trim = func(obj client.Object) client.Object {
		return &corev1.ConfigMap{
			ObjectMeta: rayspec.TrimMeta(obj),
			Data:       map[string]string{platform.TrustedCAKey: obj.(*corev1.ConfigMap).Data[platform.TrustedCAKey]},
		}
	}
	v.TrustedCAs, err = newLazyInformer(source)
	return err
}

func (v *View) trustedCA(ctx context.Context, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	store, err := v.TrustedCAs.store(ctx)
	if err != nil {
		return "", err
	}
	item, found, err := store.GetByKey(platform.ConfigNamespace + "/" + name)
	if !found {
		return "", err
	}
	return item.(*corev1.ConfigMap).Data[platform.TrustedCAKey], nil
}
