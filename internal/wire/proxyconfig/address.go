package proxyconfig

import (
	"encoding/json"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// AnnotationAddress holds an AddressSpec on a route in the operator's namespace.
const AnnotationAddress = "rayguard.io/destination"

// AddressSpec tells a Shared proxy about the host of a published port, or of a RayJob's or RayService's dashboard.
// It only points at a cluster. Nothing is forwarded unless that cluster has a BackendSpec, which is written after its NetworkPolicies.
type AddressSpec struct {
	Host string `json:"host"`
	// UID is the target's, so a session outlasts its clusters.
	UID types.UID `json:"uid"`
	// App is empty for the dashboard.
	App string `json:"app,omitempty"`

	// Cluster names the active cluster, if there is one. Owned is set if a right on the target counts for it.
	Cluster string `json:"cluster,omitempty"`
	Owned   bool   `json:"owned,omitempty"`
	// Next gets NextPercent of an app's requests during a RayService's incremental upgrade.
	Next        string `json:"next,omitempty"`
	NextPercent int32  `json:"nextPercent,omitempty"`

	Suspended bool            `json:"suspended,omitempty"`
	Trouble   rayspec.Trouble `json:"trouble,omitzero"`

	// These are for a RayJob. Outcome is empty until it has ended.
	NeverRan     bool   `json:"neverRan,omitempty"`
	Outcome      string `json:"outcome,omitempty"`
	HasSubmitter bool   `json:"hasSubmitter,omitempty"`
}

// WithStateOf returns the record with what a RayJob or RayService says of itself.
func (a AddressSpec) WithStateOf(parent metav1.Object) AddressSpec {
	switch parent := parent.(type) {
	case *rayv1.RayJob:
		a.Suspended = parent.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusSuspended
		a.HasSubmitter = rayspec.HasSubmitter(parent)
		a.Outcome = rayspec.JobOutcome(parent)
		if a.Outcome != "" {
			a.NeverRan = !rayspec.JobWasSubmitted(parent)
			a.Trouble = rayspec.JobTrouble(parent)
		}
	case *rayv1.RayService:
		a.Suspended = parent.Spec.Suspend
		a.Trouble = rayspec.ServiceTrouble(parent)
	}
	return a
}

// Encode returns the annotation's value.
func (a AddressSpec) Encode() string {
	encoded, _ := json.Marshal(a) //nolint:errchkjson // Plain fields only.
	return string(encoded)
}

// AddressOn reads a route's record, and whose it is.
func AddressOn(route metav1.Object) (names.Target, AddressSpec, bool) {
	var record AddressSpec
	target, isAddress := names.AddressOf(route)
	if !isAddress {
		return target, record, false
	}
	err := json.Unmarshal([]byte(route.GetAnnotations()[AnnotationAddress]), &record)
	return target, record, err == nil
}

// InternalPath leads to a target under a Shared proxy's own Service name.
func InternalPath(target names.Target) string {
	if target.Resource == names.RayClusters {
		return InternalPrefix + target.Namespace + "/" + target.Name
	}
	return ParentPrefix + target.Path()
}

// CutInternalPath reverses InternalPath, and returns what follows it without the slash. Any other path gives an empty target.
func CutInternalPath(path string) (target names.Target, rest string) {
	rest, isParent := strings.CutPrefix(path, ParentPrefix)
	rest, isCluster := strings.CutPrefix(rest, InternalPrefix)
	if isParent == isCluster {
		return target, ""
	}
	target.Resource = names.RayClusters
	target.Namespace, rest, _ = strings.Cut(rest, "/")
	if isParent {
		target.Resource, rest, _ = strings.Cut(rest, "/")
	}
	target.Name, rest, _ = strings.Cut(rest, "/")
	return target, rest
}
