package proxy

import (
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode"
)

// keepRedirectOnHTTPS rewrites a redirect to plain HTTP on the request's own host. An application behind us
// believes that it is called over HTTP, and clients would follow it there with their key.
func keepRedirectOnHTTPS(r *http.Request, header http.Header) {
	for i, location := range header["Location"] {
		parts := plainLocation.FindStringSubmatch(location)
		if parts == nil {
			continue
		}
		if host, err := url.PathUnescape(parts[1]); err == nil && plainHost(host) == hostOf(r) {
			header["Location"][i] = "https://" + r.Host + parts[2]
		}
	}
}

// plainLocation takes the host and the rest. Unlike url.Parse it reads all that lenient clients follow, and re-encodes nothing.
var plainLocation = regexp.MustCompile(`(?is)^\s*http:[/\\]*(?:[^/\\?#]*@)?([^/\\?#]*)(.*)$`)

// keepRedirectBelow rewrites a redirect to the request's own host, on which other sites are mounted too.
// Clients follow such a redirect with their token. r has the path as the site saw it, without mount.
func keepRedirectBelow(mount string, r *http.Request, header http.Header) {
	location := header.Get("Location")
	header.Del("Location")
	to, err := url.Parse(strings.ReplaceAll(location, `\`, "/")) // As browsers read it.
	if location == "" || err != nil || to.Opaque != "" || to.User != nil || !isASCII(to.Host) {
		return
	}
	if to.Hostname() != "" && plainHost(to.Host) != hostOf(r) {
		header.Set("Location", to.String())
		return
	}
	local := url.URL{Path: to.Path, RawQuery: to.RawQuery, Fragment: to.Fragment}
	if to.Host != "" && to.Path == "" {
		local.Path = "/"
	}
	// Decoded, since some clients read %2e as a dot.
	resolved := (&url.URL{Path: r.URL.Path}).ResolveReference(&local)
	resolved.Path = cleanPath(strings.ReplaceAll(resolved.Path, `\`, "/"))
	resolved.RawPath = ""
	header.Set("Location", pathToRoot(mount, r)+strings.TrimPrefix(resolved.String(), "/"))
}

// pathToRoot leads from the request's address to the root of its site.
// It is relative where it can be, so that it also works behind a connector.
func pathToRoot(mount string, r *http.Request) string {
	asked, _, _ := strings.Cut(r.RequestURI, "?")
	inner := r.URL.EscapedPath()
	if asked != mount+inner || cleanPath(r.URL.Path) != r.URL.Path || strings.Contains(r.URL.Path, `\`) {
		return mount + "/"
	}
	return "./" + strings.Repeat("../", strings.Count(inner, "/")-1)
}

// cleanPath keeps a slash at the end.
func cleanPath(text string) string {
	cleaned := path.Clean("/" + text)
	if cleaned != "/" && strings.HasSuffix(text, "/") {
		return cleaned + "/"
	}
	return cleaned
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c > unicode.MaxASCII })
}
