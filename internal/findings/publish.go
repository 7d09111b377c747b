package findings

import (
	"fmt"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// publishWarnings finds published ports that have no address, or that callers can also reach without sign-in.
func (s Subject) publishWarnings(settings *policy.Settings) []finding {
	if len(s.Extras.Published) == 0 {
		return nil
	}
	var unserved, bypassed collector
	at := s.annotationPath(rayspec.AnnotationPublish)
	unserved.when(!settings.Shared, at, "published ports need the Shared proxy, and have no address without it; "+
		"ask an admin to set the policy's dashboard.proxy to Shared, or remove "+rayspec.AnnotationPublish+", which also keeps those ports closed")
	unserved.when(settings.Shared && (rayspec.DashboardBlocker(s.Spec) != "" || rayspec.FromCodeFlare(s.cluster())), at,
		"the Shared proxy serves published ports only for a cluster whose dashboard it serves; see the condition DashboardAvailable")
	bypassed.when(!settings.Network, at, "any pod can call the published ports directly, and claim any name; ask an admin to set the policy's network.enabled to true")
	if peers := settings.Spec.Network.Peers.Serve; settings.Network && s.Extras.PublishesServe() && (peers == nil || len(peers) > 0) && !rayspec.RestrictsOwnIngress(s.Spec) {
		for _, port := range s.Extras.Unpublished(s.ports().WorkerServe) {
			bypassed.when(true, at, fmt.Sprintf("Serve's port %d stays open without sign-in, since the proxy carries only HTTP; "+
				"remove that port, or ask an admin to narrow the policy's network.peers.serve", port))
		}
	}
	return append(because(v1alpha1.FindingNeedsSharedProxy, unserved...), because(v1alpha1.FindingBypassesSignIn, bypassed...)...)
}
