package proxy

import (
	"strings"

	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// forbiddenPage explains a refusal. In a browser, it also links to what the user may open instead.
func (a authorizer) forbiddenPage(call identified) page.Page {
	if key := call.key; key != nil && !key.Opens(call.right, call.verb) {
		return page.OutsideKey(key.Target, key.Access)
	}
	if call.key != nil && !accesskey.IsTemporary(call.key.Name) {
		return page.KeyWithoutRight
	}
	refusal := page.Forbidden(call.backend, call.user, call.verb)
	if call.session != nil {
		refusal.Button = signOutButton
		refusal.Message = strings.TrimSpace(call.session.GroupsProblem.Explain() + " " + refusal.Message)
	}
	if call.home != nil && call.destination != toApp && page.WantsHTML(call.r) {
		refusal.Links = a.usableApps(call)
	}
	if call.destination == toLink {
		refusal.Links = append(refusal.Links, page.Link{Text: "All your Ray clusters", URL: "/"})
	}
	return refusal
}

// usableApps links to the published ports of a dashboard's cluster or of its parent, if the caller may use them.
func (a authorizer) usableApps(call identified) (links []page.Link) {
	for _, object := range call.right.Objects {
		listing, _ := call.home.Directory.Find(names.TargetIn(call.backend.Namespace, object))
		asked := call.located
		asked.right = directory.Right{Subresource: directory.SubresourceApps, Objects: listing.Objects}
		if len(listing.Apps) == 0 || a.check(asked, call.caller, directory.VerbWrite) != nil {
			continue
		}
		for _, app := range listing.Apps {
			links = append(links, page.Link{Text: "You may use " + app.Name, URL: call.home.URLOf(app.Host)})
		}
	}
	return links
}
