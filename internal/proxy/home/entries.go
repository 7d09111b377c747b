package home

import (
	"slices"
	"strings"

	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/page"
)

// entry is one line of the page.
type entry struct {
	directory.Listing
	MayView, MayRun, MayUseApps bool
}

// Command is a line for the CLI that the user's rights allow.
func (e entry) Command() string {
	switch {
	case e.State == directory.StateRunning && e.MayRun:
		return page.PluginCommand("connect", e.Target)
	case e.State == directory.StateRunning && e.MayView:
		return page.PluginCommand("dashboard", e.Target)
	case e.State == directory.StateRunning:
		return page.PluginCommand("dashboard", e.Target) + " --app " + e.Apps[0].Name
	default:
		return page.PluginCommand("status", e.Target)
	}
}

// matching keeps the entries that have each word of search.
func matching(entries []entry, search string) []entry {
	words := strings.Fields(strings.ToLower(search))
	return slices.DeleteFunc(entries, func(e entry) bool {
		text := strings.ToLower(strings.Join([]string{e.Namespace + "/" + e.Name, e.Kind(), e.State}, " "))
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	})
}
