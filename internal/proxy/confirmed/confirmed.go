// Package confirmed reads the objects on which access rests. A watch shows a change at once, but
// can stall without a sign. So an object that is in use is also read again from the API server at a fixed interval.
package confirmed

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/faircache"
	"github.com/rayguard/rayguard/internal/shared/heapsize"
)

// Object is a pointer to what is kept of an API object. nil stands for one that does not exist.
type Object interface {
	comparable
	metav1.Object
}

// Config says what a Reader reads.
type Config[T Object] struct {
	// Read asks the API server.
	Read func(ctx context.Context, name cache.ObjectName) (T, error)
	// Watched holds the objects' versions as a watch shows them. It may be nil.
	Watched cache.Store
	// Every is the interval. OutageGrace is how much longer than other answers one counts while the API server gives none.
	Every, OutageGrace time.Duration
	Clock              clock.PassiveClock
	// Bytes bounds what is remembered. Cost says who pays how much for an object. If it is nil, its namespace pays for its size.
	Bytes int
	Cost  func(T) (tenant string, bytes int)
}

// Reader answers from what the API server has lately confirmed.
type Reader[T Object] struct {
	Config[T]
	known    *faircache.Cache[cache.ObjectName, reading[T]]
	inFlight singleflight.Group
	missed   atomic.Pointer[missedChange]
}

type reading[T Object] struct {
	object T
	// watchedVersion is what the watch showed just before. Another version there calls for a new reading.
	watchedVersion      string
	askedAt, answeredAt time.Time
}

// missedChange is one that a reading found before the watch did.
type missedChange struct {
	name           cache.ObjectName
	watchedVersion string
	at             time.Time
}

// New returns a Reader that has read nothing yet.
func New[T Object](config Config[T]) *Reader[T] {
	return &Reader[T]{Config: config, known: faircache.New[cache.ObjectName, reading[T]](config.Bytes)}
}

// IsWatched reports whether the watch shows the object.
func (r *Reader[T]) IsWatched(name cache.ObjectName) bool { return r.watchedVersion(name) != "" }

// WasFound reports whether the last reading found the object.
func (r *Reader[T]) WasFound(name cache.ObjectName) bool {
	last, _ := r.known.Get(name)
	return versionOf(last.object) != ""
}

// Get returns nil for an object that does not exist.
func (r *Reader[T]) Get(ctx context.Context, name cache.ObjectName) (T, error) {
	watched := r.watchedVersion(name)
	last, wasRead := r.known.Get(name)
	if wasRead && last.watchedVersion == watched && r.Clock.Since(last.askedAt) < r.Every {
		return last.object, nil
	}
	object, err, _ := r.inFlight.Do(name.String()+" "+watched, func() (any, error) {
		return r.read(context.WithoutCancel(ctx), name, watched, last) // Other callers wait for the same answer.
	})
	return object.(T), err
}

func (r *Reader[T]) read(ctx context.Context, name cache.ObjectName, watched string, last reading[T]) (none T, _ error) {
	now := r.Clock.Now()

	// While the last answer can stand in, do not wait long for a new one.
	hasChanged := watched != last.watchedVersion && watched != versionOf(last.object)
	canUseLast := now.Sub(last.answeredAt) < auth.AnswerTTL+r.OutageGrace && (!hasChanged || watched == "")
	timeout := auth.ReviewTimeout
	if canUseLast {
		timeout = limits.KeyTTL
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	next := reading[T]{watchedVersion: watched, askedAt: now, answeredAt: now}
	object, err := r.Read(ctx, name)
	switch {
	case err == nil || apierrors.IsNotFound(err):
		if err != nil {
			object = none
		}
		next.object = object
		r.noteIfMissed(name, watched, object)
	case canUseLast:
		if !hasChanged { // Otherwise the watch has shown its deletion.
			next.object = last.object
		}
		next.askedAt = r.Clock.Now()
		next.answeredAt = last.answeredAt
	default:
		return none, fmt.Errorf("reading %s: %w", name, err)
	}
	r.remember(name, next)
	return next.object, nil
}

func (r *Reader[T]) remember(name cache.ObjectName, next reading[T]) {
	name.Name = strings.Clone(name.Name) // It may be part of a large header.
	tenant, bytes := name.Namespace, heapsize.Of(next.object)
	if r.Cost != nil && versionOf(next.object) != "" {
		tenant, bytes = r.Cost(next.object)
	}
	r.known.Add(tenant, name, next, bytes)
}

// noteIfMissed leaves out an object that the watch lacks, since it could not be told later whether that has come and gone.
func (r *Reader[T]) noteIfMissed(name cache.ObjectName, watched string, current T) {
	if watched != "" && watched != versionOf(current) && r.stillMissed() == nil {
		r.missed.Store(&missedChange{name: name, watchedVersion: watched, at: r.Clock.Now()})
	}
}

func (r *Reader[T]) stillMissed() *missedChange {
	if missed := r.missed.Load(); missed != nil && r.watchedVersion(missed.name) == missed.watchedVersion {
		return missed
	}
	return nil
}

// IsStalled reports whether the watch has long missed a change.
func (r *Reader[T]) IsStalled() bool {
	missed := r.stillMissed()
	return missed != nil && r.Clock.Since(missed.at) >= limits.WatchLag
}

func (r *Reader[T]) watchedVersion(name cache.ObjectName) string {
	if r.Watched == nil {
		return ""
	}
	if item, found, _ := r.Watched.GetByKey(name.String()); found {
		return item.(metav1.Object).GetResourceVersion()
	}
	return ""
}

func versionOf[T Object](object T) string {
	var none T
	if object == none {
		return ""
	}
	return object.GetResourceVersion()
}
