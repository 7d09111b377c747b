package proxy

import (
	"net/http"
	"net/url"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/home"
	"github.com/rayguard/rayguard/internal/proxy/page"
)

// homePages serves a Shared proxy's home page, its history, and the links under it.
type homePages struct{ *Config }

func visitorOf(call authorized) home.Visitor {
	visitor := home.Visitor{User: call.caller}
	if call.session != nil {
		visitor.SignOut = signOutPath
		visitor.GroupsProblem = call.session.GroupsProblem.Explain()
	}
	return visitor
}

func (h homePages) show(w http.ResponseWriter, call authorized) {
	if call.r.Method == http.MethodHead { // An open page asks whether its session lasts.
		w.Header().Set(page.HeaderUser, url.PathEscape(call.user))
		w.Header().Set("Cache-Control", "no-store")
		call.record(audit.Allowed, http.StatusOK)
		return
	}
	if err := h.Home.Show(w, call.r, visitorOf(call)); err != nil {
		call.refuseUnchecked(w, err)
		return
	}
	call.record(audit.Allowed, http.StatusOK)
}

func (h homePages) followLink(w http.ResponseWriter, call authorized) {
	target := call.backend.Target
	if listing, hasSite := h.Home.Directory.Find(target); hasSite {
		call.record(audit.Allowed, http.StatusFound)
		w.Header().Set("Cache-Control", "no-store")
		http.Redirect(w, call.r, h.Home.URLOf(listing.Host), http.StatusFound)
		return
	}
	job, exists, err := h.Home.Directory.ReadJob(call.r.Context(), call.backend)
	switch {
	case err != nil:
		call.refuseUnchecked(w, err)
	case !exists:
		call.refuse(w, audit.UnknownHost, call.withHistory(page.NoSuchDashboard(target)))
	case job.JobEnd != nil:
		call.refuse(w, audit.Allowed, call.withHistory(page.Ended(job)))
	case job.IsUncovered:
		call.refuse(w, audit.UnknownHost, page.NotServed(target))
	default:
		call.refuse(w, audit.UnknownHost, page.NoAddress(target))
	}
}
