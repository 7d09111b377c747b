// Package survey gathers Ray objects and what is around them, from a cluster or from files, for check and audit.
package survey

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/plugin/preview"
	"github.com/rayguard/rayguard/internal/rayobject"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// Survey is all that was found.
type Survey struct {
	Subjects   []rayobject.Object
	Namespaces map[string]*Namespace
	Callers    []preview.Caller
	Policies   []v1alpha1.RayGuardPolicy
}

// Namespace holds what bears on the clusters in it.
type Namespace struct {
	// Meta is nil where the namespace's labels are not known.
	Meta *metav1.ObjectMeta
	// Surroundings has only the Services and routes.
	Surroundings    preview.Surroundings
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

// Around returns a subject's surroundings.
func (s *Survey) Around(subject rayobject.Object) preview.Surroundings {
	n := s.namespace(subject.Meta.Namespace)
	around := n.Surroundings
	around.Namespace = ptr.Deref(n.Meta, metav1.ObjectMeta{})
	around.Callers = s.Callers
	for i := range n.NetworkPolicies {
		around.NetworkPolicies = append(around.NetworkPolicies, &n.NetworkPolicies[i])
	}
	for _, pod := range n.RayPods {
		if rayspec.IsNode(&pod) && pod.Labels[names.LabelRayCluster] == subject.Meta.Name {
			around.Pods = append(around.Pods, pod)
		}
	}
	if i := slices.IndexFunc(n.Accesses, func(access v1alpha1.RayAccess) bool { return access.Name == subject.Meta.Name }); i >= 0 {
		around.Status = n.Accesses[i].Status
	}
	return around
}

func (s *Survey) addCaller(kind string, workload metav1.Object, pod *corev1.PodTemplateSpec) {
	if caller, matters := preview.NewCaller(kind, workload, pod); matters {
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
