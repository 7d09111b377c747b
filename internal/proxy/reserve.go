package proxy

import (
	"net/http"
	"time"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/shared/rates"
)

// reserved is a request for which there is room.
type reserved struct {
	identified
	// ticket is charged for any further memory that the request needs.
	ticket *limits.Ticket
}

// reserver is the step reserve.
type reserver struct {
	*Config
	rates  *rates.Buckets
	quotas *limits.Quotas
	next   step[reserved]
}

func (a reserver) serve(w http.ResponseWriter, call identified) {
	if a.visitsTooOften(call) {
		call.refuse(w, audit.Throttled, page.TooManyVisits)
		return
	}
	if call.key != nil && call.key.Limits != (limits.Quota{}) {
		done, wait := a.quotas.Start(call.key.UID, call.key.Limits, a.Clock.Now())
		if done == nil {
			call.refuse(w, audit.Throttled, page.OverQuota(call.key.Limits, wait))
			return
		}
		defer done()
	}
	ticket, hasRoom := a.Budget.Open(call.backend.Namespace, call.payer(), limits.CostOf(call.r)+int64(call.caller.Size()))
	call.unidentified.Close()
	if !hasRoom {
		time.Sleep(limits.BusyPause)
		call.refuseBusy(w)
		return
	}
	defer ticket.Close()
	a.next(w, reserved{identified: call, ticket: ticket})
}

// payer is whose share of the budget a request takes.
// On a published port each key has its own share, since one user may make the keys of many customers.
func (call identified) payer() string {
	if call.key != nil && call.destination == toApp {
		return "key " + string(call.key.UID)
	}
	return call.user
}

func (a reserver) visitsTooOften(call identified) bool {
	switch call.destination {
	case toHome, toHistory:
		asksAboutSession := call.destination == toHome && call.r.Method == http.MethodHead // Each open tab does, and it costs no review.
		return !asksAboutSession && !a.rates.Take(a.Clock.Now(), 1, rates.Bucket{Pace: limits.HomeVisits, Key: rates.TenantOf(call.user)})
	case toLink:
		return !a.rates.Take(a.Clock.Now(), 1, rates.Bucket{Pace: limits.HomeLinks, Key: rates.TenantOf(call.user)})
	default:
		return false
	}
}
