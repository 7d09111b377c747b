// Package survey gathers Ray objects and what is around them, from a cluster or from files, for check and audit.
package survey

import (
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/findings"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// Survey is all that was found.
type Survey struct {
	Subjects   []findings.Subject
	Namespaces map[string]*Namespace
	Callers    []findings.Caller
	Policies   []v1alpha1.RayGuardPolicy
}

// Namespace holds what bears on the clusters in it.
type Namespace struct {
	// Meta is nil where the namespace's labels are not known.
	Meta *metav1.ObjectMeta
	// Surroundings has no pods or callers.
	Surroundings    findings.Surroundings
	RayPods         []corev1.Pod
	NetworkPolicies []networkingv1.NetworkPolicy
	Accesses        []v1alpha1.RayAccess
	// Hidden names the kinds that the user may not list.
	Hidden []string
}

func (s *Survey) namespace(name string) *Namespace {
	if s.Namespaces == nil {
		s.Namespaces = map[string]*Namespace{}
	}
	if s.Namespaces[name] == nil {
		s.Namespaces[name] = &Namespace{}
	}
	return s.Namespaces[name]
}

// Around completes subject with what its namespace holds, and returns its surroundings.
func (s *Survey) Around(subject findings.Subject) (findings.Subject, findings.Surroundings) {
	n := s.namespace(subject.Meta.Namespace)
	if n.Meta != nil {
		subject.Namespace = *n.Meta
	}
	for i := range n.NetworkPolicies {
		if policy := &n.NetworkPolicies[i]; !findings.IsOwnPolicy(policy) {
			subject.OtherPolicies = append(subject.OtherPolicies, policy)
		}
	}
	around := n.Surroundings
	own := slices.DeleteFunc(slices.Clone(n.RayPods), func(pod corev1.Pod) bool { return pod.Labels[names.LabelRayCluster] != subject.Meta.Name })
	around.Pods, around.Callers = rayspec.LivePods(&rayv1.RayCluster{ObjectMeta: subject.Meta}, own), s.Callers
	return subject, around
}

func (s *Survey) addCaller(kind string, workload metav1.Object, pod *corev1.PodTemplateSpec) {
	if caller, matters := findings.NewCaller(kind, workload, pod); matters {
		s.Callers = append(s.Callers, caller)
	}
}

// labelCallers gives each caller the labels of its namespace, once all namespaces are known.
func (s *Survey) labelCallers() {
	for i, caller := range s.Callers {
		if meta := s.namespace(caller.Namespace).Meta; meta != nil {
			s.Callers[i].NamespaceLabels = meta.Labels
		}
	}
}
