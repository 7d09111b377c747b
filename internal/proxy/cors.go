package proxy

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const headerAllowOrigin = "Access-Control-Allow-Origin"

// allowOrigins lets the pages in rayguard.io/cors-origins call a published port, with a key or a token and never with a cookie.
func allowOrigins(next step[located]) step[located] {
	return func(w http.ResponseWriter, call located) {
		if call.destination != toApp || len(call.backend.App.Origins) == 0 {
			next(w, call)
			return
		}
		header := w.Header()
		header.Add("Vary", "Origin")
		origin := call.r.Header.Get("Origin")
		if origin == "" || sameOrigin(call.r) || !isListed(origin, call.backend.App.Origins) {
			next(w, call)
			return
		}

		// Refusals get these too, so that the page can show their reason.
		header.Set(headerAllowOrigin, origin)
		header.Set("Access-Control-Expose-Headers", "*")
		call.fromAllowedOrigin = true
		if call.r.Method == http.MethodOptions && call.r.Header.Get("Access-Control-Request-Method") != "" {
			answerPreflight(w, call)
		} else {
			next(w, call)
		}
	}
}

func isListed(origin string, allowed []string) bool {
	return slices.Contains(allowed, origin) || slices.Contains(allowed, rayspec.AnyOrigin)
}

// answerPreflight asks for no credentials, since browsers send none with a preflight. The application never sees it.
func answerPreflight(w http.ResponseWriter, call located) {
	header := w.Header()
	header["Access-Control-Allow-Methods"] = call.r.Header["Access-Control-Request-Method"]
	header["Access-Control-Allow-Headers"] = call.r.Header["Access-Control-Request-Headers"]
	header.Set("Access-Control-Max-Age", strconv.Itoa(int(limits.PreflightTTL.Seconds())))
	header.Set(proxyconfig.HeaderResult, string(audit.Allowed))
	call.limitUnreadBody(w)

	entry := call.entry()
	entry.Kind = audit.Routine
	call.audit.Record(entry, audit.Allowed, http.StatusNoContent)
	w.WriteHeader(http.StatusNoContent)
}

// removeCORSHeaders removes an application's own CORS headers. Browsers refuse an answer that allows an origin twice.
func removeCORSHeaders(header http.Header) {
	maps.DeleteFunc(header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Access-Control-") })
}
