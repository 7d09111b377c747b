// Package audit writes the proxy's audit log and counts its requests. Each action has lines of its own.
// Reads, calls and refusals are many, so each of those either has a line or is counted in a summary.
package audit

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/rates"
)

// SummaryEvery is how often Summarize is to be called.
const SummaryEvery = time.Minute

// Kind says how an allowed request is logged.
type Kind int

// The kinds.
const (
	// Routine reads, such as those of the dashboard's own pages, are not logged.
	Routine Kind = iota
	// Read shows logs, or jobs with their commands. Call is to a published port. The first of each minute has a line.
	Read
	Call
	// Action may change something.
	Action
)

// Entry describes a request. The query is left out, since it may hold a credential.
type Entry struct {
	Kind                   Kind
	User, Cluster, Verb    string
	Method, Host, Path     string
	Peer                   string
	App, Log, SubmissionID string
	// Key names the RayAccessKey with which User's rights were used.
	Key string
}

// repeat identifies requests that are so alike that only the first of each minute gets a line.
type repeat struct {
	tally
	path, log string
}

// tally identifies the requests that one line of a summary counts.
type tally struct {
	user, cluster, verb, app, key string
	result                        Result
}

// Log is safe for concurrent use.
type Log struct {
	lines *slog.Logger
	// archive is nil, or gets a copy of each line.
	archive  slog.Handler
	clock    clock.PassiveClock
	requests *prometheus.CounterVec
	rates    *rates.Buckets
	problems rate.Sometimes
	// lost counts the lines that could not be written, and that the log does not mention yet.
	lost atomic.Int64

	mu sync.Mutex
	// These hold what has happened since the last summary.
	logged  sets.Set[repeat]
	skipped map[tally]int
}

// New registers the proxy's metrics.
func New(lines *slog.Logger, clk clock.PassiveClock, registry prometheus.Registerer) *Log {
	return &Log{
		lines:    lines,
		clock:    clk,
		requests: newRequestCounter(registry),
		rates:    rates.New(limits.Remembered),
		problems: rate.Sometimes{First: 20, Interval: time.Second},
		logged:   sets.New[repeat](),
		skipped:  map[tally]int{},
	}
}

// CopyTo must be called before the first line.
func (l *Log) CopyTo(archive io.Writer) { l.archive = slog.NewJSONHandler(archive, nil) }

// Start logs an action before it is forwarded, so that no crash or hang-up can hide it. It reports whether the request may go on.
func (l *Log) Start(entry Entry) bool { return entry.Kind != Action || l.write(entry, started, 0) }

// Works reports whether lines can be written. After a failure it tries one, which says how many were lost.
func (l *Log) Works() bool {
	lost := l.lost.Swap(0)
	works := lost == 0 || l.emit(slog.LevelError, "audit lines were lost", slog.Int64("count", lost))
	if !works {
		l.lost.Add(lost)
	}
	return works
}

func (l *Log) emit(level slog.Level, message string, attrs ...slog.Attr) (written bool) {
	record := slog.NewRecord(time.Now(), level, message, 0)
	record.AddAttrs(attrs...)
	if l.archive != nil && level == slog.LevelInfo {
		_ = l.archive.Handle(context.Background(), record) // It counts what it drops.
	}
	return l.lines.Handler().Handle(context.Background(), record) == nil
}

// Record counts and logs what came of a request.
func (l *Log) Record(entry Entry, result Result, status int) {
	l.count(entry.Verb, result, status)
	if result.wasForwarded() && entry.Kind == Routine {
		return
	}
	isUsersAction := result.wasForwarded() && entry.Kind == Action && entry.User != ""
	alwaysLogged := result == Revoked || result == SignedIn || result == SignedOut || isUsersAction
	if alwaysLogged || l.earnsLine(entry, result) {
		l.write(entry, result, status)
	}
}

// earnsLine reports whether the request gets a line of its own. If not, it counts it for the next summary.
func (l *Log) earnsLine(entry Entry, result Result) bool {
	same := repeat{tally: tally{
		user:    entry.User,
		cluster: entry.Cluster,
		verb:    entry.Verb,
		app:     entry.App,
		key:     entry.Key,
		result:  result,
	}}
	if entry.Kind == Read {
		same.path = entry.Path
		same.log = entry.Log
	}
	usersLines := rates.Bucket{Pace: limits.LinesPerUser, Key: entry.User, Source: rates.Source{Cluster: entry.Cluster}}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case !result.wasForwarded() || entry.User == "":
		if l.rates.Take(l.clock.Now(), 1, rates.Bucket{Pace: limits.RefusalsPerUser, Key: entry.User}, rates.Bucket{Pace: limits.Refusals}) {
			return true
		}
		same.tally = tally{user: entry.User, key: entry.Key, result: result} // A caller can make up the rest.
	case !l.logged.Has(same) && l.logged.Len() < limits.Remembered && l.rates.Take(l.clock.Now(), 1, usersLines):
		l.logged.Insert(same.detached())
		return true
	}
	if _, known := l.skipped[same.tally]; !known && len(l.skipped) >= limits.Remembered {
		same.tally = tally{user: "(others)", result: result}
	}
	l.skipped[same.tally.detached()]++
	return false
}

// detached copies the texts that would keep a whole request alive.
func (t tally) detached() tally {
	t.app = clip(t.app)
	return t
}

func (r repeat) detached() repeat {
	return repeat{tally: r.tally.detached(), path: clip(r.path), log: clip(r.log)}
}

// clip returns a short copy of text, without any key's secret that a caller has put into it.
func clip(text string) string {
	text = accesskey.Redact(text)
	return strings.Clone(text[:min(len(text), limits.LoggedTextBytes)])
}

// Summarize logs how many requests have had no line of their own since the last call.
func (l *Log) Summarize() {
	l.mu.Lock()
	skipped := l.skipped
	l.skipped = map[tally]int{}
	l.logged = sets.New[repeat]()
	l.mu.Unlock()
	for same, count := range skipped {
		l.line(same, same.result.attr(), optional("app", same.app), slog.Int("skipped", count))
	}
}

func (l *Log) write(entry Entry, result Result, status int) (written bool) {
	return l.line(tally{user: entry.User, cluster: entry.Cluster, verb: entry.Verb, key: entry.Key},
		slog.String("method", clip(entry.Method)),
		slog.String("host", clip(entry.Host)),
		slog.String("path", clip(entry.Path)),
		result.attr(),
		slog.Int("status", status),
		slog.String("peer", entry.Peer),
		optional("app", entry.App),
		optional("log", entry.Log),
		optional("submission_id", entry.SubmissionID))
}

func (l *Log) line(who tally, details ...slog.Attr) (written bool) {
	attrs := []slog.Attr{slog.String("user", clip(who.user)), slog.String("cluster", clip(who.cluster)), slog.String("verb", who.verb)}
	attrs = append(append(attrs, details...), optional("key", who.key))
	written = l.emit(slog.LevelInfo, "audit", attrs...)
	if !written {
		l.lost.Add(1)
	}
	return written
}

func (r Result) attr() slog.Attr { return slog.String("result", string(r)) }

// optional returns an attribute that slog leaves out if value is empty.
func optional(key, value string) slog.Attr {
	if value == "" {
		return slog.Attr{}
	}
	return slog.String(key, clip(value))
}

// Problem logs a failure that any caller can cause again, at most once a second.
func (l *Log) Problem(message string, err error) {
	l.problems.Do(func() { l.lines.Error(message, "error", err) })
}
