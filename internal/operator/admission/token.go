package admission

import (
	"cmp"
	"context"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/protect/raytoken"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// readCluster returns nil for one that the validating webhook refuses unread.
func readCluster(raw []byte) (*rayv1.RayCluster, error) {
	object, err := rayobject.Decode(rayspec.KindRayCluster, raw)
	if err != nil || object.Spec == nil || len(object.Spec.HeadGroupSpec.Template.Spec.Containers) == 0 {
		return nil, err
	}
	return &rayv1.RayCluster{ObjectMeta: object.Meta, Spec: *object.Spec}, nil
}

// addToken changes only RayClusters. KubeRay compares the spec of a RayService with what it was before, so that must stay.
func addToken(ctx context.Context, v *cache.View, request admission.Request) (admission.Response, error) {
	coverage, err := v.PolicyFor(ctx, request.Namespace)
	if err != nil || coverage.Settings == nil {
		return admission.Allowed(""), err
	}
	cluster, err := readCluster(request.Object.Raw)
	if cluster == nil {
		return admission.Allowed(""), err
	}
	cluster.Namespace = request.Namespace
	if !raytoken.IsAdded(cluster, coverage.Settings) {
		return admission.Allowed(""), nil
	}
	if taken, err := secretIsTaken(ctx, v, cluster); taken || err != nil { // The validating webhook explains.
		return admission.Allowed(""), err
	}
	token := rayv1.AuthOptions{Mode: rayv1.AuthModeToken}
	return admission.Patched("", TokenPatch(&cluster.Spec, token, "")...), nil
}

// secretIsTaken reports whether a Secret without a token has the name that KubeRay would use, so that no pod could start.
func secretIsTaken(ctx context.Context, v *cache.View, cluster *rayv1.RayCluster) (bool, error) {
	if cluster.Name == "" || rayspec.Parent(cluster) != nil { // Its name is random.
		return false, nil
	}
	var secret corev1.Secret
	err := v.Live.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: rayspec.KubeRaysName(cluster.Name)}, &secret)
	return err == nil && len(secret.Data[rayspec.AuthTokenKey]) == 0, client.IgnoreNotFound(err)
}

// keepToken puts back what an update leaves out, as kubectl replace and a RayService's update in place do.
func keepToken(ctx context.Context, v *cache.View, request admission.Request) (admission.Response, error) {
	next, err := readCluster(request.Object.Raw)
	if next == nil || (ptr.Deref(next.Spec.AuthOptions, rayv1.AuthOptions{}).Mode != "" && next.Spec.RayVersion != "") {
		return admission.Allowed(""), err
	}
	stored, err := readCluster(request.OldObject.Raw)
	if stored == nil || ptr.Deref(stored.Spec.AuthOptions, rayv1.AuthOptions{}).Mode != rayv1.AuthModeToken {
		return admission.Allowed(""), err
	}
	coverage, err := v.PolicyFor(ctx, request.Namespace)
	// A cluster's report outlasts its policy for as long as its pods have rayguard's certificates.
	isReported := v.Cache.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: request.Name}, &v1alpha1.RayAccess{}) == nil
	if coverage.Settings == nil && !isReported {
		return admission.Allowed(""), err
	}
	return admission.Patched("", TokenPatch(&next.Spec, *stored.Spec.AuthOptions, stored.Spec.RayVersion)...), nil
}

// TokenPatch adds the options and the version that spec lacks. The image's tag outranks an earlier version.
func TokenPatch(spec *rayv1.RayClusterSpec, options rayv1.AuthOptions, earlierVersion string) []jsonpatch.Operation {
	var ops patch
	switch {
	case spec.AuthOptions == nil:
		ops.add("/spec/authOptions", options)
	case spec.AuthOptions.Mode == "":
		ops.add("/spec/authOptions/mode", options.Mode)
	}
	if version := cmp.Or(rayspec.Version(spec), earlierVersion); spec.RayVersion == "" && version != "" {
		ops.add("/spec/rayVersion", version)
	}
	return ops
}
