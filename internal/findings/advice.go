package findings

import (
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/internal/rayspec"
)

// advice is about what KubeRay itself may not accept. It needs a spec that is not trimmed.
func (s Subject) advice() []finding {
	return slices.Concat(s.featureGateWarnings(), s.versionWarnings(), s.perGroup(s.groupWarnings))
}

func (s Subject) featureGateWarnings() []finding {
	var w collector
	gated := func(used bool, at *field.Path, gate string) {
		w.when(used, at, "KubeRay will not start this cluster unless its feature gate "+gate+" is on; ask an admin, or remove it")
	}
	gated(s.Spec.NetworkPolicy != nil, s.path.Child("networkPolicy"), "RayClusterNetworkPolicy")
	gated(s.Spec.TLSOptions != nil, s.path.Child("tlsOptions"), "RayClusterMTLS")
	gated(s.Spec.HistoryServerOptions != nil, s.path.Child("historyServerOptions"), "RayClusterHistoryServer")
	if tolerance, at := s.Spec.GcsFaultToleranceOptions, s.path.Child("gcsFaultToleranceOptions"); tolerance != nil {
		gated(tolerance.Backend == rayv1.GcsFTBackendRocksDB, at.Child("backend"), "GCSFaultToleranceEmbeddedStorage")
		gated(tolerance.ActivePassiveHeadOptions != nil && ptr.Deref(tolerance.ActivePassiveHeadOptions.Enabled, false),
			at.Child("activePassiveHeadOptions"), "GCSFaultToleranceActivePassiveHead")
	}
	for i := range s.Spec.WorkerGroupSpecs {
		gated(len(s.Spec.WorkerGroupSpecs[i].LabelRefs) > 0, s.path.Child("workerGroupSpecs").Index(i).Child("labelRefs"), "NodeLabelDelivery")
	}
	return w
}

const rejects = "KubeRay may reject this, depending on its version: "

func (s Subject) rayBefore(minimum string) bool {
	stated, err := version.ParseGeneric(s.Spec.RayVersion)
	return err != nil || stated.LessThan(version.MustParseGeneric(minimum))
}

func (s Subject) versionWarnings() []finding {
	var w collector
	spec, head := s.Spec, rayspec.Head(s.Spec)
	hasEnv := func(name string) bool {
		return slices.ContainsFunc(head.Ray().Env, func(e corev1.EnvVar) bool { return e.Name == name })
	}
	env := s.path.Child("headGroupSpec", "template", "spec", "containers").Index(0).Child("env")
	tokenMode := spec.AuthOptions != nil && spec.AuthOptions.Mode == rayv1.AuthModeToken
	w.when(tokenMode && s.rayBefore("2.52.0"), s.path.Child("rayVersion"), rejects+"token mode needs it set to 2.52.0 or later")
	w.when(rayspec.UsesKubernetesTokens(spec) && (!tokenMode || s.rayBefore("2.55.0")), s.path.Child("authOptions"),
		rejects+"enableK8sTokenAuth needs mode token and rayVersion 2.55.0 or later")

	tolerant, legacy := spec.GcsFaultToleranceOptions != nil, s.Meta.Annotations["ray.io/ft-enabled"] != ""
	w.when(tolerant && legacy, s.path.Child("gcsFaultToleranceOptions"), rejects+"remove the annotation ray.io/ft-enabled, which it replaces")
	w.when(hasEnv("RAY_REDIS_ADDRESS") && (tolerant || !legacy), env, rejects+"move RAY_REDIS_ADDRESS to gcsFaultToleranceOptions.redisAddress")
	w.when(tolerant && (hasEnv("REDIS_PASSWORD") || head.Params["redis-password"] != ""), env, rejects+"move the Redis password to gcsFaultToleranceOptions.redisPassword")
	w.when(hasEnv("REDIS_USERNAME") || head.Params["redis-username"] != "", env, rejects+"move the Redis user to gcsFaultToleranceOptions.redisUsername")
	w.when(rayspec.Autoscales(s.Spec) && spec.AutoscalerOptions != nil && spec.AutoscalerOptions.Version != nil && hasEnv("RAY_enable_autoscaler_v2"), env,
		rejects+"remove RAY_enable_autoscaler_v2, which autoscalerOptions.version replaces")
	return w
}

func (s Subject) groupWarnings(g group) []finding {
	var w collector
	resources, params := s.Spec.HeadGroupSpec.Resources, g.path.Child("rayStartParams")
	if g.worker != nil {
		resources = g.worker.Resources
		w.when(rayspec.Autoscales(s.Spec) && ptr.Deref(g.worker.Suspend, false), g.path.Child("suspend"), rejects+"an autoscaled group cannot be suspended; set maxReplicas to 0")
		w.when(ptr.Deref(g.worker.MinReplicas, 0) < 0 || ptr.Deref(g.worker.MaxReplicas, 0) < 0, g.path, rejects+"make minReplicas and maxReplicas 0 or more")
	}
	_, hasLabels := g.Params["labels"]
	w.when(hasLabels, params.Key("labels"), rejects+"move it to the group's own field labels")
	w.when(len(resources) > 0 && g.Params["num-cpus"]+g.Params["num-gpus"]+g.Params["memory"]+g.Params["resources"] != "", params,
		rejects+"give resources either here or in the group's field resources")
	v2 := rayspec.Autoscales(s.Spec) && s.Spec.AutoscalerOptions != nil && ptr.Deref(s.Spec.AutoscalerOptions.Version, "") == rayv1.AutoscalerVersionV2
	w.when(v2 && g.Pod.RestartPolicy != "" && g.Pod.RestartPolicy != corev1.RestartPolicyNever, g.podPath().Child("restartPolicy"),
		rejects+"with autoscaler v2, set it to Never or leave it out")
	return w
}
