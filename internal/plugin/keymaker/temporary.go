package keymaker

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const (
	// temporaryLife is how long a key outlives a plugin that is killed.
	temporaryLife = 15 * time.Minute
	renewWhenLeft = 10 * time.Minute
	// checkEvery is short, so that a laptop that wakes up soon has a key again.
	checkEvery = 10 * time.Second
)

var errRevoked = errors.New("the key has been revoked")

// Temporary is a key that lasts as long as one connection.
type Temporary struct {
	API    client.Client
	Target names.Target
	Clock  clock.Clock
	Warn   func(format string, args ...any)

	secret atomic.Pointer[string]
	// key belongs to keepAlive while that runs.
	key *v1alpha1.RayAccessKey
}

// Start creates the key, and renews it until stop removes it.
func (t *Temporary) Start(ctx context.Context) (stop func(), err error) {
	if err := t.replace(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx)) // A child may still need the key after Ctrl-C.
	var renewing sync.WaitGroup
	renewing.Go(func() { t.keepAlive(ctx) })
	return func() {
		cancel()
		renewing.Wait()
		if err := Remove(ctx, t.API, t.key); err != nil {
			t.Warn("The key %s cannot be removed, and expires by itself at %s: %v", t.key.Name, t.key.Spec.Expires.Format(time.Kitchen), err)
		}
	}, nil
}

// Secret returns the current key's secret.
func (t *Temporary) Secret() string { return *t.secret.Load() }

// replace leaves an earlier key to expire. Its open streams then go on with the new one.
func (t *Temporary) replace(ctx context.Context) error {
	name := accesskey.TemporaryPrefix + strings.ToLower(rand.Text()[:10])
	everything := []v1alpha1.KeyAccess{v1alpha1.KeyRun, v1alpha1.KeyApp} // RBAC narrows it at each use.
	key := New(name, t.Target, everything, t.Clock.Now().Add(temporaryLife))
	secret, err := Create(ctx, t.API, key)
	if err != nil {
		return err
	}
	t.key = key
	t.secret.Store(&secret)
	return nil
}

func (t *Temporary) keepAlive(ctx context.Context) {
	hasWarned := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.Clock.After(checkEvery):
		}
		err := t.renew(ctx)
		switch {
		case apierrors.IsNotFound(err) || errors.Is(err, errRevoked):
			t.Warn("The key %s has been revoked. Run this command again to get a new one.", t.key.Name)
			return
		case err != nil && ctx.Err() == nil && !hasWarned:
			t.Warn("The key %s cannot be renewed now: %v", t.key.Name, err)
		}
		hasWarned = err != nil
	}
}

func (t *Temporary) renew(ctx context.Context) error {
	now := t.Clock.Now()
	until := now.Add(temporaryLife)
	if t.key.Spec.Expires.Sub(now) > renewWhenLeft {
		return nil
	}
	if !now.Before(t.key.Spec.Expires.Time) {
		return t.replace(ctx)
	}

	stored, err := Read(ctx, t.API, client.ObjectKeyFromObject(t.key))
	switch {
	case err != nil:
		return err
	case stored.Spec.Revoked:
		return errRevoked
	case stored.Status.NotAfter.Time.Before(until) || stored.Status.GroupsUntil.Time.Before(until):
		return t.replace(ctx)
	}

	err = Extend(ctx, t.API, stored, until)
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) { // As when the user's groups have changed.
		return t.replace(ctx)
	}
	if err == nil {
		t.key = stored
	}
	return err
}
