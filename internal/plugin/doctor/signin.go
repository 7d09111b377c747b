package doctor

import (
	"context"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"

	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const maxRedirects = 5

// provider starts a sign-in, and follows it until it leaves rayguard's hosts. The proxy must read the provider's discovery for that.
func (d *Doctor) provider(ctx context.Context) Result {
	const remedy = "Check the policy's dashboard.oidc.issuer and its CA, and that the proxy's pods can reach the provider. " +
		"The proxy's log has the cause."
	browser := d.newBrowser()
	next := d.site.ResolveReference(&url.URL{Path: proxyconfig.SignInPath})
	for range maxRedirects {
		answer, err := fetch(ctx, browser, next.String(), nil)
		switch {
		case err != nil:
			return failed("Let the DNS record and the certificate cover every host under the policy's domain.",
				"%s does not answer: %v", next.Host, err)
		case answer.StatusCode == http.StatusNotFound && answer.isFromProxy():
			return skipped("Browser sign-in is not set up.")
		}
		location, err := answer.Location()
		if err != nil {
			return failed(remedy, "A sign-in stops at %s: %s", next.Host, firstLine(answer.body))
		}
		next = location
		if next.Query().Has("client_id") {
			d.authorization = next
			return passed("The proxy has read the discovery of %s, and sends browsers there.", next.Host)
		}
	}
	return failed(remedy, "A sign-in never reaches the provider.")
}

// redirect opens the provider's page. A provider must show an error, and not its form, for an address that it does not know.
func (d *Doctor) redirect(ctx context.Context) Result {
	if d.authorization == nil {
		return skipped("No sign-in reaches a provider.")
	}
	query := d.authorization.Query()
	registered := query.Get("redirect_uri")
	remedy := fmt.Sprintf("Register %s for the client %s at the provider, and check the policy's scopes.", registered, query.Get("client_id"))
	answer, err := fetch(ctx, d.newBrowser(), d.authorization.String(), nil)
	if err != nil {
		return failed("Users' browsers must reach the provider too. If it has a private CA, add that to --dashboard-ca.",
			"%s does not answer you: %v", d.authorization.Host, err)
	}
	location, err := answer.Location()
	switch {
	case err == nil && location.Query().Has("error"):
		return failed(remedy, "The provider refuses the request: %s %s",
			location.Query().Get("error"), location.Query().Get("error_description"))
	case err == nil && strings.Contains(location.Path, "error"): // As Google's does.
		return failed(remedy, "The provider leads to its page for errors.")
	case answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden:
		return noted("The provider wants a sign-in before it looks at %s.", registered)
	case answer.StatusCode >= http.StatusBadRequest:
		return failed(remedy, "The provider answers %s.", answer.Status)
	default:
		return passed("The provider does not object to %s. Some look at it only after the sign-in.", registered)
	}
}

func (d *Doctor) newBrowser() *http.Client {
	browser := *d.web
	browser.Jar, _ = cookiejar.New(nil) // It cannot fail.
	return &browser
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return fmt.Sprintf("%.200s", line)
}
