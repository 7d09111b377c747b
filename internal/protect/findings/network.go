package findings

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

var meshAdvice = map[rayspec.Mesh]string{
	rayspec.IstioSidecar: "it may refuse the proxy and KubeRay, which are outside the mesh; " +
		`label the pods sidecar.istio.io/inject: "false", or keep their mTLS PERMISSIVE`,
	rayspec.IstioAmbient: fmt.Sprintf(
		"callers in the mesh arrive on port %d, which is blocked; label the pods istio.io/dataplane-mode: none", rayspec.AmbientPort),
	rayspec.Linkerd: fmt.Sprintf(
		"callers in the mesh may arrive on port %d, which is blocked; annotate the pods linkerd.io/inject: disabled", rayspec.LinkerdPort),
}

// meshWarnings names the first group in each mesh.
func meshWarnings(s Subject) Problems {
	var found Problems
	seen := sets.New[rayspec.Mesh]("") // A group outside any mesh needs no warning.
	for _, g := range s.Object.Groups() {
		mesh := rayspec.MeshOf(g.Group, &s.Namespace)
		if !seen.Has(mesh) && (s.Settings.Network || mesh == rayspec.IstioSidecar) {
			found.Add(g.Path.Child("template", "metadata"), fmt.Sprintf("with %s, %s", mesh, meshAdvice[mesh]))
		}
		seen.Insert(mesh)
	}
	return found.WithReason(v1alpha1.FindingServiceMesh)
}

// egressWarnings finds a team's own NetworkPolicy under which Ray cannot start. rayguard opens nothing that this closes.
func egressWarnings(s Subject) (found Problems) {
	if s.Settings.LimitsEgress() {
		return nil
	}
	for _, cutOff := range s.Network.CutOff() {
		found.Add(s.Object.Path, cutOff.String())
	}
	return found.WithReason(v1alpha1.FindingEgressBlocked)
}
