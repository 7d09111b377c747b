package rayspec

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// maxText is longer than any valid name. The API server takes some fields at any length.
const maxText = 256

// readParams are the rayStartParams that this package reads.
var readParams = append([]string{"metrics-export-port", "include-dashboard", "dashboard-host", "node-ip-address"}, codePortParams...)

// TrimCluster returns the part of a cluster that this package reads. Caches
// hold only that, and a change to anything else is no reason to reconcile.
func TrimCluster(full *rayv1.RayCluster) *rayv1.RayCluster {
	full = WithinLimits(full)
	spec := &full.Spec
	head := &full.Spec.HeadGroupSpec
	cluster := &rayv1.RayCluster{
		ObjectMeta: TrimMeta(full),
		Spec: rayv1.RayClusterSpec{
			RayVersion:              clip(spec.RayVersion),
			AuthOptions:             spec.AuthOptions,
			Suspend:                 spec.Suspend,
			IdleSuspend:             spec.IdleSuspend,
			ManagedBy:               spec.ManagedBy,
			EnableInTreeAutoscaling: spec.EnableInTreeAutoscaling,
			TLSOptions:              spec.TLSOptions,
			HeadGroupSpec: rayv1.HeadGroupSpec{
				Template:       trimTemplate(Head(spec)),
				EnableIngress:  head.EnableIngress,
				HeadService:    head.HeadService,
				RayStartParams: Pick(head.RayStartParams, readParams...),
				ServiceType:    head.ServiceType,
			},
		},
	}
	cluster.Annotations = trimAnnotations(full.Annotations)
	if CollectsDependents(full) {
		cluster.Finalizers = []string{metav1.FinalizerDeleteDependents}
	}
	if options := spec.AutoscalerOptions; options != nil && trimEnv(options.Env) != nil {
		cluster.Spec.AutoscalerOptions = &rayv1.AutoscalerOptions{Env: trimEnv(options.Env)}
	}
	if spec.NetworkPolicy != nil {
		cluster.Spec.NetworkPolicy = &rayv1.NetworkPolicyConfig{Mode: spec.NetworkPolicy.Mode}
	}
	cluster.Spec.WorkerGroupSpecs = trimWorkerGroups(Groups(spec)[1:])
	if HeadUp(full) {
		cluster.Status.Conditions = []metav1.Condition{{Type: string(rayv1.HeadPodReady), Status: metav1.ConditionTrue}}
	}
	SetFailure(cluster, replicaFailure(full))
	return cluster
}

// trimWorkerGroups lets a few groups stand for hundreds, since they mostly differ in what is dropped here.
func trimWorkerGroups(groups []Group) []rayv1.WorkerGroupSpec {
	var kept []rayv1.WorkerGroupSpec
	var groupNames [][]string
	indexOf := map[string]int{}
	for _, group := range groups {
		trimmed := rayv1.WorkerGroupSpec{Template: trimTemplate(group), RayStartParams: Pick(group.Params, readParams...)}
		key, _ := json.Marshal(trimmed) //nolint:errchkjson // It holds only strings and numbers.
		i, seen := indexOf[string(key)]
		if !seen {
			i = len(kept)
			indexOf[string(key)] = i
			kept = append(kept, trimmed)
			groupNames = append(groupNames, nil)
		}
		groupNames[i] = append(groupNames[i], group.Names)
	}
	for i := range kept {
		kept[i].GroupName = strings.Join(groupNames[i], ",")
	}
	return slices.Clone(kept) // Without spare capacity.
}

// trimTemplate returns the part of a group's template that this package reads. Of an image, it keeps only whether it is Ray's, and which version.
func trimTemplate(group Group) corev1.PodTemplateSpec {
	full := group.Pod
	trimContainers := func(containers []corev1.Container) (kept []corev1.Container) {
		for i := range containers {
			container := corev1.Container{Name: containers[i].Name, Ports: containers[i].Ports, Command: trimCommand(&containers[i])}
			if containers[i].Image == group.Ray().Image {
				container.Image = "ray:" + ImageVersion(group.Ray().Image)
			}
			kept = append(kept, container)
		}
		return slices.Clip(kept)
	}
	pod := corev1.PodSpec{
		HostNetwork:                  full.HostNetwork,
		Subdomain:                    clip(full.Subdomain),
		ServiceAccountName:           full.ServiceAccountName,
		AutomountServiceAccountToken: full.AutomountServiceAccountToken,
		Containers:                   trimContainers(full.Containers),
		InitContainers:               trimContainers(full.InitContainers),
	}
	if len(pod.Containers) > 0 {
		pod.Containers[0].Env = trimEnv(group.Ray().Env)
	}
	if len(group.Ray().EnvFrom) > 0 { // Only whether there are any.
		pod.Containers[0].EnvFrom = []corev1.EnvFromSource{{}}
	}
	for _, volume := range full.Volumes {
		if volume.Name == CodeFlareProxyVolume || volume.Name == CodeFlareCAVolume {
			pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volume.Name})
		}
	}
	// Others' NetworkPolicies may select pods by any label.
	return corev1.PodTemplateSpec{Spec: pod, ObjectMeta: metav1.ObjectMeta{
		Labels:      group.PodLabels(),
		Annotations: Pick(group.Meta.Annotations, append([]string{AnnotationLinkerd, istioInject, annotationScrape}, NetworkAnnotations...)...),
	}}
}

