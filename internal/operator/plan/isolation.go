package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/findings"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// Subject returns what findings are made of.
func (in ClusterInput) Subject() findings.Subject {
	subject := findings.OfCluster(in.Ray, in.Extras)
	subject.Namespace, subject.OtherPolicies = in.Namespace, in.OtherPolicies
	return subject
}

// Openings returns the other NetworkPolicies that open the cluster. It needs a policy.
func (in ClusterInput) Openings() []findings.Opening {
	if len(in.OtherPolicies) == 0 {
		return nil
	}
	renderer := in.Renderer()
	return in.Subject().Openings(renderer.Encrypted || renderer.ForeignTLS, in.Settings.ClientOpenToAnyone(renderer.Encrypted))
}

// UsesHostNetwork reports whether a template or a running pod does.
func (in ClusterInput) UsesHostNetwork() bool {
	return rayspec.UsesHostNetwork(&in.Ray.Spec) || slices.ContainsFunc(in.Pods, func(pod *corev1.Pod) bool { return pod.Spec.HostNetwork })
}

// WhyNoIsolationTest says why a test connection would show nothing, or is empty. It needs a policy.
func (in ClusterInput) WhyNoIsolationTest() string {
	switch ports := rayspec.PortsOf(&in.Ray.Spec); {
	case !in.Operator.OnPodNetwork:
		return "the operator does not run on the pod network"
	case in.UsesHostNetwork():
		return "the cluster uses hostNetwork"
	case !rayspec.GCSIsCertain(&in.Ray.Spec):
		return "a command or a variable sets the GCS's port"
	case ports.GCS == ports.Client || ports.GCS == ports.Dashboard:
		return "the GCS shares its port number"
	case slices.ContainsFunc(in.Openings(), func(o findings.Opening) bool { return !o.OwnNamespace || in.Operator.Namespace == in.Ray.Namespace }):
		return "another NetworkPolicy may admit the operator"
	default:
		return ""
	}
}
