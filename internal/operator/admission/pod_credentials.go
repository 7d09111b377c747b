package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// submitterContainer is the one that KubeRay adds to the head of a RayJob in SidecarMode.
const submitterContainer = "ray-job-submitter"

// accountMountPath is where Kubernetes puts the token of a pod's ServiceAccount.
const accountMountPath = "/var/run/secrets/kubernetes.io/serviceaccount"

// credentialsPatch gives each container of a Ray pod the tokens that it needs, and no others. It changes pod to match.
func credentialsPatch(
	ctx context.Context, v *cache.View, cluster *rayv1.RayCluster, asked rayspec.OwnerOptions, pod *corev1.Pod,
) ([]jsonpatch.Operation, error) {
	ops := RayTokenPatch(pod, &cluster.Spec, asked)
	hasAutoscaler := rayspec.IsHead(pod) && rayspec.Container(pod.Spec.Containers, rayspec.AutoscalerContainer) != nil
	// Under enableK8sTokenAuth, Ray itself calls the API server.
	if !hasAutoscaler || rayspec.AutoscalerAccount(&cluster.Spec) != "" || rayspec.AuthOf(cluster).KubernetesTokens {
		return ops, nil
	}
	var account corev1.ServiceAccount
	err := v.Live.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: rayspec.HeadAccount(cluster)}, &account)
	if err != nil || rayspec.ClusterUID(&account) == "" { // KubeRay also uses an account of this name that the owner made.
		return ops, client.IgnoreNotFound(err)
	}
	return append(ops, AccountPatch(pod, rayspec.Head(&cluster.Spec))...), nil
}

// containerPaths maps each container of a pod to its place in a patch.
func containerPaths(pod *corev1.Pod) map[*corev1.Container]string {
	paths := map[*corev1.Container]string{}
	for i := range pod.Spec.InitContainers {
		paths[&pod.Spec.InitContainers[i]] = fmt.Sprint("/spec/initContainers/", i)
	}
	for i := range pod.Spec.Containers {
		paths[&pod.Spec.Containers[i]] = fmt.Sprint("/spec/containers/", i)
	}
	return paths
}

// RayTokenPatch gives Ray's token to the containers that talk to Ray, and that KubeRay leaves out. It changes pod to match.
func RayTokenPatch(pod *corev1.Pod, spec *rayv1.RayClusterSpec, asked rayspec.OwnerOptions) []jsonpatch.Operation {
	ray := rayspec.RayContainer(pod, spec)
	if ray == nil || rayspec.TokenVariables(ray) == nil {
		return nil
	}
	var ops patch
	paths := containerPaths(pod)
	for _, container := range rayspec.RayClients(pod, ray, spec, asked) {
		mode := slices.IndexFunc(container.Env, func(e corev1.EnvVar) bool { return e.Name == rayspec.EnvAuthMode })
		if mode >= 0 && container.Name == submitterContainer && container.Env[mode].Value != "token" {
			// KubeRay wrote this container before the cluster had its token.
			container.Env[mode].Value = "token"
			ops.replace(fmt.Sprintf("%s/env/%d", paths[container], mode), container.Env[mode])
		}
		if mode < 0 || container.Env[mode].Value == "token" {
			container.Env = addMissing(&ops, paths[container]+"/env", container.Env, rayspec.TokenVariables(ray), envName)
		}
	}
	return ops
}

// AccountPatch takes the token of a head's ServiceAccount from the containers of its template, which run jobs and the owner's programs.
// The autoscaler keeps it, and so does what other webhooks have added. It changes pod to match.
func AccountPatch(pod *corev1.Pod, template rayspec.Group) []jsonpatch.Operation {
	var ops patch
	paths := containerPaths(pod)
	fromTemplate := sets.New[string]()
	for container := range template.Containers() {
		fromTemplate.Insert(container.Name)
	}
	isAutomatic := func(mount corev1.VolumeMount) bool {
		return mount.MountPath == accountMountPath && strings.HasPrefix(mount.Name, "kube-api-access-")
	}
	for container := range rayspec.ContainersOf(&pod.Spec) {
		if i := slices.IndexFunc(container.VolumeMounts, isAutomatic); i >= 0 && fromTemplate.Has(container.Name) {
			ops = append(ops, jsonpatch.NewOperation("remove", fmt.Sprintf("%s/volumeMounts/%d", paths[container], i), nil))
			container.VolumeMounts = slices.Delete(container.VolumeMounts, i, i+1)
		}
	}
	if len(ops) > 0 { // Or the API server would mount it again after this webhook.
		pod.Spec.AutomountServiceAccountToken = new(false)
		ops.add("/spec/automountServiceAccountToken", false)
	}
	return ops
}
