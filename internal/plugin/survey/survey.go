// Package survey gathers Ray objects and what is around them, from a cluster or from files, for check and audit.
package survey

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/mention"
	"github.com/rayguard/rayguard/internal/plugin/preview"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// Survey is all that was found.
type Survey struct {
	Subjects   []Subject
	Namespaces map[string]*Namespace
	Policies   []v1alpha1.RayGuardPolicy
	// NotUnderstood names, by kind, the objects that were only searched.
	NotUnderstood map[string][]string
	// PoliciesAreHidden is set if the user may not list them.
	PoliciesAreHidden bool
	// OnlyNearby is set if the user may not list pods in all namespaces.
	OnlyNearby bool

	services   map[types.NamespacedName]*corev1.Service
	configMaps map[types.NamespacedName][]mention.Address
	callers    []*preview.Caller
	backends   []preview.Backend
	monitors   []*preview.Monitor
	// clusters are those among the subjects.
	clusters sets.Set[types.NamespacedName]

	// These are filled in by Index.
	scrapers, tools []*preview.Caller
}

// Subject is a Ray object.
type Subject struct {
	rayobject.Object
	// Holder is set where the spec is inside an object of another kind.
	Holder *Holder

	caller *preview.Caller
}

// Holder is an object with a Ray spec at Path.
type Holder struct{ Kind, Name, Path string }

// Namespace holds what bears on the clusters in it.
type Namespace struct {
	// Meta is nil where the namespace's labels are not known.
	Meta *metav1.ObjectMeta
	// RayPods are those with one of Ray's labels, by the name of their cluster, which may be empty.
	RayPods map[string][]corev1.Pod
	// Accesses holds the status of each RayAccess.
	Accesses map[string]v1alpha1.RayAccessStatus
	// Hidden names the kinds that the user may not list.
	Hidden []string

	services bySelector[*corev1.Service]
	policies bySelector[*networkingv1.NetworkPolicy]
	// These are by the name of the Service to which they lead.
	calls    map[string][]preview.Call
	backends map[string][]preview.Backend
}

// New returns one that holds nothing yet.
func New() *Survey {
	return &Survey{
		Namespaces:    map[string]*Namespace{},
		NotUnderstood: map[string][]string{},
		services:      map[types.NamespacedName]*corev1.Service{},
		configMaps:    map[types.NamespacedName][]mention.Address{},
		clusters:      sets.New[types.NamespacedName](),
	}
}

func (s *Survey) namespace(name string) *Namespace {
	if s.Namespaces[name] == nil {
		s.Namespaces[name] = &Namespace{
			RayPods:  map[string][]corev1.Pod{},
			Accesses: map[string]v1alpha1.RayAccessStatus{},
			calls:    map[string][]preview.Call{},
			backends: map[string][]preview.Backend{},
		}
	}
	return s.Namespaces[name]
}

// Around returns a subject's surroundings. Its work does not grow with the number of other objects.
func (s *Survey) Around(subject Subject) preview.Surroundings {
	n := s.namespace(subject.Meta.Namespace)
	around := preview.Surroundings{
		Namespace: ptr.Deref(n.Meta, metav1.ObjectMeta{}),
		Status:    n.Accesses[subject.Meta.Name],
		Calls:     n.calls,
		Backends:  n.backends,
		Self:      subject.caller,
		Scrapers:  s.scrapers,
		Tools:     s.tools,
		Monitors:  s.monitors,
		Directory: s,
	}
	for _, pod := range n.RayPods[subject.Meta.Name] {
		if rayspec.IsNode(&pod) {
			around.Pods = append(around.Pods, pod)
		}
	}
	if subject.Spec == nil {
		return around
	}

	cluster := subject.Cluster(around.Pods)
	pods := isolation.Pods(cluster, encryption.State{Plan: encryption.Plan{InUse: true}})
	around.NetworkPolicies = n.policies.maySelect(pods...)
	around.Services = n.services.maySelect(pods...)
	for _, name := range rayspec.HeadServices(cluster.Ray) { // These count even if they lead elsewhere.
		service := s.Service(types.NamespacedName{Namespace: subject.Meta.Namespace, Name: name})
		if service != nil && !slices.Contains(around.Services, service) {
			around.Services = append(around.Services, service)
		}
	}
	return around
}

// NetworkAround returns the policies that may select a pod.
func (s *Survey) NetworkAround(pod *corev1.Pod) reach.Network {
	return reach.Network{Policies: s.namespace(pod.Namespace).policies.maySelect(isolation.PodOf(pod))}
}

// Service returns nil for one that was not found.
func (s *Survey) Service(name types.NamespacedName) *corev1.Service { return s.services[name] }

// LabelsOf returns nil labels where those of a namespace are not known.
func (s *Survey) LabelsOf(namespace string) (found labels.Set, exists bool) {
	n := s.Namespaces[namespace]
	if n == nil || n.Meta == nil {
		return nil, n != nil
	}
	return labels.Merge(n.Meta.Labels, nil), true
}
