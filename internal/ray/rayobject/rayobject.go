// Package rayobject reads a RayCluster, RayJob, RayService or RayCronJob as its author wrote it, and knows the path of each part.
package rayobject

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Object is a RayCluster, RayJob, RayService or RayCronJob.
type Object struct {
	Kind string
	Meta metav1.ObjectMeta
	// Spec is nil for a RayJob that only selects a cluster.
	Spec    *rayv1.RayClusterSpec
	Options rayspec.Options
	// JobMeta is the metadata in the template of a RayCronJob.
	JobMeta metav1.ObjectMeta
	// Selected names the cluster in a RayJob's clusterSelector.
	Selected string
	// GetsGateway is set for a RayService to whose Serve port KubeRay routes a Gateway.
	GetsGateway bool
	// InnerImage is the field in which a runtime_env names an image, or nil.
	InnerImage *field.Path
	// Ended is set for a RayJob that will start no more clusters.
	Ended bool
	// Unreadable are the values that were left out.
	Unreadable field.ErrorList

	// Excesses are the limits that Spec is past. They are found only by Decode.
	Excesses []rayspec.Excess
	// UnreadSpec is a digest of a spec that was too large to be read, apart from its field suspend. Spec is then nil.
	UnreadSpec string

	// Path leads to Spec.
	Path     *field.Path
	metaPath *field.Path
}

func newObject(kind string) Object {
	return Object{Kind: kind, Path: field.NewPath("spec"), metaPath: field.NewPath("metadata")}
}

// OfCluster returns the object for a stored cluster, which may be trimmed.
func OfCluster(cluster *rayv1.RayCluster) Object {
	o := newObject(rayspec.KindRayCluster)
	o.Meta = cluster.ObjectMeta
	o.Spec = &cluster.Spec
	o.Options = rayspec.OptionsOf(cluster)
	return o
}

// Decode reads an object of kind. Fields that our types lack are passed over.
func Decode(kind string, raw []byte) (Object, error) {
	o := newObject(kind)
	read := o.readCluster
	switch kind {
	case rayspec.KindRayJob:
		read = o.readJob
	case rayspec.KindRayService:
		read = o.readService
	case rayspec.KindRayCronJob:
		read = o.readCronJob
	}
	err := read(raw)
	if lenient.SpecWasDropped(o.Unreadable) {
		o.Spec = nil
		o.UnreadSpec = specDigest(raw)
	}
	if o.Spec != nil {
		o.Excesses = rayspec.Excesses(o.Spec)
	}
	return o, err
}

func specDigest(raw []byte) string {
	var object struct {
		Spec map[string]json.RawMessage `json:"spec"`
	}
	_ = json.Unmarshal(raw, &object) // It was read before.
	delete(object.Spec, "suspend")
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(object.Spec)) {
		digest.Write([]byte(name))
		digest.Write(object.Spec[name])
	}
	return hex.EncodeToString(digest.Sum(nil))
}

func (o *Object) readCluster(raw []byte) (err error) {
	var cluster rayv1.RayCluster
	o.Unreadable, err = lenient.Unmarshal(raw, &cluster)
	o.Meta = cluster.ObjectMeta
	o.Spec = &cluster.Spec
	o.Options = rayspec.OptionsOf(&cluster)
	return err
}

func (o *Object) readJob(raw []byte) (err error) {
	var job rayv1.RayJob
	o.Unreadable, err = lenient.Unmarshal(raw, &job)
	o.Meta = job.ObjectMeta
	o.Spec = job.Spec.RayClusterSpec
	o.Selected = job.Spec.ClusterSelector[names.LabelRayCluster]
	o.Path = o.Path.Child("rayClusterSpec")
	o.Options = rayspec.OptionsOf(&job)
	o.noteInnerImage(job.Spec.RuntimeEnvYAML, field.NewPath("spec", "runtimeEnvYAML"))
	o.Ended = rayv1.IsJobDeploymentTerminal(job.Status.JobDeploymentStatus)
	return err
}

func (o *Object) readService(raw []byte) (err error) {
	var service rayv1.RayService
	o.Unreadable, err = lenient.Unmarshal(raw, &service)
	o.Meta = service.ObjectMeta
	o.Spec = &service.Spec.RayClusterSpec
	o.Path = o.Path.Child("rayClusterConfig")
	o.Options = rayspec.OptionsOf(&service)
	o.noteInnerImage(service.Spec.ServeConfigV2, field.NewPath("spec", "serveConfigV2"))
	strategy := ptr.Deref(service.Spec.UpgradeStrategy, rayv1.RayServiceUpgradeStrategy{})
	o.GetsGateway = ptr.Deref(strategy.Type, "") == rayv1.RayServiceNewClusterWithIncrementalUpgrade
	return err
}

