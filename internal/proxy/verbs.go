package proxy

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rayguard/rayguard/internal/proxy/directory"
)

const (
	logTailRoute = "/api/jobs/*/logs/tail"
	// datasetsRoute reads, but starts an actor to do so.
	datasetsRoute = "/api/data/datasets/*"
)

// readOnlyRoutes are the GETs of Ray's dashboard that change nothing. A * is one
// segment, and ** the rest. Profilers and /api/packages act, and are left out.
var readOnlyRoutes = strings.Fields(`
	/ /favicon.ico /static/** /timezone /cluster_id /usage_stats_enabled /events
	/nodes /nodes/* /logical/actors /logical/actors/*
	/api/version /api/ray/version /api/authentication_mode /api/cluster_status
	/api/gcs_healthz /api/grafana_health /api/prometheus_health /api/prometheus/sd
	/api/component_activities /api/profiling_enabled /api/v0/platform_events
	/api/jobs/ /api/jobs/* /api/jobs/*/logs ` + logTailRoute + `
	/api/serve/applications/ /api/train/v2/runs /api/train/v2/runs/v1
	/api/v0/actors /api/v0/actors/summarize /api/v0/cluster_events /api/v0/cluster_metadata
	/api/v0/jobs /api/v0/logs /api/v0/logs/file /api/v0/logs/stream /api/v0/nodes
	/api/v0/objects /api/v0/objects/summarize /api/v0/placement_groups /api/v0/runtime_envs
	/api/v0/tasks /api/v0/tasks/summarize /api/v0/tasks/timeline /api/v0/workers`)

// verbFor decides on the escaped path, which is sent to Ray byte for byte. A spelling
// that Ray might resolve to another route matches nothing, and so needs the right to write.
func verbFor(r *http.Request) string {
	if !isRead(r) || r.ContentLength != 0 {
		return directory.VerbWrite
	}
	if isUpgrade(r) && !matches(logTailRoute, r.URL.EscapedPath()) {
		return directory.VerbWrite
	}
	if !matchesAny(readOnlyRoutes, r) || leavesLogFolder(r.URL) {
		return directory.VerbWrite
	}
	return directory.VerbRead
}

// leavesLogFolder looks at every parameter of the log routes,
// since Ray builds paths and patterns from several without checking them.
func leavesLogFolder(target *url.URL) bool {
	if !strings.HasPrefix(target.Path, "/api/v0/logs") {
		return false
	}
	query, err := url.ParseQuery(target.RawQuery)
	for _, values := range query {
		for _, value := range values {
			path := strings.ReplaceAll(value, `\`, "/")
			if strings.HasPrefix(path, "/") || slices.Contains(strings.Split(path, "/"), "..") {
				return true
			}
		}
	}
	return err != nil
}

func asksForDatasets(r *http.Request) bool {
	return r.Method == http.MethodGet && matches(datasetsRoute, r.URL.EscapedPath())
}

func matchesAny(routes []string, r *http.Request) bool {
	path := r.URL.EscapedPath()
	return slices.ContainsFunc(routes, func(route string) bool { return matches(route, path) })
}

func isUpgrade(r *http.Request) bool { return len(r.Header["Upgrade"]) > 0 }

// matches reports whether an escaped path fits a route, which has at most one * or **.
func matches(route, path string) bool {
	prefix, rest, hasWildcard := strings.Cut(route, "*")
	if !hasWildcard {
		return route == path
	}
	tail, ok := strings.CutPrefix(path, prefix)
	if !ok {
		return false
	}
	if rest != "*" {
		segment, ok := strings.CutSuffix(tail, rest)
		return ok && isPlainSegment(segment)
	}
	for segment := range strings.SplitSeq(tail, "/") {
		if !isPlainSegment(segment) {
			return false
		}
	}
	return true
}

// isPlainSegment reports whether an escaped segment can only be read as one name.
func isPlainSegment(escaped string) bool {
	segment, err := url.PathUnescape(escaped)
	onlyDots := strings.Trim(segment, ".") == ""
	return err == nil && !onlyDots && !strings.ContainsFunc(segment, isSpecialInPath)
}

func isSpecialInPath(c rune) bool { return c < ' ' || strings.ContainsRune(`/\%;?#`, c) }

// unmaskedRoutes are the reads that answer with no JSON. All others are masked, since many of Ray's objects embed a runtime_env.
var unmaskedRoutes = []string{"/", "/favicon.ico", "/static/**", "/api/v0/logs/file", "/api/v0/logs/stream", logTailRoute}

// commandLineRoutes show the command lines of Ray's processes, which hold the Redis password.
var commandLineRoutes = []string{"/nodes", "/nodes/*", "/logical/actors", "/logical/actors/*"}
