package preview

import (
	"slices"

	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// blocks reports whether the policy keeps a source without a certificate or a token from using a port.
func (s scene) blocks(from reach.Source, port int32) bool {
	if s.Network.Serves(from, port) {
		return s.getsToken && s.Cluster.Ports.IsRays(port) && !s.Network.Trusts(from)
	}
	// If rayguard leaves a port to another NetworkPolicy, a source that this keeps out today loses nothing.
	return !s.hasDefaultRule(port) || s.today.Admits(from, port) || !isolation.RulesFor(s.rules).HeadLeftTo.Applies()
}

func (s scene) hasDefaultRule(port int32) bool {
	ports := s.Cluster.Ports
	return slices.Contains(ports.Metrics(), port) || slices.Contains(s.Cluster.OwnerOptions.OpenServePorts(ports.WorkerServe), port)
}

// remedyFor says how to let a caller reach a port that is not one of Ray's own.
func (s scene) remedyFor(port int32, fromElsewhere bool) string {
	if advice := findings.SpecialAdvice(s.Subject, port); advice != "" {
		return advice
	}
	ports := s.Cluster.Ports
	switch obstacle := ports.CannotOpen(port); {
	case slices.Contains(s.Cluster.OwnerOptions.PublishedPorts(), port):
		return "it is published, so call its address in status.apps with a token, or " + findings.OpenAdvice(s.Subject, []int32{port}, fromElsewhere)
	case slices.Contains(s.Cluster.OwnerOptions.OpenServePorts(ports.WorkerServe), port):
		return "put Serve behind sign-in with the annotation " + rayspec.AnnotationPublish + ", or ask an admin to add the caller to the policy's network.peers.serve"
	case slices.Contains(ports.WorkerServe, port):
		return "publishing one of Serve's ports closes all of them, so publish both serve and serve-grpc, and call their addresses in status.apps"
	case slices.Contains(ports.Metrics(), port):
		return "ask an admin to add the caller to the policy's network.peers.metrics"
	case obstacle != "":
		return obstacle
	default:
		return findings.OpenAdvice(s.Subject, []int32{port}, fromElsewhere)
	}
}
