package directory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rayguard/rayguard/internal/kube/listwatch"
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

// Namespaces returns those that have a site, in no order.
func (d Shared) Namespaces() []string { return d.sites.ListIndexFuncValues(byTenant) }

// List returns the listings of namespaces, sorted. It leaves out a cluster whose parent has one.
func (d Shared) List(namespaces ...string) (listings []Listing) {
	for _, namespace := range namespaces {
		for _, found := range listwatch.ByIndex[*site](d.sites, byTenant, namespace) {
			if !d.parentHasSite(found) {
				listings = append(listings, d.listingOf(found))
			}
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

// Find returns a target's listing, if it has a site.
func (d Shared) Find(target names.Target) (Listing, bool) {
	if found := d.find(byDashboardOf, target.Path()); found != nil {
		return d.listingOf(found), true
	}
	return Listing{}, false
}

func (d Shared) parentHasSite(of *site) bool {
	cluster := of.Spec.Cluster
	return cluster != nil && d.find(byDashboardOf, of.Spec.Target.Namespace+"/"+cluster.Parent) != nil
}

func (d Shared) listingOf(dashboard *site) Listing {
	backend, _ := d.follow(dashboard)
	listing := Listing{
		Target:  backend.Target,
		Phase:   backend.Phase,
		Outcome: dashboard.Spec.Destination.Outcome,
		Host:    dashboard.Spec.Host,
		Objects: backend.Right.Objects,
	}
	for _, app := range listwatch.ByIndex[*site](d.sites, byAppsOf, backend.Target.Path()) {
		listing.Apps = append(listing.Apps, AppHost{Name: app.Spec.App, Host: app.Spec.Host})
	}
	slices.SortFunc(listing.Apps, func(a, b AppHost) int { return strings.Compare(a.Name, b.Name) })
	return listing
}
