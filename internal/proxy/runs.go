package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/proxy/recorder"
)

func (l located) describe(spec v1alpha1.RayRunSpec, env history.Env) *v1alpha1.RayRun {
	spec.User = l.user
	spec.Key = l.keyName()
	return recorder.Describe(l.backend, spec, env)
}

// refuseUnrecorded answers a request whose record was not stored.
func (l located) refuseUnrecorded(w http.ResponseWriter, err error) {
	if errors.Is(err, recorder.ErrTooMany) {
		l.refuse(w, audit.Throttled, page.TooManyRuns)
		return
	}
	l.audit.Problem("a RayRun cannot be stored", err)
	l.refuse(w, audit.Unrecorded, page.Unrecorded)
}

// recordRun stores a job's or a deployment's record, and returns what to do with the status of Ray's answer.
func (d dashboard) recordRun(ctx context.Context, run *v1alpha1.RayRun) (answered func(status int), err error) {
	return func(status int) {
		switch {
		case status >= http.StatusBadRequest && status < http.StatusInternalServerError:
			d.runs.End(ctx, run, v1alpha1.OutcomeRefused, fmt.Sprintf("Ray answered %d.", status))
		case run.Spec.Type == v1alpha1.RunJob: // Even after an error it may run, so Ray is asked.
		case status == http.StatusOK:
			d.runs.End(ctx, run, v1alpha1.OutcomeDeployed, "")
		default:
			d.runs.End(ctx, run, v1alpha1.OutcomeUnknown, fmt.Sprintf("Ray answered %d.", status))
		}
	}, d.runs.Store(ctx, run)
}

// endOfJob matches a request that stops or deletes a job.
var endOfJob = regexp.MustCompile(`^(?:POST /api/jobs/([^/]+)/stop|DELETE /api/jobs/([^/]+))$`)

// recordEnd returns what notes who has stopped or deleted a job, or nil for any other request. It never keeps a job from being stopped.
func (d dashboard) recordEnd(call authorized) (answered func(status int)) {
	if isRead(call.r) {
		return nil
	}
	match := endOfJob.FindStringSubmatch(strings.ToUpper(call.r.Method) + " " + path.Clean(call.r.URL.Path))
	if match == nil {
		return nil
	}
	ctx := call.r.Context()
	isDeletion := match[2] != ""
	runs, err := d.runs.OfJob(ctx, call.backend, match[1]+match[2])
	if err != nil {
		call.audit.Problem("a job's RayRun cannot be found", err)
	}
	if isDeletion && call.ticket.Grow(limits.JobInfoCost) {
		for i := range runs {
			d.runs.Settle(ctx, &runs[i])
		}
		call.ticket.Shrink(limits.JobInfoCost)
	}
	return func(status int) {
		for i := 0; status == http.StatusOK && i < len(runs); i++ {
			if isDeletion {
				d.runs.Amend(ctx, &runs[i], func(status *v1alpha1.RayRunStatus) { status.DeletedBy = call.user })
			} else if history.IsRunning(&runs[i]) {
				d.runs.Amend(ctx, &runs[i], func(status *v1alpha1.RayRunStatus) { status.StoppedBy = cmp.Or(status.StoppedBy, call.user) })
			}
		}
	}
}

// recordSession returns what ends a ray:// session's record.
func recordSession(ctx context.Context, runs *recorder.Follower, backend directory.Backend, session audit.Session) (closed func(), err error) {
	if !backend.IsRecorded {
		return func() {}, nil
	}
	spec := v1alpha1.RayRunSpec{Type: v1alpha1.RunSession, User: session.User, Key: session.Key}
	if session.Via == viaRelay {
		spec.User = history.CertificatePrefix + session.User
	}
	return runs.OpenSession(ctx, recorder.Describe(backend, spec, history.Env{}))
}

// fetch is for the proxy's own questions to a dashboard.
func (d dashboard) fetch(ctx context.Context, backend directory.Backend, target string) (*http.Response, error) {
	transport, host := d.plain, backend.Address
	if backend.TLS {
		transport, host = d.secured, poolName(backend)
	}
	request, err := http.NewRequestWithContext(context.WithValue(ctx, backendKey{}, &backend), http.MethodGet, "http://"+host+target, nil)
	if err != nil {
		return nil, err
	}
	if backend.RayToken != "" {
		request.Header.Set(rayAuthorization, "Bearer "+backend.RayToken)
	}
	return transport.RoundTrip(request)
}
