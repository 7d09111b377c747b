package proxy

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// record is the last step. It logs the start of an action, and the destination logs the result, once.
func record(next step[authorized]) step[authorized] {
	return func(w http.ResponseWriter, call authorized) {
		release := call.presence.KeepOpen()
		defer release()
		if call.destination == toDashboard && !call.audit.Start(call.entry()) { // A ray:// session has its own first line.
			call.refuse(w, audit.Unrecorded, page.Unaudited)
			return
		}
		next(w, call)
	}
}

// entry describes the request for the audit log.
func (l located) entry() audit.Entry {
	entry := audit.Entry{
		User:   l.user,
		Key:    l.keyName(),
		Verb:   l.verb,
		Method: l.r.Method,
		Host:   l.site.Host,
		Path:   l.r.URL.EscapedPath(),
		Peer:   l.r.RemoteAddr,
	}
	if l.backend.Name != "" {
		entry.Cluster = l.backend.Cluster()
	}
	switch {
	case l.destination == toApp:
		entry.Kind = audit.Call
		entry.App = l.backend.App.Name
	case l.verb == directory.VerbWrite:
		entry.Kind = audit.Action
	case l.destination == toDashboard && matchesAny(auditedReads, l.r):
		entry.Kind = audit.Read
		entry.Log = logName(l.r)
	}
	return entry
}

func (l located) record(result audit.Result, status int) { l.audit.Record(l.entry(), result, status) }

// refuse answers with a page of the proxy's own, and records that.
func (l located) refuse(w http.ResponseWriter, result audit.Result, answer page.Page) {
	l.record(result, answer.Status)
	l.answer(w, result, answer)
}

func (l located) answer(w http.ResponseWriter, result audit.Result, answer page.Page) {
	l.limitUnreadBody(w)
	if l.home != nil && !l.isOnHomeHost() && !answer.Button.Follow && page.WantsHTML(l.r) {
		answer.Links = append(answer.Links, page.Link{Text: "All your Ray clusters", URL: l.homeURL()})
	}
	answer.DropFragment = strings.HasPrefix(l.r.URL.Path, proxyconfig.CallbackPath)
	w.Header().Set(proxyconfig.HeaderResult, string(result))
	answer.Write(w, l.r)
}

// limitUnreadBody bounds how long the server waits for the rest of a request that the proxy answers itself.
func (l located) limitUnreadBody(w http.ResponseWriter) {
	if l.r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(limits.RefusedBodyTimeout))
	}
}

func (l located) refuseBusy(w http.ResponseWriter) { l.refuse(w, audit.Throttled, page.Busy) }

// refuseUnchecked answers a request about which the API server has said nothing.
func (l located) refuseUnchecked(w http.ResponseWriter, err error) {
	switch {
	case l.r.Context().Err() != nil:
		entry := l.entry()
		entry.User = "" // Nothing was allowed, so it counts among the refusals.
		l.audit.Record(entry, audit.Interrupted, 0)
		l.presence.Cut()
	case errors.Is(err, signin.ErrUnavailable):
		l.refuse(w, audit.Unchecked, page.Unconfirmed)
	case errors.Is(err, auth.ErrThrottled):
		l.refuse(w, audit.Throttled, page.Throttled)
	default:
		l.audit.Problem("the API server did not answer", err)
		l.refuse(w, audit.Unchecked, page.Unchecked)
	}
}
