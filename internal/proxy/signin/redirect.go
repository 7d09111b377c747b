package signin

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/rayguard/rayguard/internal/proxy/limits"
)

// LocalPath returns target if a browser would read it as a path on the same host, else "/".
func LocalPath(target string) string {
	hasOddByte := strings.ContainsFunc(target, func(c rune) bool { return c <= ' ' || c >= 0x7f || c == '\\' })
	isLocal := strings.HasPrefix(target, "/") && !strings.HasPrefix(target, "//") && !strings.HasPrefix(target, "/.")
	_, err := url.Parse(target)
	if err != nil || hasOddByte || len(target) > limits.ReturnPathBytes || !isLocal {
		return "/"
	}
	return target
}

// withFragment keeps a browser from carrying the callback's fragment along to a
// tenant's page. OpenShift puts a token there for whoever asks for the implicit flow.
func withFragment(location string) string {
	if address, fragment, _ := strings.Cut(location, "#"); fragment == "" {
		return address + "#/"
	}
	return location
}

// redirect avoids http.Redirect, which cleans the path and could thereby turn it into a host name.
func redirect(w http.ResponseWriter, location string) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin") // A page that opened this tab must not see where it ends up.
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusFound)
}
