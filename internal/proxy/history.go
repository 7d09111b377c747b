package proxy

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/proxy/archive"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/page"
)

func (h homePages) showHistory(w http.ResponseWriter, call authorized) {
	if rest, isLog := strings.CutPrefix(call.r.URL.Path, history.PagePath+"/"); isLog {
		namespace, name, _ := strings.Cut(rest, "/")
		h.serveLog(w, call, namespace, name)
		return
	}
	if !call.ticket.Grow(limits.HistoryCost) {
		call.refuseBusy(w)
		return
	}
	records := func(namespace string) ([]v1alpha1.RayRun, error) {
		return h.Runs.List(call.r.Context(), namespace, func(bytes int64) error {
			if !call.ticket.Grow(bytes) {
				return errNoRoom
			}
			return nil
		})
	}
	switch err := h.Home.ShowHistory(w, call.r, visitorOf(call), records); {
	case errors.Is(err, errNoRoom):
		call.refuseBusy(w)
	case err != nil:
		call.refuseUnchecked(w, err)
	default:
		call.record(audit.Allowed, http.StatusOK)
	}
}

// serveLog answers a stranger as it answers for a run that does not exist.
func (h homePages) serveLog(w http.ResponseWriter, call authorized, namespace, name string) {
	ctx := call.r.Context()
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Label(name)) > 0 || h.Runs.Archive == nil {
		call.refuse(w, audit.BadRequest, page.NoLog)
		return
	}
	run, err := h.Runs.Get(ctx, namespace, name)
	allowed := false
	if err == nil {
		allowed, err = h.Home.MayRead(ctx, call.caller, run)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		call.refuseUnchecked(w, err)
		return
	}
	if !allowed || run.Status.Log == "" {
		call.refuse(w, audit.Forbidden, page.NoLog)
		return
	}
	log, err := h.Runs.Archive.Get(ctx, archive.LogName(run))
	if err != nil {
		call.audit.Problem("a log cannot be read from the archive", err)
		call.refuse(w, audit.HeadDown, page.ArchiveDown)
		return
	}
	defer log.Close()

	entry := call.entry()
	entry.Kind = audit.Read
	entry.Cluster = namespace + "/" + run.Spec.Cluster
	call.audit.Record(entry, audit.Allowed, http.StatusOK)
	page.StartText(w)
	// The answer to MayRead is cached, so this costs little, and a download ends with its right.
	const piece = 256 << 10
	for allowed && err == nil {
		if _, err = io.CopyN(w, log, piece); err == nil {
			allowed, err = h.Home.MayRead(ctx, call.caller, run)
		}
	}
	if !errors.Is(err, io.EOF) {
		call.presence.Cut() // So that a part is not taken for the whole.
	}
}

// withHistory links a page about a Ray object to its runs.
func (l located) withHistory(answer page.Page) page.Page {
	if target := l.backend.Target; l.home != nil {
		query := url.Values{"namespace": {target.Namespace}, "q": {target.Name}}
		address := strings.TrimSuffix(l.homeURL(), "/") + history.PagePath + "?" + query.Encode()
		answer.Links = append(answer.Links, page.Link{Text: "Who ran what there", URL: address})
	}
	return answer
}
