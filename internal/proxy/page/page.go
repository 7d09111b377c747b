// Package page holds what the proxy itself answers, as HTML for a browser and as text for anything else.
package page

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"hash/crc32"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"github.com/rayguard/rayguard/internal/wire/grpcwire"
)

//go:embed page.html
var source string

var layout = template.Must(template.New("page").Parse(source))

// Page is one answer. All its text is escaped.
type Page struct {
	Status                 int
	Title, Message, Detail string
	// Quote is the end of Ray's own message.
	Quote string
	// RetryAfter, in seconds, also makes a browser ask again. It reloads only if the answer has changed.
	RetryAfter int
	Button     Button
	// Links are other places to go to.
	Links []Link
	// DropFragment removes the fragment from the address, where a provider may have put a token.
	DropFragment bool
}

// Link leads elsewhere.
type Link struct{ Text, URL string }

// Button is the main thing that a page offers to do.
type Button struct {
	Text, URL string
	Post      bool
	// Follow goes to URL at once, with the address's fragment appended: servers
	// never see that part, and Ray's dashboard keeps the current page in it.
	Follow bool
	// FollowFragment does so only if the address has a fragment that names a page.
	FollowFragment bool
}

// WantsHTML reports whether the request comes from a browser that will show the answer.
func WantsHTML(r *http.Request) bool { return strings.Contains(r.Header.Get("Accept"), "text/html") }

// Write sends the page.
func (p Page) Write(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	if p.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(p.RetryAfter))
		header.Set("Rayguard-Page", p.Digest())
	}
	if p.Status == http.StatusUnauthorized {
		header.Set("WWW-Authenticate", `Bearer realm="rayguard"`)
	}
	if grpcwire.IsCall(r.Header) {
		grpcwire.Refuse(w, r, p.Status, p.text())
		return
	}
	if !WantsHTML(r) {
		header.Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(p.Status)
		// Ray's CLI shows the body and not the status.
		_, _ = fmt.Fprintf(w, "%d %s\n", p.Status, p.text())
		for _, link := range p.Links {
			_, _ = fmt.Fprintf(w, "%s: %s\n", link.Text, link.URL)
		}
		return
	}
	nonce := StartHTML(w, p.Status)
	// An error here means that the browser has gone.
	_ = layout.Execute(w, struct {
		Page
		Nonce string
	}{Page: p, Nonce: nonce})
}

// Digest tells one page's words from another's.
func (p Page) Digest() string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(p.text()))), 16)
}

func (p Page) text() string {
	return strings.TrimSpace(p.Title + ". " + p.Message + "\n" + p.Detail + "\n" + printable(p.Quote))
}

// printable keeps a job's output from steering the terminal that shows it.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' {
			return ' '
		}
		return c
	}, text)
}

// StartHTML sends the headers of one of our own pages, and returns the nonce for its styles and scripts.
func StartHTML(w http.ResponseWriter, status int) string {
	header := w.Header()
	nonce := rand.Text()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Cross-Origin-Opener-Policy", "same-origin") // Ray's pages share our origin, and must not read ours.
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Content-Security-Policy", fmt.Sprintf(
		"default-src 'none'; style-src 'nonce-%s'; script-src 'nonce-%[1]s'; "+
			"connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'", nonce))
	w.WriteHeader(status)
	return nonce
}

// StartText sends the headers for a tenant's text, which no browser may take for a page.
func StartText(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
}
