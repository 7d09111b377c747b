package admission

import (
	"context"
	"fmt"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/render"
	"github.com/rayguard/rayguard/internal/view"
)

func (w *Webhooks) mutatePod(ctx context.Context, v *view.View, request admission.Request) (admission.Response, error) {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Response{}, fmt.Errorf("reading the pod: %w", err)
	}
	injection, err := w.injectionFor(ctx, v, request.Namespace, &pod)
	if err != nil {
		return admission.Response{}, err
	}
	patch, refusal := PodPatch(&pod, injection)
	if refusal != nil {
		return admission.Denied(refusal.Error()), nil
	}
	return admission.Patched("", patch...), nil
}

// injectionFor returns nil for a pod that is to get no certificate.
func (w *Webhooks) injectionFor(ctx context.Context, v *view.View, namespace string, pod *corev1.Pod) (*render.Injection, error) {
	cluster, err := clusterOf(ctx, v, namespace, pod)
	if cluster == nil || err != nil {
		return nil, err
	}
	coverage, err := v.Coverage(ctx, client.ObjectKeyFromObject(cluster))
	if err != nil {
		return nil, err
	}
	if !wasInjected(pod) {
		siblings, err := v.Pods(ctx, cluster)
		wanted := coverage.Settings != nil && coverage.Settings.TLS && rayspec.ClusterTLS(&cluster.Spec) == rayspec.TLSUnset
		if err != nil || !siblings.UseTLS(wanted) || rayspec.ContainerTLS(rayspec.Group{Pod: &pod.Spec}.Ray()) != rayspec.TLSUnset {
			return nil, err
		}
	}
	return new(render.Inject(w.Image, cluster, coverage.Settings, pod)), nil
}

// clusterOf returns nil for a pod that only wears Ray's labels.
func clusterOf(ctx context.Context, v *view.View, namespace string, pod *corev1.Pod) (*rayv1.RayCluster, error) {
	key := client.ObjectKey{Namespace: namespace, Name: pod.Labels[names.LabelRayCluster]}
	if nodeType := pod.Labels[names.LabelRayNodeType]; key.Name == "" || (nodeType != names.NodeHead && nodeType != names.NodeWorker) {
		return nil, nil
	}
	cluster, err := v.Cluster(ctx, key)
	owner := metav1.GetControllerOf(pod)
	if err == nil && (owner == nil || owner.Kind != "RayCluster" || owner.UID == cluster.UID) {
		return cluster, nil
	}
	// KubeRay may see a new cluster before our cache does.
	cluster = &rayv1.RayCluster{}
	err = v.Live.Get(ctx, key, cluster)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the pod's RayCluster: %w", err)
	}
	return cluster, nil
}
