package admission

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/admit"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

func (w *Webhooks) mutatePod(ctx context.Context, v *cache.View, request admission.Request) (admission.Response, error) {
	pod, tooLarge, err := admit.DecodePod(request.Object.Raw)
	if pod == nil {
		return validationResponse(request, tooLarge), err
	}
	key := names.Cluster{Namespace: request.Namespace, Name: pod.Labels[names.LabelRayCluster]}
	if key.Name == "" || !rayspec.IsNode(pod) {
		return admission.Patched("", withoutLabel(pod)...), nil
	}
	cluster, clusterErr := clusterOf(ctx, v, key.Key(), pod)
	coverage, err := v.PolicyFor(ctx, key.Namespace)
	if err := cmp.Or(clusterErr, err); err != nil {
		return admission.Response{}, err
	}
	var ownerOptions rayspec.OwnerOptions
	if cluster != nil {
		ownerOptions = rayspec.TLSOptionsOf(v.Options(ctx, cluster))
	}
	target := w.targetFor(v, key, cluster, ownerOptions, coverage.Settings, pod)
	if target != nil || coverage.Settings != nil {
		isCA := func(secret string) bool {
			isOwnCA := cluster != nil && secret == key.CASecret(cluster.UID)
			return isOwnCA || v.IsCASecret(ctx, client.ObjectKey{Namespace: key.Namespace, Name: secret})
		}
		if refusals := podRefusals(pod, target, isCA); len(refusals) > 0 {
			return admission.Denied(refusals[0].Error()), nil
		}
	}
	var ops patch
	if cluster != nil && (target != nil || coverage.Settings != nil) {
		ops, err = credentialsPatch(ctx, v, cluster, ownerOptions, pod)
	}
	if target == nil {
		return admission.Patched("", append(ops, withoutLabel(pod)...)...), err
	}
	ranges, rangesErr := v.LimitRanges(ctx, key.Namespace)
	resized := fit(pod, ranges, target.newContainers(pod)...)
	return admission.Patched("", slices.Concat(ops, resized, PodPatch(pod, *target))...), cmp.Or(err, rangesErr)
}

// newContainers returns those that pod does not have yet. An issuer that may replace the pod's keeps that one's resources.
func (t *Target) newContainers(pod *corev1.Pod) (added []*corev1.Container) {
	if issuer := rayspec.Container(pod.Spec.InitContainers, names.IssuerContainer); t.Injected {
		t.Issuer.Resources = issuer.Resources
	} else {
		added = append(added, &t.Issuer)
	}
	if t.DashboardSidecar != nil && rayspec.DashboardSidecarOf(&pod.Spec) == nil {
		added = append(added, t.DashboardSidecar)
	}
	return added
}

// Target is a pod that is to have a certificate.
type Target struct {
	render.Injection
	// Containers names those that talk to Ray, beside the ones that KubeRay adds.
	Containers []string
	// Injected is set for a pod that has been here before: in this request, or before a backup.
	Injected bool
	// CommandDigest is set for a head that runs a command of its owner's.
	CommandDigest string
	// DashboardSidecar is nil for a pod that is to get none.
	DashboardSidecar *corev1.Container
}

// targetFor returns nil for a pod that is to get no certificate. cluster is nil where there is none.
func (w *Webhooks) targetFor(
	v *cache.View, key names.Cluster, cluster *rayv1.RayCluster, ownerOptions rayspec.OwnerOptions, settings *policy.Settings, pod *corev1.Pod,
) *Target {
	injected := rayspec.HasCertificate(pod) && rayspec.CASecretOf(pod) != ""
	if cluster == nil {
		if !injected {
			return nil
		}
		return &Target{Injection: render.Reinject(w.Operator.Image, key, settings, pod), Injected: true}
	}
	ray := rayspec.RayContainer(pod, &cluster.Spec)
	injected = injected && !rayspec.BringsIssuer(&cluster.Spec)
	tls := encryption.PlanFor(encryption.Offer{Policy: settings.OffersTLS(), Webhooks: true}, &cluster.Spec, v.Tally(cluster))
	if ray == nil || (!injected && (!tls.InUse || rayspec.ContainerTLS(ray) != rayspec.TLSUnset)) {
		return nil
	}
	target := &Target{
		Injection:  render.Inject(w.Operator.Image, cluster, ownerOptions.TLSHosts, settings, pod),
		Containers: []string{ray.Name},
		Injected:   injected,
	}
	if rayspec.IsHead(pod) && rayspec.RunsOwnCommand(ray) {
		target.CommandDigest = rayspec.CommandDigest(ray)
	}
	target.DashboardSidecar = render.DashboardSidecar(w.Operator.Image, cluster, settings, pod)
	for _, container := range rayspec.RayClients(pod, ray, &cluster.Spec, ownerOptions) {
		if rayspec.ContainerTLS(container) == rayspec.TLSUnset && !isInjected(container.Name) {
			target.Containers = append(target.Containers, container.Name)
		}
	}
	return target
}

func isInjected(container string) bool {
	return container == names.IssuerContainer || container == names.DashboardTLSContainer
}

func podRefusals(pod *corev1.Pod, target *Target, isCA admit.IsCA) field.ErrorList {
	spec := pod.Spec
	if target == nil {
		// Nothing of ours is added, so a volume with one of our names is checked like any other.
		spec.Volumes = slices.Clone(spec.Volumes)
		for i := range spec.Volumes {
			spec.Volumes[i].Name = ""
		}
		return admit.PodRefusals(&spec, false, isCA)
	}
	if target.Injected {
		spec.Volumes = slices.DeleteFunc(slices.Clone(spec.Volumes), func(v corev1.Volume) bool {
			return v.Name == names.CAVolume || v.Name == names.TLSVolume
		})
		spec.InitContainers = slices.Clone(spec.InitContainers)
		spec.Containers = slices.Clone(spec.Containers)
		*rayspec.Container(spec.InitContainers, names.IssuerContainer) = corev1.Container{}
		if sidecar := rayspec.DashboardSidecarOf(&spec); sidecar != nil {
			sidecar.Name = "" // It is checked like any other container.
		}
	}
	return admit.PodRefusals(&spec, true, isCA)
}

// clusterOf returns nil for a pod that only has Ray's labels, or whose cluster is not restored yet.
func clusterOf(ctx context.Context, v *cache.View, key client.ObjectKey, pod *corev1.Pod) (*rayv1.RayCluster, error) {
	cluster, err := v.Cluster(ctx, key)
	if apierrors.IsNotFound(err) || (err == nil && cmp.Or(rayspec.ClusterUID(pod), cluster.UID) != cluster.UID) {
		cluster, err = v.NewerCluster(ctx, key, rayspec.ClusterUID(pod)) // KubeRay may see a new cluster before our cache does.
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the pod's RayCluster: %w", err)
	}
	return cluster, nil
}
