package findings

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// publishWarnings finds published ports that have no address, or that callers can also reach without sign-in.
func publishWarnings(s Subject) Problems {
	if len(s.Cluster.OwnerOptions.Published) == 0 {
		return nil
	}
	var unserved Problems
	at := s.Object.AnnotationPath(rayspec.AnnotationPublish)
	unserved.AddIf(!s.Settings.Shared, at, "published ports need the Shared proxy, and have no address without it; "+
		"ask an admin to set the policy's dashboard.proxy to Shared, or remove "+rayspec.AnnotationPublish+", which also keeps those ports closed")
	unserved.AddIf(s.Settings.Shared && (s.Cluster.DashboardBlocker != "" || rayspec.FromCodeFlare(s.Cluster.Ray)), at,
		"the Shared proxy serves published ports only for a cluster whose dashboard it serves; see the condition DashboardAvailable")
	return slices.Concat(
		unserved.WithReason(v1alpha1.FindingNeedsSharedProxy),
		bypasses(s, at).WithReason(v1alpha1.FindingBypassesSignIn).AsNotes(),
		routeWithoutHTTP2(s, at).WithReason(v1alpha1.FindingNeedsHTTP2).AsNotes())
}

// routeWithoutHTTP2 finds the routes that cannot be relied on to carry gRPC from outside.
func routeWithoutHTTP2(s Subject, at *field.Path) (found Problems) {
	if !s.Settings.Shared || !s.Cluster.OwnerOptions.Publishes(rayspec.ServeGRPCApp) {
		return nil
	}
	const instead = "; until then, call it through the plugin or the sidecar"
	if s.Settings.Wildcard && s.Settings.Exposure == v1alpha1.ExposureIngress {
		found.Add(at, "serve-grpc shares the wildcard Ingress, on which many controllers drop gRPC's trailers; "+
			"if calls from outside fail, ask an admin for the exposure type LoadBalancer"+instead)
	}
	switch s.Settings.Exposure {
	case v1alpha1.ExposureRoute:
		found.Add(at, "OpenShift's router takes gRPC only for a Route with a certificate of its own, and with HTTP/2 turned on; "+
			"ask an admin for both on the Route of serve-grpc"+instead)
	case v1alpha1.ExposureGateway:
		found.Add(at, "serve-grpc gets an HTTPRoute, on which many Gateways drop gRPC's trailers; "+
			"if calls from outside fail, ask an admin for another exposure.type"+instead)
	}
	return found
}

func bypasses(s Subject, at *field.Path) (found Problems) {
	if !s.Settings.Network {
		found.Add(at, "any pod can call the published ports directly, and claim any name; ask an admin to set the policy's network.enabled to true")
		return found
	}
	asked := s.Cluster.OwnerOptions
	for _, port := range asked.PublishedPorts() {
		for _, policy := range s.Network.StrangersAt(port).Policies {
			found.Add(at, fmt.Sprintf("the NetworkPolicy %s lets callers reach the published port %d without sign-in, "+
				"and claim any name in X-Forwarded-User; %s", policy, port, closingAdvice(s, policy, port)))
		}
	}
	if !asked.Publishes(rayspec.ServeApp) && !asked.Publishes(rayspec.ServeGRPCApp) {
		return found
	}
	for _, port := range s.Cluster.Ports.WorkerServe {
		if slices.Contains(asked.PublishedPorts(), port) {
			continue
		}
		for _, policy := range s.Network.StrangersAt(port).Policies {
			found.Add(at, fmt.Sprintf("the NetworkPolicy %s lets callers reach Serve's port %d without sign-in; %s",
				policy, port, closingAdvice(s, policy, port)))
		}
	}
	return found
}

// closingAdvice says how to take a port out of the NetworkPolicy that opens it.
func closingAdvice(s Subject, policy string, port int32) string {
	ours := names.Of(s.Cluster.Ray)
	asked := s.Cluster.OwnerOptions
	switch {
	case policy != ours.HeadPolicy() && policy != ours.WorkersPolicy():
		return fmt.Sprintf("have its callers use the address in status.apps, and take port %d out of the NetworkPolicy %s; %s",
			port, policy, isolation.EmptyRuleWarning)
	case slices.Contains(asked.OpenPorts(), port):
		return "take it out of " + rayspec.AnnotationOpenPorts
	case len(s.Settings.WithoutRefusedPorts(asked).Trusted) > 0:
		return "remove " + rayspec.AnnotationTrustClusters + ", and give those clusters a key"
	default:
		return "choose a port that is not Ray's for metrics"
	}
}
