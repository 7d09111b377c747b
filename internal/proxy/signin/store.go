package signin

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/proxy/charged"
	"github.com/rayguard/rayguard/internal/proxy/confirmed"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/shared/faircache"
	"github.com/rayguard/rayguard/internal/shared/heapsize"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const (
	sessionResource = "rayguardsessions"
	sweepEvery      = time.Minute
)

// StoreConfig says whose sessions a Store holds.
type StoreConfig struct {
	Namespace, Proxy string
	Box              func() (*seal.Box, error)
	Clock            clock.PassiveClock
	Budget           *limits.Budget
	// OutageGrace is how much longer a session counts while the API server gives no answer.
	OutageGrace time.Duration
}

// Store keeps a Shared proxy's sessions as objects, which all its replicas watch.
type Store struct {
	StoreConfig
	api       rest.Interface
	cache     cache.Store
	confirmed *confirmed.Reader[*v1alpha1.RayGuardSession]
	rates     *limits.Rates
	opened    *faircache.Cache[string, openedSession]
	// deleted holds the IDs that are known to be gone.
	deleted *lru.Cache

	mu sync.Mutex
	// listeners holds, by ID, what to call when that session is deleted.
	listeners map[string]sets.Set[*func()]
}

// NewStore watches and sweeps the sessions until ctx ends.
// It does not wait for the watch, since it can read a session that is not cached.
func NewStore(ctx context.Context, api rest.Interface, config StoreConfig) *Store {
	s := &Store{
		StoreConfig: config,
		api:         api,
		rates:       limits.NewRates(),
		opened:      faircache.New[string, openedSession](limits.SessionsBytes),
		deleted:     lru.New(limits.Remembered),
		listeners:   map[string]sets.Set[*func()]{},
	}
	s.cache = charged.Start(ctx, charged.Kind[*v1alpha1.RayGuardSession]{
		Source: listwatch.Source[*v1alpha1.RayGuardSession]{
			Client:    s.api,
			Resource:  sessionResource,
			Namespace: config.Namespace,
			Empty:     &v1alpha1.RayGuardSession{},
			Trim:      withoutContent,
		},
		Tenant:  func(stored *v1alpha1.RayGuardSession) string { return "sessions of " + stored.Spec.User },
		Deleted: s.ended,
	}, config.Budget)
	s.confirmed = confirmed.New(confirmed.Config[*v1alpha1.RayGuardSession]{
		Read:        s.fetch,
		Watched:     s.cache,
		Every:       limits.ConfirmEvery,
		OutageGrace: config.OutageGrace,
		Clock:       config.Clock,
		Bytes:       limits.SessionsBytes,
		Cost:        func(stored *v1alpha1.RayGuardSession) (string, int) { return stored.Spec.User, heapsize.Of(stored) },
	})
	go wait.UntilWithContext(ctx, s.Sweep, sweepEvery)
	return s
}

func withoutContent(full *v1alpha1.RayGuardSession) *v1alpha1.RayGuardSession {
	kept := &v1alpha1.RayGuardSession{ObjectMeta: charged.Version(full), Spec: full.Spec}
	kept.Labels = rayspec.Pick(full.Labels, names.LabelProxy)
	kept.Spec.Sealed = ""
	return kept
}

func (s *Store) request(verb string) *rest.Request {
	return s.api.Verb(verb).Namespace(s.Namespace).Resource(sessionResource).Timeout(auth.ReviewTimeout)
}

// Create stores a session under a new ID.
func (s *Store) Create(ctx context.Context, session Session) (Session, error) {
	if !s.rates.AllowSession(session.Username, s.Clock.Now()) {
		return Session{}, ErrTooOften
	}
	session.ID = strings.ToLower(rand.Text())
	stored := &v1alpha1.RayGuardSession{ObjectMeta: metav1.ObjectMeta{
		Name:   session.ID,
		Labels: map[string]string{names.LabelProxy: s.Proxy},
	}}
	if err := s.seal(session, stored); err != nil {
		return Session{}, err
	}
	if err := s.request(http.MethodPost).Body(stored).Do(ctx).Error(); err != nil {
		return Session{}, unavailable(fmt.Errorf("storing a session: %w", err))
	}
	isThisSession := func(other *v1alpha1.RayGuardSession) bool { return other.Name == session.ID }
	others := slices.DeleteFunc(s.byUser()[session.Username], isThisSession)
	s.deleteOldest(ctx, others, limits.SessionsPerUser-1)
	return session, nil
}

