package status

import (
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/policy"
)

// withAddresses adds the addresses whose routes exist, and a finding for each one that a router refuses.
func (c *cluster) withAddresses(access v1alpha1.RayAccessStatus) v1alpha1.RayAccessStatus {
	if !c.UsesSharedProxy() {
		return access
	}
	target := c.AddressTarget()
	proxy := render.SharedProxy(c.Operator, c.Settings)
	urlOf := func(app string) string {
		i := slices.IndexFunc(c.Addresses, func(route client.Object) bool { return route.GetName() == target.AddressLabel(app) })
		if i < 0 {
			return ""
		}
		if state := routesState(c.Addresses[i : i+1]); state.Reason == v1alpha1.ReasonRouteRejected {
			access.Findings = append(access.Findings, v1alpha1.Finding{Reason: v1alpha1.FindingAddressUnavailable, Message: state.Message})
		}
		return proxy.AddressURL(target, app)
	}
	access.StableURL = urlOf("")
	for _, published := range c.OwnerOptions.Published {
		if url := urlOf(published.Name); url != "" {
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
