package proxy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/proxyconfig"
)

// entry is one cluster, job or service on the home page.
type entry struct {
	names.Target
	State, Dashboard string
	Apps             []appLink
	// objects are those on which a right counts, written as RESOURCE/NAME.
	objects []string

	MayView, MayRun, MayUseApps bool
}

type appLink struct{ Name, URL string }

// Command is a line for the CLI that the user's rights allow.
func (e entry) Command() string {
	switch {
	case e.State == stateRunning && e.MayRun:
		return pluginCommand("connect", e.Target)
	case e.State == stateRunning && e.MayView:
		return pluginCommand("dashboard", e.Target)
	case e.State == stateRunning:
		return pluginCommand("dashboard", e.Target) + " --app " + e.Apps[0].Name
	default:
		return pluginCommand("status", e.Target)
	}
}

const stateRunning = "Running"

// matching keeps the entries that have each word of search.
func matching(entries []entry, search string) []entry {
	words := strings.Fields(strings.ToLower(search))
	return slices.DeleteFunc(entries, func(e entry) bool {
		text := strings.ToLower(strings.Join([]string{e.Namespace + "/" + e.Name, e.Kind(), e.State}, " "))
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	})
}

// entries is sorted. A cluster is left to its owner's entry.
func (home *Home) entries() (entries []entry) {
	d := home.directory
	for _, item := range d.routes.List() {
		route := item.(*cachedRoute)
		if route.address.Host == "" || route.address.App != "" ||
			(route.cluster != nil && route.cluster.Owner != "" && d.route(byDashboardOf, route.target.Namespace+"/"+route.cluster.Owner) != nil) {
			continue
		}
		backend, spec := d.follow(route)
		e := entry{Target: route.target, State: d.state(backend, spec), Dashboard: home.urlOf(route), objects: backend.Right.Objects}
		apps, _ := d.routes.ByIndex(byAppsOf, route.target.Path())
		for _, item := range apps {
			e.Apps = append(e.Apps, appLink{item.(*cachedRoute).address.App, home.urlOf(item.(*cachedRoute))})
		}
		slices.SortFunc(e.Apps, func(a, b appLink) int { return strings.Compare(a.Name, b.Name) })
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.Resource, b.Resource))
	})
	return entries
}

func (d sharedDirectory) state(backend Backend, spec *proxyconfig.BackendSpec) string {
	switch {
	case backend.JobEnd != nil:
		return backend.JobEnd.Outcome
	case backend.Suspended:
		return "Suspended"
	case spec == nil:
		return "Waiting"
	}
	if head := d.head(spec); head != nil && isReady(head) {
		return stateRunning
	}
	return "Starting"
}
