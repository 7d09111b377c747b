// Package confirmed reads the objects on which access rests. A watch shows a change at once, but
// can stall without a sign. So an object that is in use is also read again from the API server at a fixed interval.
package confirmed

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/limits"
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
	// Watched holds the objects as a watch shows them. It may be nil.
	Watched cache.Store
	// Every is the interval. OutageGrace is how much longer than other answers one counts while the API server gives none.
	Every, OutageGrace time.Duration
	Clock              clock.PassiveClock
}

// Reader answers from what the API server has lately confirmed.
type Reader[T Object] struct {
	Config[T]
	// known holds a reading by cache.ObjectName.
	known    *lru.Cache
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
	size := limits.Remembered
	if config.Watched != nil { // A reading then shares the watch's copy, and is small.
		size = limits.ConfirmedObjects
	}
	return &Reader[T]{Config: config, known: lru.New(size)}
}

// IsKnown reports whether the watch or the last reading has found the object.
func (r *Reader[T]) IsKnown(name cache.ObjectName) bool {
	if r.Watched != nil {
		return versionOf(r.watched(name)) != ""
	}
	last, _ := r.lastReading(name)
	return versionOf(last.object) != ""
}

// Get returns nil for an object that does not exist.
func (r *Reader[T]) Get(ctx context.Context, name cache.ObjectName) (T, error) {
	watched := r.watched(name)
	last, wasRead := r.lastReading(name)
	if wasRead && last.watchedVersion == versionOf(watched) && r.Clock.Since(last.askedAt) < r.Every {
		return last.object, nil
	}
	object, err, _ := r.inFlight.Do(name.String()+" "+versionOf(watched), func() (any, error) {
		return r.read(context.WithoutCancel(ctx), name, watched, last) // Other callers wait for the same answer.
	})
	return object.(T), err
}

func (r *Reader[T]) read(ctx context.Context, name cache.ObjectName, watched T, last reading[T]) (none T, _ error) {
	now := r.Clock.Now()

	// While the last answer can stand in, do not wait long for a new one.
	canUseLast := now.Sub(last.answeredAt) < auth.AnswerTTL+r.OutageGrace
	timeout := auth.ReviewTimeout
	if canUseLast {
		timeout = limits.KeyTTL
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	next := reading[T]{watchedVersion: versionOf(watched), askedAt: now, answeredAt: now}
	object, err := r.Read(ctx, name)
	switch {
	case err == nil || apierrors.IsNotFound(err):
		if err != nil {
			object = none
		}
		next.object = r.compare(name, watched, object)
	case canUseLast:
		next.object = last.object
		if last.watchedVersion != next.watchedVersion {
			next.object = watched
		}
		next.askedAt = r.Clock.Now()
		next.answeredAt = last.answeredAt
	default:
		return none, fmt.Errorf("reading %s: %w", name, err)
	}
	r.known.Add(name, next)
	return next.object, nil
}

// compare returns the watch's copy if that is current, so that only one is kept. Otherwise it notes that the watch is behind.
func (r *Reader[T]) compare(name cache.ObjectName, watched, current T) T {
	if r.Watched == nil {
		return current
	}
	if versionOf(watched) == versionOf(current) {
		return watched
	}
	// For an object that the watch lacks, it could not be told later whether it has come and gone.
	if versionOf(watched) != "" && r.stillMissed() == nil {
		r.missed.Store(&missedChange{name: name, watchedVersion: versionOf(watched), at: r.Clock.Now()})
	}
	return current
}

func (r *Reader[T]) stillMissed() *missedChange {
	if missed := r.missed.Load(); missed != nil && versionOf(r.watched(missed.name)) == missed.watchedVersion {
		return missed
	}
	return nil
}

// IsStalled reports whether the watch has long missed a change.
func (r *Reader[T]) IsStalled() bool {
	missed := r.stillMissed()
	return missed != nil && r.Clock.Since(missed.at) >= limits.WatchLag
}

func (r *Reader[T]) lastReading(name cache.ObjectName) (reading[T], bool) {
	known, found := r.known.Get(name)
	last, _ := known.(reading[T])
	return last, found
}

func (r *Reader[T]) watched(name cache.ObjectName) (object T) {
	if r.Watched != nil {
		item, _, _ := r.Watched.GetByKey(name.String())
		object, _ = item.(T)
	}
	return object
}

func versionOf[T Object](object T) string {
	var none T
	if object == none {
		return ""
	}
	return object.GetResourceVersion()
}
