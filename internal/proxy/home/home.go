// Package home is a Shared proxy's page on which users find what they may open.
package home

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const entriesPerPage = 100

//go:embed *.html
var sources embed.FS

var layout = template.Must(template.New("").Funcs(template.FuncMap{
	"time":    func(t metav1.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	"why":     history.Why,
	"logPath": history.LogPath,
}).ParseFS(sources, "*.html"))

// Home serves that page.
type Home struct {
	Host      string
	Directory directory.Shared

	publicPort string
	hints      hints
	// reviewer is the page's own, so that its many answers evict none that a model's callers need.
	reviewer *auth.Reviewer
}

// New starts to watch roles and their bindings. It does not wait for them, since only the home page needs them.
func New(ctx context.Context, config proxyconfig.Config, api *rest.Config, served directory.Shared, budget *limits.Budget) (*Home, error) {
	rbac, rbacErr := rbacclient.NewForConfig(api)
	reviewer, reviewerErr := auth.New(api, clock.RealClock{}, auth.Options{ManyRefusals: true})
	if err := errors.Join(rbacErr, reviewerErr); err != nil {
		return nil, err
	}
	return &Home{
		Host:       config.HomeHost,
		Directory:  served,
		publicPort: config.PublicPort,
		hints:      watchHints(ctx, rbac.RESTClient(), budget),
		reviewer:   reviewer,
	}, nil
}

// URLOf is the address of a host's first page.
func (home *Home) URLOf(host string) string { return proxyconfig.Origin(host, home.publicPort) + "/" }

// Visitor is who looks at the page.
type Visitor struct {
	User *auth.User
	// SignOut is a path. It is empty for a caller with a token.
	SignOut       string
	GroupsProblem string
}

// frame is what both pages show.
type frame struct {
	Visitor
	Title, Nonce, Search string
	// First and Last count from 1.
	First, Last, Total int
	// Previous and Next are links, or empty.
	Previous, Next string
}

// view is what home.html shows.
type view struct {
	*Home
	frame
	Entries []entry
	// Incomplete names the namespaces of which some entries may be missing.
	Incomplete []string
}

// Show writes nothing if it returns an error.
func (home *Home) Show(w http.ResponseWriter, r *http.Request, visitor Visitor) error {
	if err := home.hints.wait(r.Context()); err != nil {
		return fmt.Errorf("listing the roles and their bindings: %w", err)
	}
	search := searchOf(r)
	asking := home.visitBy(visitor.User)
	entries, err := asking.entries(r.Context(), search)
	if err != nil {
		return err
	}
	shown := view{Home: home, frame: frame{Visitor: visitor, Title: "Your Ray clusters", Search: search}, Incomplete: asking.incomplete()}
	shown.turnTo(r.URL, len(entries))
	shown.Entries = entries[shown.First-1 : shown.Last]
	shown.Nonce = page.StartHTML(w, http.StatusOK)
	_ = layout.ExecuteTemplate(w, "home.html", shown) // An error here means that the browser has gone.
	return nil
}

func searchOf(r *http.Request) string {
	search := strings.TrimSpace(r.URL.Query().Get("q"))
	return strings.ToValidUTF8(search[:min(len(search), limits.SearchBytes)], "")
}

func (v visit) entries(ctx context.Context, search string) ([]entry, error) {
	namespaces, err := v.worthAsking(ctx, v.Directory.Namespaces(), search)
	if err != nil {
		return nil, err
	}
	var all []entry
	for _, listing := range v.Directory.List(namespaces...) {
		all = append(all, entry{Listing: listing})
	}
	entries, err := v.permitted(ctx, all)
	// Search only the permitted entries, or the time that it takes would show whether it matches a hidden name.
	return matching(entries, search), err
}

// turnTo chooses the page that address asks for, or the nearest one that exists.
func (f *frame) turnTo(address *url.URL, total int) {
	query := address.Query()
	number, _ := strconv.Atoi(query.Get("page"))
	linkTo := func(number int) string {
		query.Set("page", strconv.Itoa(number))
		return address.Path + "?" + query.Encode()
	}
	pages := (total + entriesPerPage - 1) / entriesPerPage
	number = max(1, min(number, pages))
	f.First = (number-1)*entriesPerPage + 1
	f.Last = min(number*entriesPerPage, total)
	f.Total = total
	if number > 1 {
		f.Previous = linkTo(number - 1)
	}
	if number < pages {
		f.Next = linkTo(number + 1)
	}
}
