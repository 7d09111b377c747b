package audit

import (
	"maps"
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/plugin/survey"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// addPods accounts for the pods with Ray's labels that are not the nodes of an existing cluster.
// It returns the number of all with those labels.
func (r *Report) addPods(found *survey.Survey, namespace string, existing sets.Set[names.Cluster]) (count int) {
	byCluster := found.Namespaces[namespace].RayPods
	for _, name := range slices.Sorted(maps.Keys(byCluster)) {
		cluster := names.Cluster{Namespace: namespace, Name: name}
		var node *corev1.Pod
		for _, pod := range byCluster[name] {
			if rayspec.IsFinished(&pod) {
				continue
			}
			count++
			if name != "" && rayspec.IsNode(&pod) {
				node = &pod
			} else {
				r.addStray(found, &pod)
			}
		}
		if node != nil && !existing.Has(cluster) {
			r.addDeleted(found, cluster, node)
		}
	}
	r.Pods += count
	return count
}

// addDeleted audits a cluster of which only pods are left.
func (r *Report) addDeleted(found *survey.Survey, name names.Cluster, node *corev1.Pod) {
	meta := metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, UID: rayspec.ClusterUID(node)}
	c := newCluster(found, survey.Subject{Object: rayobject.OfCluster(&rayv1.RayCluster{ObjectMeta: meta})}, r)
	c.deleted = true
	c.audit()
	r.Clusters++
}

// addStray reports a pod that has Ray's labels, but that rayguard's NetworkPolicies do not select.
func (r *Report) addStray(found *survey.Survey, pod *corev1.Pod) {
	f := Finding{Namespace: pod.Namespace, Cluster: pod.Labels[names.LabelRayCluster], Kind: NotANode, Object: "Pod/" + pod.Name}
	switch {
	case pod.Labels[names.LabelRayNodeType] == "redis-cleanup": // KubeRay's own, which only calls Redis.
		return
	case f.Cluster != "":
		f.Detail = "the pod " + pod.Name + " is none of its nodes, but has its label, and so reaches all its ports"
		f.Remedy = "replace the label " + names.LabelRayCluster + " with " + names.LabelConnect
	case found.NetworkAround(pod).Isolates(isolation.PodOf(pod)):
		f.Detail = "the pod " + pod.Name + " has Ray's labels and no cluster, so only the namespace's own NetworkPolicies protect it"
	default:
		f.Kind = NotIsolated
		f.Detail = "the pod " + pod.Name + " has Ray's labels and no cluster, and no NetworkPolicy limits who reaches it"
		f.Remedy = "run it as a RayCluster, or give it a NetworkPolicy"
		r.Findings = append(r.Findings, f)
		return
	}
	r.Notes = append(r.Notes, f)
}

func (r *Report) addCoverage(found *survey.Survey, namespace string) {
	f := Finding{
		Namespace: namespace,
		Kind:      NoPolicy,
		Detail:    "no RayGuardPolicy selects this namespace",
		Remedy:    "label it for one, or widen one's namespaceSelector",
	}
	known, _ := found.LabelsOf(namespace)
	winner, _ := policy.Select(found.Policies, labels.Merge(known, labels.Set{corev1.LabelMetadataName: namespace}))
	isCovered := winner != nil
	if found.PoliciesAreHidden || known == nil {
		isCovered = isCovered || len(found.Namespaces[namespace].Accesses) > 0
		f.Detail = "it has no RayAccess, so probably " + f.Detail
	}
	if !isCovered {
		r.Notes = append(r.Notes, f)
	}
}
