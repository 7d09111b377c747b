package findings

import (
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/internal/lenient"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// Subject is a RayCluster, RayJob, RayService or RayCronJob.
type Subject struct {
	Kind string
	Meta metav1.ObjectMeta
	// Spec is nil for a RayJob that only selects a cluster.
	Spec   *rayv1.RayClusterSpec
	Extras rayspec.Extras
	// Ended is set for a RayJob that will start no more clusters.
	Ended bool
	// IsCA is nil where Secrets are not known.
	IsCA IsCA
	// Namespace has its labels and annotations, where those are known.
	Namespace metav1.ObjectMeta
	// OtherPolicies are the NetworkPolicies of that namespace that are not rayguard's.
	OtherPolicies []*networkingv1.NetworkPolicy

	path, metaPath *field.Path
	unreadable     field.ErrorList
	monitored      bool
}

// OfCluster returns the subject for a stored cluster, which may be trimmed.
func OfCluster(cluster *rayv1.RayCluster, extras rayspec.Extras) Subject {
	return Subject{Kind: rayspec.KindRayCluster, Meta: cluster.ObjectMeta, Spec: &cluster.Spec, Extras: extras, path: field.NewPath("spec"), metaPath: field.NewPath("metadata")}
}

// flatCronJob is a RayCronJob of KubeRay 1.6, whose template is a RayJob's spec alone.
type flatCronJob struct {
	Spec struct {
		JobTemplate rayv1.RayJobSpec `json:"jobTemplate"`
	} `json:"spec"`
}

// Decode reads an object of kind. Fields that our types lack are passed over.
func Decode(kind string, raw []byte) (s Subject, err error) {
	s = Subject{Kind: kind, path: field.NewPath("spec"), metaPath: field.NewPath("metadata")}
	var annotations map[string]string
	var serveConfig string
	switch kind {
	case rayspec.KindRayJob:
		var job rayv1.RayJob
		s.unreadable, err = lenient.Unmarshal(raw, &job)
		s.Meta, s.Spec, s.path, annotations = job.ObjectMeta, job.Spec.RayClusterSpec, s.path.Child("rayClusterSpec"), job.Annotations
		s.Ended = rayv1.IsJobDeploymentTerminal(job.Status.JobDeploymentStatus)
	case rayspec.KindRayService:
		var service rayv1.RayService
		s.unreadable, err = lenient.Unmarshal(raw, &service)
		s.Meta, s.Spec, s.path = service.ObjectMeta, &service.Spec.RayClusterSpec, s.path.Child("rayClusterConfig")
		annotations, serveConfig = service.Annotations, service.Spec.ServeConfigV2
	case rayspec.KindRayCronJob:
		var cron rayv1.RayCronJob
		s.unreadable, err = lenient.Unmarshal(raw, &cron)
		template, at := &cron.Spec.JobTemplate, s.path.Child("jobTemplate")
		s.Meta, s.Spec, annotations = cron.ObjectMeta, template.Spec.RayClusterSpec, template.Annotations
		s.path, s.metaPath = at.Child("spec", "rayClusterSpec"), at.Child("metadata")
		if s.Spec == nil && err == nil {
			var flat flatCronJob
			s.unreadable, err = lenient.Unmarshal(raw, &flat)
			s.Spec, s.path = flat.Spec.JobTemplate.RayClusterSpec, at.Child("rayClusterSpec")
		}
	default:
		var cluster rayv1.RayCluster
		s.unreadable, err = lenient.Unmarshal(raw, &cluster)
		s.Meta, s.Spec, annotations = cluster.ObjectMeta, &cluster.Spec, cluster.Annotations
	}
	if s.Spec != nil {
		s.Extras = rayspec.ReadExtras(s.Spec, annotations, serveConfig)
	}
	return s, err
}

func (s Subject) annotationPath(key string) *field.Path {
	return s.metaPath.Child("annotations").Key(key)
}

func (s Subject) ports() rayspec.Ports { return rayspec.PortsOf(s.Spec, s.Extras.ServePorts...) }

// cluster stands for the subject's cluster, whose real name may be generated.
func (s Subject) cluster() *rayv1.RayCluster {
	return &rayv1.RayCluster{ObjectMeta: s.Meta, Spec: *s.Spec}
}

// group is a head or worker group with its place in the subject.
type group struct {
	rayspec.Group
	path *field.Path
	// worker is nil for the head.
	worker *rayv1.WorkerGroupSpec
}

func (g group) podPath() *field.Path { return g.path.Child("template", "spec") }

// perGroup runs check on each group, and ties its findings to the group's name.
func (s Subject) perGroup(check func(group) []finding) []finding {
	var findings []finding
	for i, member := range rayspec.Groups(s.Spec) {
		g, name := group{Group: member, path: s.path.Child("headGroupSpec")}, "head"
		if i > 0 {
			g.worker, g.path = &s.Spec.WorkerGroupSpecs[i-1], s.path.Child("workerGroupSpecs").Index(i-1)
			name = "worker " + g.worker.GroupName
		}
		for _, f := range check(g) {
			f.id = name + ": " + f.id
			findings = append(findings, f)
		}
	}
	return findings
}
