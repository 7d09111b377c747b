package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rayguard/rayguard/internal/plugin/manifest"
	"github.com/rayguard/rayguard/internal/plugin/mention"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Caller is an object whose pods may call something.
type Caller struct {
	// Name is the kind and the name, such as "Job team-a/train".
	Name, Namespace string
	NamespaceLabels labels.Set
	mention.Mentions
	// rayNames holds the names of the Ray cluster that it is, if it is one. Its parent's comes first.
	rayNames []names.Target
}

// Call is an address that a caller names.
type Call struct {
	From *Caller
	To   mention.Address
}

// NewCaller names a pod by its controller, since that is what must change.
func NewCaller(object manifest.Object, mentions mention.Mentions) *Caller {
	if cluster := object.Labels[names.LabelRayCluster]; object.Kind == "Pod" && cluster != "" && object.Labels[names.LabelRayNodeType] != "" {
		return ClusterAsCaller(rayspec.KindRayCluster, &metav1.ObjectMeta{Namespace: object.Namespace, Name: cluster}, mentions)
	}
	kind := object.Kind
	name := object.Name
	if controller := object.Controller; controller != nil && kind == "Pod" {
		kind = controller.Kind
		name = controller.Name
	}
	if deployment, ok := strings.CutSuffix(name, "-"+object.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok && kind == "ReplicaSet" {
		kind = "Deployment"
		name = deployment
	}
	mentions.References = nil
	mentions.Specs = nil
	return &Caller{Name: fmt.Sprintf("%s %s/%s", kind, object.Namespace, name), Namespace: object.Namespace, Mentions: mentions}
}

// ClusterAsCaller describes the pods of a Ray object as one caller.
func ClusterAsCaller(kind string, meta *metav1.ObjectMeta, mentions mention.Mentions) *Caller {
	caller := &Caller{Namespace: meta.Namespace, rayNames: targetsOf(kind, meta)}
	caller.Name = fmt.Sprintf("%s %s/%s", caller.rayNames[0].Kind(), meta.Namespace, caller.rayNames[0].Name)
	caller.Addresses = mentions.Addresses
	caller.ConfigMaps = mentions.ConfigMaps
	caller.PodLabels = labels.Merge(mentions.PodLabels, labels.Set{names.LabelRayCluster: meta.Name})
	return caller
}

// targetsOf returns the names by which others know a Ray object, its parent's first.
func targetsOf(kind string, meta *metav1.ObjectMeta) (targets []names.Target) {
	if parent, hasParent := rayspec.ParentTarget(meta); hasParent {
		targets = append(targets, parent)
	}
	return append(targets, names.Target{
		Namespace: meta.Namespace,
		Resource:  cmp.Or(names.ResourceOf(kind), names.RayJobs),
		Name:      meta.Name,
	})
}

// Matters reports whether the caller is worth keeping.
func (c *Caller) Matters() bool {
	return !c.IsSubmitter && (len(c.Addresses) > 0 || len(c.ConfigMaps) > 0 || c.IsScraper() || c.Tool() != "")
}

var scraperNames = []string{"prometheus", "prometheus-agent", "vmagent", "alloy", "grafana-agent", "opentelemetry-collector"}

// IsScraper reports whether it is a well-known reader of metrics.
func (c *Caller) IsScraper() bool {
	app := cmp.Or(c.PodLabels[names.LabelName], c.PodLabels["app"])
	return slices.Contains(scraperNames, app) || c.PodLabels[names.LabelComponent] == "opentelemetry-collector"
}

// These programs of KubeRay's find a cluster's dashboard by themselves, so no address gives them away.
const (
	apiServer     = "API server"
	historyServer = "history server"
	operator      = "operator"
)

// Tool says whether the caller is KubeRay's API server, its history server or its operator. It is empty for any other.
func (c *Caller) Tool() string {
	words := strings.Join(c.Images, " ") + " " + c.PodLabels[names.LabelName] + " " + c.PodLabels[names.LabelComponent]
	switch {
	case strings.Contains(words, "kuberay/apiserver") || strings.Contains(words, "kuberay-apiserver"):
		return apiServer
	case strings.Contains(words, "kuberay/historyserver"):
		return historyServer
	case strings.Contains(words, "kuberay/operator") || c.PodLabels[names.LabelName] == names.KubeRayOperator || c.PodLabels[names.LabelComponent] == names.KubeRayOperator:
		return operator
	default:
		return ""
	}
}

func (c *Caller) source() reach.Source {
	return reach.Caller{Namespace: c.Namespace, NamespaceLabels: c.NamespaceLabels, Labels: c.PodLabels}.Source()
}

// isOneOf reports whether it is a Ray cluster with one of these names.
func (c *Caller) isOneOf(targets []names.Target) bool {
	return slices.ContainsFunc(c.rayNames, func(own names.Target) bool { return slices.Contains(targets, own) })
}
