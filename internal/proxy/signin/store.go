package signin

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	"github.com/rayguard/rayguard/internal/shared/heapsize"
	"github.com/rayguard/rayguard/internal/shared/inuse"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/rates"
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
	confirmed *confirmed.Reader[*openedSession]
	rates     *rates.Buckets

	// deleted holds the IDs that are known to be gone.
	deleted *lru.Cache

	// inUse holds, by ID, those that have an open request.
	inUse inuse.Map[string, lifetime]
}

// NewStore watches and sweeps the sessions until ctx ends.
// It does not wait for the watch, since it can read a session that is not cached.
func NewStore(ctx context.Context, api rest.Interface, config StoreConfig) *Store {
	s := &Store{StoreConfig: config, api: api, rates: rates.New(limits.Remembered), deleted: lru.New(limits.Remembered)}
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
	s.confirmed = confirmed.New(confirmed.Config[*openedSession]{
		Read:        s.fetch,
		Watched:     s.cache,
		Every:       limits.ConfirmEvery,
		OutageGrace: config.OutageGrace,
		Clock:       config.Clock,
		Bytes:       limits.SessionsBytes,
		Cost:        func(opened *openedSession) (string, int) { return opened.Session.Username, heapsize.Of(opened) },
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
	if !s.rates.Take(s.Clock.Now(), 1, rates.Bucket{Pace: limits.SignIns, Key: session.Username}) {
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
	opened, err := s.confirmed.Get(ctx, cache.NewObjectName(s.Namespace, id))
	switch {
	case err != nil:
		return Session{}, err
	case opened == nil:
		s.ended(id)
		return Session{}, ErrEnded
	default:
		return opened.Session, opened.err
	}
}

// IsStalled reports whether the watch has stopped bringing changes.
func (s *Store) IsStalled() bool { return s.confirmed.IsStalled() }

// openedSession has the metadata of its object. err is ErrEnded for one that no longer opens.
type openedSession struct {
	metav1.ObjectMeta
	Session Session
	err     error
}

func (s *Store) fetch(ctx context.Context, name cache.ObjectName) (*openedSession, error) {
	stored := &v1alpha1.RayGuardSession{}
	if err := s.request(http.MethodGet).Name(name.Name).Do(ctx).Into(stored); err != nil {
		return nil, err
	}
	box, err := s.Box()
	if err != nil {
		return nil, err
	}
	opened := &openedSession{ObjectMeta: stored.ObjectMeta}
	opened.Session, err = openValue[Session](box, "stored "+stored.Name, stored.Spec.Sealed)
	if err != nil || stored.DeletionTimestamp != nil {
		return &openedSession{ObjectMeta: stored.ObjectMeta, err: ErrEnded}, nil //nolint:nilerr // An ended session is an answer, and is cached.
	}
	return opened, nil
}

// change writes the session if edit returns true.
// Of two replicas that do so at once, one sees the other's change and edits again.
func (s *Store) change(ctx context.Context, id string, edit func(*Session) bool) (session Session, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		opened, err := s.fetch(ctx, cache.NewObjectName(s.Namespace, id))
		if err != nil {
			return err
		}
		if session = opened.Session; opened.err != nil || !edit(&session) {
			return opened.err
		}
		stored := &v1alpha1.RayGuardSession{ObjectMeta: opened.ObjectMeta}
		if err := s.seal(session, stored); err != nil {
			return err
		}
		return s.request(http.MethodPut).Name(id).Body(stored).Do(ctx).Error()
	})
	if id == "" || apierrors.IsNotFound(err) {
		s.ended(id)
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

// lifetime ends with a session.
type lifetime struct {
	context.Context
	end func()
}

// ended remembers that a session is gone, and tells its open requests.
func (s *Store) ended(id string) {
	s.deleted.Add(id, struct{}{})
	if used, isInUse := s.inUse.Find(id); isInUse {
		used.end()
	}
}

// WhenEnded calls end if the session is deleted before stop is called.
func (s *Store) WhenEnded(session Session, end func()) (stop func()) {
	used, leave := s.inUse.Join(session.ID, func(ctx context.Context) lifetime {
		ctx, cancel := context.WithCancel(ctx)
		return lifetime{Context: ctx, end: cancel}
	})
	if _, isGone := s.deleted.Get(session.ID); isGone { // It ended while the request's rights were being reviewed.
		used.end()
	}
	unhook := context.AfterFunc(used, end)
	return func() {
		unhook()
		leave()
	}
}
