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
	case e.State() != string(directory.Running):
		return page.PluginCommand("status", e.Target)
	case e.MayRun:
		return page.PluginCommand("connect", e.Target)
	case e.MayView:
		return page.PluginCommand("dashboard", e.Target)
	default:
		return page.PluginCommand("dashboard", e.Target) + " --app " + e.Apps[0].Name
	}
}

// searchText holds only what the page shows to this user, and the forms in which kubectl names an object.
func (e entry) searchText() string {
	words := []string{e.Namespace + "/" + e.Name, e.Kind() + "/" + e.Name, e.Object(), e.State()}
	for _, app := range e.Apps {
		if e.MayUseApps {
			words = append(words, app.Name)
		}
	}
	return strings.ToLower(strings.Join(words, " "))
}

// matching keeps the entries that have each word of search.
func matching(entries []entry, search string) []entry {
	words := strings.Fields(strings.ToLower(search))
	return slices.DeleteFunc(entries, func(e entry) bool { return len(words) > 0 && !hasAll(e.searchText(), words) })
}

func hasAll(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
