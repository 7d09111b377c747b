package survey

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/plugin/manifest"
	"github.com/rayguard/rayguard/internal/plugin/mention"
	"github.com/rayguard/rayguard/internal/plugin/preview"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Add takes the objects of one file, and gives namespace to those that have none. Call Index after the last file.
func (s *Survey) Add(objects []manifest.Object, namespace string) error {
	for i, object := range objects {
		objects[i] = manifest.Object{} // Its text is no longer needed.
		object.Namespace = cmp.Or(object.Namespace, namespace)
		if err := s.add(object); err != nil {
			return err
		}
	}
	return nil
}

func (s *Survey) add(o manifest.Object) error {
	if err := s.addByKind(o); err != nil {
		return fmt.Errorf("the %s: %w", strings.TrimSpace(o.Kind+" "+o.Name), err)
	}
	return nil
}

func (s *Survey) addByKind(o manifest.Object) error {
	n := s.namespace(o.Namespace)
	switch o.Group() + "/" + o.Kind {
	case "ray.io/RayCluster", "ray.io/RayJob", "ray.io/RayService", "ray.io/RayCronJob":
		return s.addSubject(o, nil)
	case "rayguard.io/RayGuardPolicy":
		return s.addPolicy(o)
	case "rayguard.io/RayAccess":
		return decode(o, func(access *v1alpha1.RayAccess) { n.Accesses[o.Name] = access.Status })
	case "/Namespace":
		return decode(o, func(namespace *corev1.Namespace) { s.namespace(o.Name).Meta = &namespace.ObjectMeta })
	case "/Service":
		return decode(o, s.addService)
	case "networking.k8s.io/NetworkPolicy":
		return decode(o, func(policy *networkingv1.NetworkPolicy) { n.policies.add(policy, policy.Spec.PodSelector.MatchLabels) })
	case "networking.k8s.io/Ingress":
		return decode(o, func(ingress *networkingv1.Ingress) {
			s.backends = append(s.backends, preview.BackendsOfIngress(ingress)...)
		})
	case "route.openshift.io/Route", "/Route":
		return decode(o, func(route *routev1.Route) { s.backends = append(s.backends, preview.BackendsOfRoute(route)...) })
	case "/Pod":
		return s.addPod(o)
	}
	switch {
	case slices.Contains(preview.MonitorKinds, o.Kind):
		monitor := &preview.Monitor{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, SelectsByRaysLabels: bytes.Contains(o.Raw, []byte("ray.io/"))}
		s.monitors = append(s.monitors, monitor)
		_, err := lenient.Unmarshal(o.Raw, monitor)
		return err
	case isIrrelevant(o):
		return nil
	case isMisspelt(o): // Passing over it would make the preview look clean.
		return fmt.Errorf("there is no kind %q in the apiVersion %q: correct them, as in RayCluster and ray.io/v1, or RayGuardPolicy and %s",
			o.Kind, o.APIVersion, v1alpha1.GroupVersion)
	default:
		return s.search(o)
	}
}

// decode passes over values that cannot be read, as they are no concern of ours.
func decode[T any, P interface {
	*T
	metav1.Object
}](object manifest.Object, use func(*T)) error {
	decoded := P(new(T))
	_, err := lenient.Unmarshal(object.Raw, decoded)
	decoded.SetNamespace(object.Namespace)
	decoded.SetName(object.Name)
	decoded.SetManagedFields(nil)
	use(decoded)
	return err
}

func (s *Survey) addService(service *corev1.Service) {
	s.services[client.ObjectKeyFromObject(service)] = service
	if len(service.Spec.Selector) > 0 {
		s.namespace(service.Namespace).services.add(service, service.Spec.Selector)
	}
}

func (s *Survey) addPolicy(o manifest.Object) error {
	if o.APIVersion != v1alpha1.GroupVersion.String() {
		return fmt.Errorf("there is no apiVersion %q: write %s", o.APIVersion, v1alpha1.GroupVersion)
	}
	if o.Name == "" {
		return errors.New("it has no metadata.name: give it one, such as default")
	}
	var policy v1alpha1.RayGuardPolicy
	err := yaml.UnmarshalStrict(o.Raw, &policy) // A misspelt field would make the preview wrong.
	s.Policies = append(s.Policies, policy)
	return err
}

