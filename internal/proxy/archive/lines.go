package archive

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rayguard/rayguard/internal/proxy/limits"
)

// The folders, which are also the values of the metrics' label kind.
const (
	auditFolder = "audit"
	runsFolder  = "runs"
	logsFolder  = "logs"
)

// Archive buffers what goes to a Bucket, so that no request waits for that.
type Archive struct {
	*Bucket
	Audit, Runs *Lines

	dropped *prometheus.CounterVec
	failing prometheus.Gauge
}

// New registers the archive's metrics.
func New(bucket *Bucket, registry prometheus.Registerer) *Archive {
	metrics := promauto.With(registry)
	a := &Archive{
		Bucket: bucket,
		dropped: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "rayguard_proxy_archive_dropped_total",
			Help: "Audit lines, RayRuns and logs that never reached the bucket.",
		}, []string{"kind"}),
		failing: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "rayguard_proxy_archive_failing",
			Help: "1 if the last write to the bucket failed.",
		}),
	}
	a.Audit = &Lines{folder: auditFolder, counter: a.dropped.WithLabelValues(auditFolder)}
	a.Runs = &Lines{folder: runsFolder, counter: a.dropped.WithLabelValues(runsFolder)}
	return a
}

// DropLog counts a log that could not be stored while its cluster lasted.
func (a *Archive) DropLog() { a.dropped.WithLabelValues(logsFolder).Inc() }

// Flush writes one file for each kind of line. After a failure the lines stay for the next time.
func (a *Archive) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, limits.ArchiveTimeout)
	defer cancel()
	if err := errors.Join(a.Audit.flush(ctx, a.Bucket), a.Runs.flush(ctx, a.Bucket)); err != nil {
		a.failing.Set(1)
		slog.Error("the archive cannot be written", "error", err)
	} else {
		a.failing.Set(0)
	}
}

// Lines gathers JSON Lines within a bound. Past that it drops the newest, and the next file says how many.
type Lines struct {
	folder  string
	counter prometheus.Counter

	flushing sync.Mutex
	mu       sync.Mutex
	pending  []byte
	dropped  int
	since    time.Time
}

// Write takes one whole line, and never fails.
func (l *Lines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending)+len(line) <= limits.ArchiveBytes {
		l.pending = append(l.pending, line...)
		return len(line), nil
	}
	if l.dropped == 0 {
		l.since = time.Now()
	}
	l.dropped++
	l.counter.Inc()
	return len(line), nil
}

func (l *Lines) flush(ctx context.Context, bucket *Bucket) error {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	batch := l.pending
	l.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	name := path.Join(l.folder, time.Now().UTC().Format("2006-01-02/150405-")+strings.ToLower(rand.Text()[:8])+".jsonl")
	if err := bucket.Put(ctx, name, bytes.NewReader(batch), int64(len(batch))); err != nil {
		return err
	}

	l.mu.Lock()
	dropped, since := l.dropped, l.since
	l.pending = bytes.Clone(l.pending[len(batch):])
	l.dropped = 0
	l.mu.Unlock()
	if dropped > 0 {
		for _, log := range []*slog.Logger{slog.Default(), slog.New(slog.NewJSONHandler(l, nil))} {
			log.Error("lines were dropped from the archive", "kind", l.folder, "count", dropped, "since", since)
		}
	}
	return nil
}
