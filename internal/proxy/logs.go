package proxy

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/page"
)

// auditedReads show logs, or jobs with their commands and runtime_env.
var auditedReads = []string{
	"/api/jobs/", "/api/jobs/*", "/api/jobs/*/logs", logTailRoute,
	"/api/v0/jobs", "/api/v0/runtime_envs", "/api/v0/logs", "/api/v0/logs/*",
}

// logFileRoutes show any file in Ray's folder of logs.
var logFileRoutes = []string{"/api/v0/logs/file", "/api/v0/logs/stream"}

// usersLog matches the files that hold what users' code printed. Ray writes each runtime_env into several of the others.
var usersLog = regexp.MustCompile(`^(job-driver-[^/]+\.log|worker-[0-9a-f-]+\.(out|err)|serve/replica_[^/]+\.log)$`)

// readsRaysOwnLog checks every filename in the query, whether or not Ray would use it.
// Ray's other parameters that name a log lead only to users' logs.
func readsRaysOwnLog(r *http.Request) bool {
	if !matchesAny(logFileRoutes, r) {
		return false
	}
	isRaysOwn := func(name string) bool { return name != "" && !usersLog.MatchString(name) }
	return slices.ContainsFunc(r.URL.Query()["filename"], isRaysOwn)
}

// logName returns the parameter by which Ray picks the log.
func logName(r *http.Request) string {
	query := r.URL.Query()
	return cmp.Or(query.Get("actor_id"), query.Get("task_id"), query.Get("submission_id"), query.Get("pid"), query.Get("filename"))
}

// refuseHiddenLog gives Ray's page the reason as the log's text, since that shows any refusal only as "Failed to load".
func refuseHiddenLog(w http.ResponseWriter, call authorized) {
	if call.r.Header.Get("Sec-Fetch-Dest") != "empty" {
		call.refuse(w, audit.Forbidden, page.HiddenLog)
		return
	}
	call.record(audit.Forbidden, http.StatusOK)
	page.StartText(w)
	_, _ = fmt.Fprintf(w, "%s.\n%s\n", page.HiddenLog.Title, strings.ReplaceAll(page.HiddenLog.Message, ". ", ".\n"))
}