// Get returns ErrEnded for a session that is gone.
func (s *Store) Get(ctx context.Context, id string) (Session, error) {
	if _, isGone := s.deleted.Get(id); isGone || id == "" {
		return Session{}, ErrEnded
	}
	stored, err := s.confirmed.Get(ctx, cache.NewObjectName(s.Namespace, id))
	if err != nil {
		return Session{}, err
	}
	if stored == nil {
		s.ended(id)
		return Session{}, ErrEnded
	}
	return s.open(stored)
}

// IsStalled reports whether the watch has stopped bringing changes.
func (s *Store) IsStalled() bool { return s.confirmed.IsStalled() }

func (s *Store) fetch(ctx context.Context, name cache.ObjectName) (*v1alpha1.RayGuardSession, error) {
	stored := &v1alpha1.RayGuardSession{}
	return stored, s.request(http.MethodGet).Name(name.Name).Do(ctx).Into(stored)
}

func (s *Store) read(ctx context.Context, id string) (*v1alpha1.RayGuardSession, error) {
	stored, err := s.fetch(ctx, cache.NewObjectName(s.Namespace, id))
	if id == "" || apierrors.IsNotFound(err) {
		s.ended(id)
		return nil, ErrEnded
	}
	return stored, err
}

// change writes the session if edit returns true.
// Of two replicas that do so at once, one sees the other's change and edits again.
func (s *Store) change(ctx context.Context, id string, edit func(*Session) bool) (session Session, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored, err := s.read(ctx, id)
		if err != nil {
			return err
		}
		session, err = s.open(stored)
		if err != nil {
			return err
		}
		if changed := edit(&session); !changed {
			return nil
		}
		if err := s.seal(session, stored); err != nil {
			return err
		}
		return s.request(http.MethodPut).Name(id).Body(stored).Do(ctx).Error()
	})
	if apierrors.IsNotFound(err) {
		return Session{}, ErrEnded
	}
	return session, err
}

// Delete ends a session on every replica.
func (s *Store) Delete(ctx context.Context, id string) error {
	err := s.request(http.MethodDelete).Name(id).Do(ctx).Error()
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	s.ended(id)
	return nil
}

func (s *Store) seal(session Session, into *v1alpha1.RayGuardSession) error {
	box, err := s.Box()
	if err != nil {
		return unavailable(err)
	}
	text, err := sealValue(box, "stored "+session.ID, session)
	if len(text) > limits.SessionBytes {
		return errTooLarge
	}
	into.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("RayGuardSession"))
	into.Spec = v1alpha1.RayGuardSessionSpec{User: session.Username, Expires: metav1.NewTime(session.Expires), Sealed: text}
	into.Status.Confirmed = metav1.NewTime(session.Confirmed)
	return err
}

type openedSession struct {
	Session
	version string
}

func (s *Store) open(stored *v1alpha1.RayGuardSession) (Session, error) {
	if known, ok := s.opened.Get(stored.Name); ok && known.version == stored.ResourceVersion {
		return known.Session, nil
	}
	box, err := s.Box()
	if err != nil {
		return Session{}, err
	}
	session, err := openValue[Session](box, "stored "+stored.Name, stored.Spec.Sealed)
	if err != nil || stored.DeletionTimestamp != nil {
		return Session{}, ErrEnded
	}
	s.opened.Add(session.Username, stored.Name, openedSession{Session: session, version: stored.ResourceVersion}, heapsize.Of(&session))
	return session, nil
}

// ended remembers that a session is gone, and tells its listeners.
func (s *Store) ended(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deleted.Add(id, struct{}{})
	s.opened.Remove(id)
	for end := range s.listeners[id] {
		go (*end)()
	}
	delete(s.listeners, id)
}

// WhenEnded calls end if the session is deleted before stop is called.
func (s *Store) WhenEnded(session Session, end func()) (stop func()) {
	id := session.ID
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, isGone := s.deleted.Get(id); isGone { // It ended while the request's rights were being reviewed.
		go end()
	}
	if s.listeners[id] == nil {
		s.listeners[id] = sets.New[*func()]()
	}
	s.listeners[id].Insert(&end)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.listeners[id], &end)
		if len(s.listeners[id]) == 0 {
			delete(s.listeners, id)
		}
	}
}
