package keys

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/kubeauth"
	"github.com/rayguard/rayguard/internal/shared/limits"
)

// polled reads each key when it is used, for a Dedicated proxy. An idle proxy thus costs the API server nothing.
type polled struct {
	api   rest.Interface
	clock clock.PassiveClock
	// outageGrace is how much longer than other answers a key is remembered while the API server gives none.
	outageGrace time.Duration

	// known holds a reading by NAMESPACE/NAME.
	known    *lru.Cache
	inFlight singleflight.Group
}

type reading struct {
	key                 *Key
	askedAt, answeredAt time.Time
}

// Poll returns a Store that watches nothing.
func Poll(api rest.Interface, clk clock.PassiveClock, outageGrace time.Duration) Store {
	return &polled{api: api, clock: clk, outageGrace: outageGrace, known: lru.New(limits.Remembered)}
}

func (p *polled) Find(ctx context.Context, namespace, name string, mayAsk func() bool) (*Key, error) {
	id := namespace + "/" + name
	cached, isKnown := p.known.Get(id)
	last, _ := cached.(reading)
	switch {
	case isKnown && p.clock.Since(last.askedAt) < limits.KeyTTL:
		return last.key, nil
	case !isKnown && !mayAsk():
		return nil, kubeauth.ErrThrottled
	}
	key, err, _ := p.inFlight.Do(id, func() (any, error) {
		return p.read(context.WithoutCancel(ctx), namespace, name, last) // Other callers wait for the same answer.
	})
	return key.(*Key), err
}

func (p *polled) read(ctx context.Context, namespace, name string, last reading) (*Key, error) {
	id := namespace + "/" + name
	now := p.clock.Now()
	// While the last answer can stand in, do not wait long for a new one.
	canUseLast := last.key != nil && now.Sub(last.answeredAt) < limits.AnswerTTL+p.outageGrace
	timeout := limits.ReviewTimeout
	if canUseLast {
		timeout = limits.KeyTTL
	}

	stored := &v1alpha1.RayAccessKey{}
	err := p.api.Get().Namespace(namespace).Resource(resource).Name(name).Timeout(timeout).Do(ctx).Into(stored)
	switch {
	case err == nil:
		key := From(stored)
		p.known.Add(id, reading{key: key, askedAt: now, answeredAt: now})
		return key, nil
	case apierrors.IsNotFound(err):
		p.known.Remove(id)
		return nil, nil
	case canUseLast:
		last.askedAt = p.clock.Now()
		p.known.Add(id, last)
		return last.key, nil
	default:
		return nil, fmt.Errorf("reading a RayAccessKey: %w", err)
	}
}
