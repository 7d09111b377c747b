package proxy

import (
	"net"
	"net/http"
	"strings"

	"github.com/rayguard/rayguard/internal/proxy/page"
)

// sameOrigin reports whether a header proves that the request comes from a page of its own host.
// SameSite cookies are not enough: all dashboards share one domain.
func sameOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site == "same-origin"
	}
	self := "https://" + strings.TrimSuffix(r.Host, ":443")
	if origin := r.Header.Get("Origin"); origin != "" {
		return origin == self
	}
	return strings.HasPrefix(r.Referer(), self+"/")
}

func hostOf(r *http.Request) string { return plainHost(r.Host) }

// plainHost leaves out the port and a dot at the end, and is in lower case.
func plainHost(host string) string {
	if strings.Contains(host, ":") {
		if withoutPort, _, err := net.SplitHostPort(host); err == nil {
			host = withoutPort
		}
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func isWebSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// isNavigation reports whether the answer will fill a browser's tab, where no other page can read it.
func isNavigation(r *http.Request) bool {
	if isUpgrade(r) {
		return false
	}
	if mode := r.Header.Get("Sec-Fetch-Mode"); mode != "" {
		return mode == "navigate" && r.Header.Get("Sec-Fetch-Dest") == "document"
	}
	// Browsers from before 2023 may not say. X-Frame-Options keeps the answer out of their frames.
	return r.Header.Get("Origin") == "" && page.WantsHTML(r)
}

func countFields(header http.Header) int {
	count := 0
	for _, values := range header {
		count += len(values)
	}
	return count
}
