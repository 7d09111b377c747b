package admit

import (
	"cmp"
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// advice is about what KubeRay itself may not accept. It needs a spec that is not trimmed.
func advice(o rayobject.Object) findings.Problems {
	perGroup := findings.PerGroup(o, func(g rayobject.Group) findings.Problems { return groupWarnings(o, g) })
	return slices.Concat(featureGateWarnings(o), versionWarnings(o), perGroup)
}

func featureGateWarnings(o rayobject.Object) findings.Problems {
	var found findings.Problems
	gated := func(used bool, at *field.Path, gate string) {
		found.AddIf(used, at, "KubeRay will not start this cluster unless its feature gate "+gate+" is on; ask an admin, or remove it")
	}
	gated(o.Spec.NetworkPolicy != nil, o.Path.Child("networkPolicy"), "RayClusterNetworkPolicy")
	gated(o.Spec.TLSOptions != nil, o.Path.Child("tlsOptions"), "RayClusterMTLS")
	gated(o.Spec.HistoryServerOptions != nil, o.Path.Child("historyServerOptions"), "RayClusterHistoryServer")
	if tolerance := o.Spec.GcsFaultToleranceOptions; tolerance != nil {
		at := o.Path.Child("gcsFaultToleranceOptions")
		gated(tolerance.Backend == rayv1.GcsFTBackendRocksDB, at.Child("backend"), "GCSFaultToleranceEmbeddedStorage")
		gated(tolerance.ActivePassiveHeadOptions != nil && ptr.Deref(tolerance.ActivePassiveHeadOptions.Enabled, false),
			at.Child("activePassiveHeadOptions"), "GCSFaultToleranceActivePassiveHead")
	}
	for i := range o.Spec.WorkerGroupSpecs {
		gated(len(o.Spec.WorkerGroupSpecs[i].LabelRefs) > 0, o.Path.Child("workerGroupSpecs").Index(i).Child("labelRefs"), "NodeLabelDelivery")
	}
	return found
}

const rejects = "KubeRay may reject this, depending on its version: "

func versionWarnings(o rayobject.Object) findings.Problems {
	var found findings.Problems
	spec := o.Spec
	head := rayspec.Head(o.Spec)
	hasEnv := func(name string) bool {
		return slices.ContainsFunc(head.Ray().Env, func(e corev1.EnvVar) bool { return e.Name == name })
	}
	env := o.Path.Child("headGroupSpec", "template", "spec", "containers").Index(0).Child("env")
	tokenMode := spec.AuthOptions != nil && spec.AuthOptions.Mode == rayv1.AuthModeToken
	found.AddIf(tokenMode && !rayspec.IsAtLeast(spec.RayVersion, rayspec.FirstWithTokenMode), o.Path.Child("rayVersion"), rejects+"token mode needs it set to 2.52.0 or later")
	kubernetesTokens := rayspec.AuthOf(&rayv1.RayCluster{Spec: *spec}).KubernetesTokens
	found.AddIf(kubernetesTokens && (!tokenMode || !rayspec.IsAtLeast(spec.RayVersion, "2.55.0")), o.Path.Child("authOptions"),
		rejects+"enableK8sTokenAuth needs mode token and rayVersion 2.55.0 or later")

	tolerant := spec.GcsFaultToleranceOptions != nil
	legacy := o.Meta.Annotations["ray.io/ft-enabled"] != ""
	found.AddIf(tolerant && legacy, o.Path.Child("gcsFaultToleranceOptions"),
		rejects+"remove the annotation ray.io/ft-enabled, which it replaces")
	found.AddIf(hasEnv("RAY_REDIS_ADDRESS") && (tolerant || !legacy), env,
		rejects+"move RAY_REDIS_ADDRESS to gcsFaultToleranceOptions.redisAddress")
	found.AddIf(tolerant && (hasEnv("REDIS_PASSWORD") || head.Params["redis-password"] != ""), env,
		rejects+"move the Redis password to gcsFaultToleranceOptions.redisPassword")
	found.AddIf(hasEnv("REDIS_USERNAME") || head.Params["redis-username"] != "", env,
		rejects+"move the Redis user to gcsFaultToleranceOptions.redisUsername")

	setsAutoscalerVersion := rayspec.Autoscales(spec) && spec.AutoscalerOptions != nil && spec.AutoscalerOptions.Version != nil
	found.AddIf(setsAutoscalerVersion && hasEnv("RAY_enable_autoscaler_v2"), env,
		rejects+"remove RAY_enable_autoscaler_v2, which autoscalerOptions.version replaces")
	return found
}

func groupWarnings(o rayobject.Object, g rayobject.Group) findings.Problems {
	var found findings.Problems
	resources := o.Spec.HeadGroupSpec.Resources
	params := g.Path.Child("rayStartParams")
	if g.Worker != nil {
		resources = g.Worker.Resources
		found.AddIf(rayspec.Autoscales(o.Spec) && ptr.Deref(g.Worker.Suspend, false), g.Path.Child("suspend"),
			rejects+"an autoscaled group cannot be suspended; set maxReplicas to 0")
		found.AddIf(ptr.Deref(g.Worker.MinReplicas, 0) < 0 || ptr.Deref(g.Worker.MaxReplicas, 0) < 0, g.Path,
			rejects+"make minReplicas and maxReplicas 0 or more")
	}
	_, hasLabels := g.Params["labels"]
	found.AddIf(hasLabels, params.Key("labels"), rejects+"move it to the group's own field labels")
	resourcesInParams := cmp.Or(g.Params["num-cpus"], g.Params["num-gpus"], g.Params["memory"], g.Params["resources"]) != ""
	found.AddIf(len(resources) > 0 && resourcesInParams, params,
		rejects+"give resources either here or in the group's field resources")
	autoscaler := o.Spec.AutoscalerOptions
	v2 := rayspec.Autoscales(o.Spec) && autoscaler != nil && ptr.Deref(autoscaler.Version, "") == rayv1.AutoscalerVersionV2
	found.AddIf(v2 && g.Pod.RestartPolicy != "" && g.Pod.RestartPolicy != corev1.RestartPolicyNever, g.PodPath().Child("restartPolicy"),
		rejects+"with autoscaler v2, set it to Never or leave it out")
	return found
}