// imageInRuntimeEnv finds image_uri, and container, which is its older form, outside comments.
var imageInRuntimeEnv = regexp.MustCompile(`(?m)^[^#\n]*\b(image_uri["']?\s*:|container["']?\s*:[\s{"']*image\b)`)

func (o *Object) noteInnerImage(text string, at *field.Path) {
	if len(text) <= rayspec.MaxServeConfigBytes && strings.Contains(text, "image") && imageInRuntimeEnv.MatchString(text) {
		o.InnerImage = at
	}
}

// flatCronJob is a RayCronJob of KubeRay 1.6, whose template is a RayJob's spec alone.
type flatCronJob struct {
	Spec struct {
		JobTemplate rayv1.RayJobSpec `json:"jobTemplate"`
	} `json:"spec"`
}

func (o *Object) readCronJob(raw []byte) (err error) {
	var cron rayv1.RayCronJob
	o.Unreadable, err = lenient.Unmarshal(raw, &cron)
	template := o.Path.Child("jobTemplate")
	o.Meta = cron.ObjectMeta
	o.Spec = cron.Spec.JobTemplate.Spec.RayClusterSpec
	o.Path = template.Child("spec", "rayClusterSpec")
	o.metaPath = template.Child("metadata")
	o.JobMeta = cron.Spec.JobTemplate.ObjectMeta
	o.Options.Annotations = o.JobMeta.Annotations
	o.noteInnerImage(cron.Spec.JobTemplate.Spec.RuntimeEnvYAML, template.Child("spec", "runtimeEnvYAML"))
	if o.Spec == nil && err == nil && !lenient.SpecWasDropped(o.Unreadable) {
		var flat flatCronJob
		o.Unreadable, err = lenient.Unmarshal(raw, &flat)
		o.Spec = flat.Spec.JobTemplate.RayClusterSpec
		o.Path = template.Child("rayClusterSpec")
	}
	return err
}

// AnnotationPath leads to one of the annotations in Options.
func (o Object) AnnotationPath(key string) *field.Path {
	return o.metaPath.Child("annotations").Key(key)
}

// Cluster stands for the object's cluster, whose real name may be generated. It needs a Spec.
func (o Object) Cluster(labelledPods []corev1.Pod) rayspec.Cluster {
	ray := &rayv1.RayCluster{ObjectMeta: o.Meta, Spec: *o.Spec}
	if o.Kind == rayspec.KindRayService {
		ray.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&o.Meta, rayv1.GroupVersion.WithKind(o.Kind))}
	}
	if len(o.Excesses) > 0 {
		ray = rayspec.WithinLimits(ray)
	}
	return rayspec.NewCluster(ray, labelledPods, o.Options)
}

// Group is a head or worker group with its place in the object.
type Group struct {
	rayspec.Group
	Path *field.Path
	// Worker is nil for the head.
	Worker *rayv1.WorkerGroupSpec
}

// PodPath leads to the spec of the group's template.
func (g Group) PodPath() *field.Path { return g.Path.Child("template", "spec") }

// RayPath leads to the container that runs Ray.
func (g Group) RayPath() *field.Path { return g.PodPath().Child("containers").Index(0) }

// Groups returns the head, then the worker groups.
func (o Object) Groups() []Group {
	var groups []Group
	for i, member := range rayspec.Groups(o.Spec) {
		group := Group{Group: member, Path: o.Path.Child("headGroupSpec")}
		if i > 0 {
			group.Worker = &o.Spec.WorkerGroupSpecs[i-1]
			group.Path = o.Path.Child("workerGroupSpecs").Index(i - 1)
		}
		groups = append(groups, group)
	}
	return groups
}

// Containers yields a pod's init containers and then the others, each with its path below at.
func Containers(pod *corev1.PodSpec, at *field.Path) iter.Seq2[*corev1.Container, *field.Path] {
	return func(yield func(*corev1.Container, *field.Path) bool) {
		for i := range pod.InitContainers {
			if !yield(&pod.InitContainers[i], at.Child("initContainers").Index(i)) {
				return
			}
		}
		for i := range pod.Containers {
			if !yield(&pod.Containers[i], at.Child("containers").Index(i)) {
				return
			}
		}
	}
}
