package survey

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/lenient"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/plugin/manifest"
	"github.com/rayguard/rayguard/internal/rayobject"
)

// Add takes the objects of a file. Those without a namespace get defaultNamespace.
func (s *Survey) Add(objects []manifest.Object, defaultNamespace string) error {
	for _, object := range objects {
		object.Namespace = cmp.Or(object.Namespace, defaultNamespace)
		if err := s.add(object); err != nil {
			return fmt.Errorf("the %s: %w", strings.TrimSpace(object.Kind+" "+object.Name), err)
		}
	}
	s.labelCallers()
	return nil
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
	use(decoded)
	return err
}

func appendTo[T any](list *[]T) func(*T) { return func(item *T) { *list = append(*list, *item) } }

func (s *Survey) add(o manifest.Object) error {
	n := s.namespace(o.Namespace)
	switch o.Group() + "/" + o.Kind {
	case "ray.io/RayCluster", "ray.io/RayJob", "ray.io/RayService", "ray.io/RayCronJob":
		subject, err := rayobject.Decode(o.Kind, o.Raw)
		if subject.Meta.Namespace = o.Namespace; subject.Meta.Name == "" && subject.Meta.GenerateName != "" {
			subject.Meta.Name = subject.Meta.GenerateName + "xxxxx"
		}
		s.Subjects = append(s.Subjects, subject)
		return err
	case "rayguard.io/RayGuardPolicy":
		if o.Name == "" {
			return errors.New("it has no metadata.name: give it one, such as default")
		}
		var policy v1alpha1.RayGuardPolicy
		err := yaml.UnmarshalStrict(o.Raw, &policy) // A misspelt field would make the preview wrong.
		s.Policies = append(s.Policies, policy)
		return err
	case "/Namespace":
		return decode(o, func(namespace *corev1.Namespace) { s.namespace(o.Name).Meta = &namespace.ObjectMeta })
	case "/Service":
		return decode(o, appendTo(&n.Surroundings.Services))
	case "networking.k8s.io/Ingress":
		return decode(o, appendTo(&n.Surroundings.Ingresses))
	case "route.openshift.io/Route", "/Route":
		return decode(o, appendTo(&n.Surroundings.Routes))
	case "gateway.networking.k8s.io/HTTPRoute":
		return decode(o, appendTo(&n.Surroundings.HTTPRoutes))
	case "networking.k8s.io/NetworkPolicy":
		return decode(o, appendTo(&n.NetworkPolicies))
	case "/Pod":
		return decode(o, s.addPod)
	case "batch/CronJob":
		return decode(o, func(cron *batchv1.CronJob) { s.addCaller(o.Kind, cron, &cron.Spec.JobTemplate.Spec.Template) })
	case "batch/Job", "apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet", "kubeflow.org/Notebook": // All have spec.template.
		return decode(o, func(workload *appsv1.ReplicaSet) { s.addCaller(o.Kind, workload, &workload.Spec.Template) })
	}
	// Passing over a misspelt one would make the preview look clean.
	if o.Group() == "ray.io" || slices.Contains([]string{"RayCluster", "RayJob", "RayService", "RayCronJob", "RayGuardPolicy"}, o.Kind) {
		return fmt.Errorf("there is no kind %q in the apiVersion %q: correct them, as in RayCluster and ray.io/v1", o.Kind, o.APIVersion)
	}
	return nil
}

func (s *Survey) addPod(pod *corev1.Pod) {
	if pod.Labels[names.LabelRayNodeType] != "" {
		n := s.namespace(pod.Namespace)
		n.RayPods = append(n.RayPods, *pod)
	}
	s.addCaller("Pod", pod, &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
}