func (s *Survey) addSubject(o manifest.Object, holder *Holder) error {
	object, err := rayobject.Decode(o.Kind, o.Raw)
	if err != nil {
		return err
	}
	object.Meta.Namespace = o.Namespace
	object.Meta.ManagedFields = nil
	delete(object.Meta.Annotations, corev1.LastAppliedConfigAnnotation)
	switch {
	case holder != nil:
		object.Meta.Name = o.Name
		object.Unreadable = nil // Its holder may fill in placeholders.
	case object.Meta.Name == "" && object.Meta.GenerateName != "":
		object.Meta.Name = object.Meta.GenerateName + "xxxxx"
	}

	mentions, err := mention.InRayObject(o)
	subject := Subject{Object: object, Holder: holder}
	if object.Spec != nil && !object.Ended {
		subject.caller = preview.ClusterAsCaller(o.Kind, &object.Meta, mentions)
		s.callers = append(s.callers, subject.caller)
	}
	s.Subjects = append(s.Subjects, subject)
	s.clusters.Insert(types.NamespacedName{Namespace: o.Namespace, Name: object.Meta.Name})
	return err
}

func (s *Survey) addPod(o manifest.Object) error {
	podLabels := labels.Set(o.Labels)
	cluster := podLabels[names.LabelRayCluster]
	if cluster != "" || podLabels.Has(names.LabelRayNodeType) || podLabels.Has(names.LabelRayNode) {
		n := s.namespace(o.Namespace)
		if err := decode(o, func(pod *corev1.Pod) { n.RayPods[cluster] = append(n.RayPods[cluster], *pod) }); err != nil {
			return err
		}
	}
	isKnownNode := podLabels.Has(names.LabelRayNodeType) && s.clusters.Has(types.NamespacedName{Namespace: o.Namespace, Name: cluster})
	if isKnownNode || podLabels.Has(names.LabelProxy) {
		return nil
	}
	return s.search(o)
}

// search looks for addresses, routes and Ray specs in an object of any kind.
func (s *Survey) search(o manifest.Object) error {
	mentions, err := mention.In(o)
	if err != nil {
		return err
	}
	if !isUnderstood(o) || mentions.IsIncomplete {
		s.NotUnderstood[o.Kind] = append(s.NotUnderstood[o.Kind], o.Name)
	}
	if !isBuiltIn(o.Group()) {
		for _, reference := range mentions.References {
			s.backends = append(s.backends, preview.Backend{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Reference: reference})
		}
	}
	for _, spec := range mentions.Specs {
		if err := s.addSubject(spec.Object, &Holder{Kind: o.Kind, Name: o.Name, Path: spec.Path.String()}); err != nil {
			return err
		}
	}

	switch caller := preview.NewCaller(o, mentions); {
	case o.Kind == "ConfigMap":
		s.configMaps[types.NamespacedName{Namespace: o.Namespace, Name: o.Name}] = mentions.Addresses
	case caller.Matters() && !isMadeByKubeRay(o):
		s.callers = append(s.callers, caller)
	}
	return nil
}

// isMadeByKubeRay is true for a submitter, and for a copy of a cluster's templates such as Kueue's.
func isMadeByKubeRay(o manifest.Object) bool {
	return o.Controller != nil && strings.HasPrefix(o.Controller.APIVersion, "ray.io/") && !labels.Set(o.Labels).Has(names.LabelRayNodeType)
}

// withPods are Kubernetes' own kinds that can call something, with the ConfigMaps that they read.
var withPods = sets.New("Pod", "ConfigMap", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob")

func isBuiltIn(group string) bool {
	return !strings.Contains(group, ".") || (strings.HasSuffix(group, ".k8s.io") && group != gatewayv1.GroupName)
}

func isUnderstood(o manifest.Object) bool {
	return clientgoscheme.Scheme.Recognizes(o.GroupVersionKind()) || o.Group() == gatewayv1.GroupName
}

// isIrrelevant is true for Secrets too, which are never read.
func isIrrelevant(o manifest.Object) bool {
	isPlumbing := isBuiltIn(o.Group()) && isUnderstood(o) && !withPods.Has(o.Kind)
	return isPlumbing || slices.Contains([]string{"CustomResourceDefinition", "RayAccessKey", "RayAccessRevocation", "RayGuardSession", "RayGuardSite"}, o.Kind)
}

// isMisspelt is for an object of no known kind. It reports whether that looks like one of KubeRay's or rayguard's.
func isMisspelt(o manifest.Object) bool {
	kind := strings.ToLower(o.Kind)
	hasOurGroup := o.Group() == v1alpha1.GroupVersion.Group || o.Group() == rayv1.GroupVersion.Group
	hasOurName := strings.HasPrefix(kind, "rayguard") || names.ResourceOf(kind) != "" || kind == "raycronjob"
	return hasOurGroup || hasOurName
}
