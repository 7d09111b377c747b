// Package raytoken decides whether a cluster gets Ray's token mode, which is the second barrier behind the NetworkPolicies.
// Admission, the status and check all ask it, so they cannot disagree. It does no I/O.
package raytoken

import (
	"cmp"
	"fmt"
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

const upgrade = "use Ray 2.52 or later"

// IsAdded reports whether admission would give the token mode to a new cluster.
func IsAdded(cluster *rayv1.RayCluster, settings *policy.Settings) bool {
	return !rayspec.AuthOf(cluster).TokenMode && obstacle(cluster, settings) == ""
}

// Predict returns the object as it would be after admission, or with the spec that its clusters would have then.
func Predict(object rayobject.Object, settings *policy.Settings) rayobject.Object {
	if object.Spec == nil || !IsAdded(&rayv1.RayCluster{ObjectMeta: object.Meta, Spec: *object.Spec}, settings) {
		return object
	}
	spec := *object.Spec
	spec.AuthOptions = new(ptr.Deref(spec.AuthOptions, rayv1.AuthOptions{}))
	spec.AuthOptions.Mode = rayv1.AuthModeToken
	spec.RayVersion = cmp.Or(spec.RayVersion, rayspec.Version(&spec))
	object.Spec = &spec
	return object
}

// WhyAbsent says why a cluster's head checks no token, and what to do about that. It is empty if the head should check one.
func WhyAbsent(cluster rayspec.Cluster, settings *policy.Settings) string {
	spec := &cluster.Ray.Spec
	if !rayspec.AuthOf(cluster.Ray).TokenMode {
		return cmp.Or(obstacle(cluster.Ray, settings), withoutObstacle(cluster.Ray))
	}
	if why := cmp.Or(turnedOff(spec), oldImage(spec)); why != "" || cluster.Auth.TokenMode {
		return why
	}
	return "the running head started without Ray's token mode; restart the cluster when its work allows, under KubeRay 1.5.1 or later"
}

func withoutObstacle(cluster *rayv1.RayCluster) string {
	if owner := rayspec.Parent(cluster); owner != nil {
		return fmt.Sprintf("only a new cluster gets Ray's token; when its work allows, have the %s %s make one", owner.Kind, owner.Name)
	}
	return "only a new cluster gets Ray's token, and only if no other Secret has its name; when its work allows, delete it and create it again"
}

// obstacle says why a new cluster without the token mode does not get it, with the remedy. It is empty if it does.
func obstacle(cluster *rayv1.RayCluster, settings *policy.Settings) string {
	spec := &cluster.Spec
	switch {
	case settings.APIs.LacksTokenMode:
		return "this KubeRay has no token mode; ask an admin for KubeRay 1.5.1 or later, with its CRDs"
	case !settings.AddsRayToken():
		return fmt.Sprintf("rayguard adds no token under the policy's %s; set authOptions.mode to token yourself", settings.TokenTurnedOffBy())
	case rayspec.ManagedElsewhere(spec):
		return "managedBy hands the cluster to another controller; give it a token where its pods run"
	default:
		return cmp.Or(turnedOff(spec), otherSignIn(cluster), versionObstacle(spec))
	}
}

func turnedOff(spec *rayv1.RayClusterSpec) string {
	if spec.AuthOptions != nil && spec.AuthOptions.Mode == rayv1.AuthModeDisabled {
		return "authOptions.mode is disabled; remove it"
	}
	overrides := func(env corev1.EnvVar) bool { return env.Name == rayspec.EnvAuthMode && env.Value != "token" }
	for _, group := range rayspec.Groups(spec) {
		if slices.ContainsFunc(group.Ray().Env, overrides) {
			return "a variable may turn Ray's token mode off; remove " + rayspec.EnvAuthMode
		}
	}
	return ""
}

// otherSignIn finds a proxy of someone else's in front of the dashboard, which a token would shut out.
func otherSignIn(cluster *rayv1.RayCluster) string {
	if rayspec.UnderOpenShiftAI(cluster) {
		return "OpenShift AI's proxy has no token of Ray's; set authOptions.mode to token if you do not use that proxy"
	}
	for container := range rayspec.Head(&cluster.Spec).Containers() {
		if rayspec.SignsUsersIn(container) {
			return fmt.Sprintf("the container %.63s does its own sign-in, and has no token of Ray's; remove it, or set authOptions.mode to token", container.Name)
		}
	}
	return ""
}

func oldImage(spec *rayv1.RayClusterSpec) string {
	tagged := rayspec.ImageVersion(rayspec.Head(spec).Ray().Image)
	switch {
	case tagged == "" || rayspec.IsAtLeast(tagged, rayspec.FirstWithTokenMode):
		return ""
	case rayspec.IsAtLeast(spec.RayVersion, rayspec.FirstWithTokenMode):
		return fmt.Sprintf("rayVersion says %.20s, but the image's tag says Ray %s, which has no token mode; %s", spec.RayVersion, tagged, upgrade)
	default:
		return fmt.Sprintf("Ray %s has no token mode; %s", tagged, upgrade)
	}
}

// versionObstacle lets rayVersion differ from the tag, as long as both have the token mode.
func versionObstacle(spec *rayv1.RayClusterSpec) string {
	if why := oldImage(spec); why != "" {
		return why
	}
	tagged := rayspec.ImageVersion(rayspec.Head(spec).Ray().Image)
	switch {
	case rayspec.IsAtLeast(cmp.Or(spec.RayVersion, tagged), rayspec.FirstWithTokenMode):
		return ""
	case tagged != "":
		return fmt.Sprintf("the image's tag says Ray %s, but KubeRay goes by rayVersion, which says %.20s; correct or remove rayVersion", tagged, spec.RayVersion)
	case !rayspec.IsAtLeast(spec.RayVersion, "0.0"):
		return "neither rayVersion nor the image's tag gives Ray's version; set rayVersion to a number, which must be 2.52.0 or later"
	default:
		return fmt.Sprintf("Ray %.20s has no token mode; %s, and say so in rayVersion", spec.RayVersion, upgrade)
	}
}

// WhyOnlyBarrier says why the NetworkPolicies cannot keep every stranger from a cluster, or is empty.
// kind is that of the object which holds its spec.
func WhyOnlyBarrier(kind string, cluster rayspec.Cluster, settings *policy.Settings) string {
	switch {
	case rayspec.ManagedElsewhere(&cluster.Ray.Spec):
		return ""
	case !settings.Network:
		return "the policy's network.enabled is false"
	case cluster.UsesHostNetwork():
		return "NetworkPolicies do not cover hostNetwork"
	case cluster.SecondNetwork() != "":
		return "NetworkPolicies do not cover its second network"
	case rayspec.OpensNodePorts(&cluster.Ray.Spec):
		return "its head's Service may get past NetworkPolicies"
	case kind != rayspec.KindRayCluster || rayspec.Parent(cluster.Ray) != nil || len(settings.Spec.Network.Peers.KubeRay) > 0:
		return "it admits KubeRay, which another tenant can misdirect"
	default:
		return ""
	}
}