func trimEnv(all []corev1.EnvVar) (kept []corev1.EnvVar) {
	for _, variable := range all {
		if IsTLSVariable(variable.Name) || variable.Name == EnvAuthMode || variable.Name == envPrometheusHost {
			kept = append(kept, variable)
		}
	}
	return kept
}

// TrimJob returns the part of a RayJob that rayguard reads. Its size is bounded.
func TrimJob(full *rayv1.RayJob) *rayv1.RayJob {
	job := &rayv1.RayJob{ObjectMeta: TrimMeta(full)}
	job.Generation = full.Generation // Its record follows each edit.
	job.Annotations = trimAnnotations(full.Annotations)
	job.Spec.ClusterSelector = Pick(full.Spec.ClusterSelector, names.LabelRayCluster)
	job.Status.RayClusterName = clip(full.Status.RayClusterName)
	job.Status.JobId = clip(full.Status.JobId)
	if creator := full.Annotations[names.AnnotationCreatedBy]; creator != "" {
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, names.AnnotationCreatedBy, clip(creator))
	}
	if !HasSubmitter(full) {
		job.Spec.SubmissionMode = rayv1.HTTPMode
	}
	// What a job goes through while it runs is no reason to reconcile.
	status := &full.Status
	if rayv1.IsJobTerminal(status.JobStatus) {
		job.Status.JobStatus = status.JobStatus
	}
	switch status.JobDeploymentStatus {
	case rayv1.JobDeploymentStatusComplete, rayv1.JobDeploymentStatusFailed, rayv1.JobDeploymentStatusValidationFailed:
		trouble := JobTrouble(full)
		job.Status.JobDeploymentStatus = status.JobDeploymentStatus
		job.Status.JobStatus = rayv1.JobStatus(clip(string(status.JobStatus)))
		job.Status.EndTime = status.EndTime
		job.Status.DashboardURL = clip(status.DashboardURL)
		job.Status.Reason = rayv1.JobFailedReason(trouble.Reason)
		job.Status.Message = cmp.Or(trouble.Message, LastWords(status.Message))
	case rayv1.JobDeploymentStatusSuspended:
		job.Status.JobDeploymentStatus = status.JobDeploymentStatus
	}
	return job
}

// TrimService returns the part of a RayService that rayguard reads. Its size is bounded.
func TrimService(full *rayv1.RayService) *rayv1.RayService {
	service := &rayv1.RayService{ObjectMeta: TrimMeta(full)}
	service.Annotations = trimAnnotations(full.Annotations)
	service.Spec.ServeConfigV2 = trimServeConfig(full.Spec.ServeConfigV2)
	if len(full.Spec.ServeConfigV2) > MaxServeConfigBytes {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, names.AnnotationPastLimits, "true")
	}
	service.Status.ActiveServiceStatus.RayClusterName = clip(full.Status.ActiveServiceStatus.RayClusterName)
	service.Status.PendingServiceStatus.RayClusterName = clip(full.Status.PendingServiceStatus.RayClusterName)
	service.Status.PendingServiceStatus.TrafficRoutedPercent = full.Status.PendingServiceStatus.TrafficRoutedPercent
	service.Spec.Suspend = full.Spec.Suspend
	if failed := failedServiceCondition(full); failed != nil {
		service.Status.Conditions = []metav1.Condition{*failed}
	}
	return service
}

// IssuerStatus returns the status of the init container that issues pod's certificate, or nil.
func IssuerStatus(pod *corev1.Pod) *corev1.ContainerStatus {
	for i, status := range pod.Status.InitContainerStatuses {
		if status.Name == names.IssuerContainer {
			return &pod.Status.InitContainerStatuses[i]
		}
	}
	return nil
}

// TrimMeta keeps an object's identity, times and controller. Its size is bounded.
func TrimMeta(full metav1.Object) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Name:              full.GetName(),
		Namespace:         full.GetNamespace(),
		UID:               full.GetUID(),
		ResourceVersion:   full.GetResourceVersion(),
		CreationTimestamp: full.GetCreationTimestamp(),
		DeletionTimestamp: full.GetDeletionTimestamp(),
	}
	if owner := metav1.GetControllerOfNoCopy(full); owner != nil {
		meta.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: clip(owner.APIVersion),
			Kind:       clip(owner.Kind),
			Name:       clip(owner.Name),
			UID:        types.UID(clip(string(owner.UID))),
			Controller: owner.Controller,
		}}
	}
	return meta
}

// Pick returns the entries at keys, with values of a bounded length.
func Pick(from map[string]string, keys ...string) map[string]string {
	var picked map[string]string
	for _, key := range keys {
		if value, ok := from[key]; ok {
			if picked == nil {
				picked = map[string]string{}
			}
			picked[key] = clip(value)
		}
	}
	return picked
}

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.Clone(text[:maxText])
}
