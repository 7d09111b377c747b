package directory

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// Listing is one cluster, job or service that a Shared proxy serves.
type Listing struct {
	names.Target
	Phase Phase
	// Outcome is empty unless it is a RayJob that has ended.
	Outcome string
	// Host is its dashboard's.
	Host string
	// Apps are sorted by name.
	Apps []AppHost
	// Objects are those on which a right counts, written as RESOURCE/NAME.
	Objects []string
}

// State is a job's outcome if it has ended, and otherwise the phase.
func (l Listing) State() string { return cmp.Or(l.Outcome, string(l.Phase)) }

// AppHost is where a published port is served.
type AppHost struct{ Name, Host string }

// List returns all listings, sorted. It leaves out a cluster whose parent has one.
func (d Shared) List() (listings []Listing) {
	for _, route := range d.current(cache.Indexer.List) {
		if route.address.App == "" && !d.parentHasRoute(route) {
			listings = append(listings, d.listingOf(route))
		}
	}
	slices.SortFunc(listings, func(a, b Listing) int {
		return cmp.Or(
			strings.Compare(a.Namespace, b.Namespace),
			strings.Compare(a.Name, b.Name),
			strings.Compare(a.Resource, b.Resource),
		)
	})
	return listings
}

// Find returns a target's listing, if it has a route.
func (d Shared) Find(target names.Target) (Listing, bool) {
	if route := d.route(byDashboardOf, target.Path()); route != nil {
		return d.listingOf(route), true
	}
	return Listing{}, false
}

func (d Shared) parentHasRoute(route *cachedRoute) bool {
	if route.cluster == nil || route.cluster.Parent == "" {
		return false
	}
	return d.route(byDashboardOf, route.target.Namespace+"/"+route.cluster.Parent) != nil
}

func (d Shared) listingOf(route *cachedRoute) Listing {
	backend, _ := d.follow(route)
	listing := Listing{
		Target:  route.target,
		Phase:   backend.Phase,
		Outcome: route.address.Outcome,
		Host:    route.address.Host,
		Objects: backend.Right.Objects,
	}
	apps := d.current(func(routes cache.Indexer) []any {
		found, _ := routes.ByIndex(byAppsOf, route.target.Path())
		return found
	})
	for _, app := range apps {
		address := app.address
		listing.Apps = append(listing.Apps, AppHost{Name: address.App, Host: address.Host})
	}
	slices.SortFunc(listing.Apps, func(a, b AppHost) int { return strings.Compare(a.Name, b.Name) })
	return listing
}
