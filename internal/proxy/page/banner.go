package page

import (
	"bytes"
	_ "embed"
	"html/template"
	"io"
	"net/http"
	"strings"

	"github.com/rayguard/rayguard/internal/wire/webguard"
)

//go:embed banner.html
var bannerSource string

var bannerLayout = template.Must(template.New("banner").Parse(bannerSource))

// HeaderUser tells the banner whose session an answer was for.
const HeaderUser = "Rayguard-User"

// Banner shows on Ray's own page who is signed in, and says when requests are being refused.
type Banner struct {
	User string
	// Home is empty for a proxy without a home page.
	Home            string
	SignIn, SignOut string
}

// AppendTo puts the banner after the end of a page, so it relies on nothing in Ray's markup.
func (b Banner) AppendTo(response *http.Response) {
	isPage := response.StatusCode == http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
	if !isPage || response.Header.Get("Content-Encoding") != "" {
		return
	}
	var markup bytes.Buffer
	if err := bannerLayout.Execute(&markup, b); err != nil {
		return
	}
	for _, name := range []string{"Etag", "Last-Modified", "Accept-Ranges"} {
		response.Header.Del(name)
	}
	response.Header.Set("Cache-Control", "no-store") // The next user of this browser must not get this name.
	webguard.ReplaceBody(response, io.MultiReader(response.Body, &markup))
}
