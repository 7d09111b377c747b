package findings

import (
	"fmt"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

var meshAdvice = map[rayspec.Mesh]string{
	rayspec.IstioSidecar: `it may refuse the proxy and KubeRay, which are outside the mesh; label the pods sidecar.istio.io/inject: "false", or keep their mTLS PERMISSIVE`,
	rayspec.IstioAmbient: fmt.Sprintf("callers in the mesh arrive on port %d, which is blocked; label the pods istio.io/dataplane-mode: none", rayspec.AmbientPort),
	rayspec.Linkerd:      fmt.Sprintf("callers in the mesh may arrive on port %d, which is blocked; annotate the pods linkerd.io/inject: disabled", rayspec.LinkerdPort),
}

// meshWarnings names the first group in each mesh.
func (s Subject) meshWarnings(settings *policy.Settings) []finding {
	var c collector
	seen := map[rayspec.Mesh]bool{"": true}
	s.perGroup(func(g group) []finding {
		mesh := rayspec.MeshOf(g.Group, &s.Namespace)
		c.when(!seen[mesh] && (settings.Network || mesh == rayspec.IstioSidecar), g.path.Child("template", "metadata"), fmt.Sprintf("with %s, %s", mesh, meshAdvice[mesh]))
		seen[mesh] = true
		return nil
	})
	return because(v1alpha1.FindingServiceMesh, c...)
}
