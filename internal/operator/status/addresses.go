package status

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/policy"
)

// withAddresses adds the addresses whose sites exist, and a finding for each route that a router refuses.
func (c *cluster) withAddresses(access v1alpha1.RayAccessStatus) v1alpha1.RayAccessStatus {
	urls := map[string]string{}
	for _, obj := range c.Addresses {
		if site, isSite := obj.(*v1alpha1.RayGuardSite); isSite {
			urls[site.Spec.App] = c.Settings.URLOf(site.Spec.Host)
		} else if state := routesState([]client.Object{obj}); state.Reason == v1alpha1.ReasonRouteRejected {
			access.Findings = append(access.Findings, v1alpha1.Finding{Reason: v1alpha1.FindingAddressUnavailable, Message: state.Message})
		}
	}
	access.StableURL = urls[""]
	for _, published := range c.OwnerOptions.Published {
		if url := urls[published.Name]; url != "" {
			access.Apps = append(access.Apps, v1alpha1.App{Name: published.Name, URL: url})
		}
	}
	return access
}

// TooManyRoutes is the message for an object that gets no route.
func TooManyRoutes(settings *policy.Settings) string {
	return fmt.Sprintf("This namespace has used up the %d routes that it may have to the Shared proxy. "+
		"Delete Ray objects that are no longer needed, or ask an admin to raise the policy's dashboard.routesPerNamespace.",
		settings.RoutesPerNamespace)
}
