package proxy

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/confirmed"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/names"
)

var errRevoked = errors.New("an admin of the namespace has ended the user's sessions and streams")

// Revocations finds a RayAccessRevocation by its name. It returns nil if there is none.
type Revocations func(context.Context, cache.ObjectName) (*v1alpha1.RayAccessRevocation, error)

// ReadRevocations asks only about users who have a session or a long stream.
func ReadRevocations(api rest.Interface, clk clock.PassiveClock, outageGrace time.Duration) Revocations {
	read := func(ctx context.Context, name cache.ObjectName) (*v1alpha1.RayAccessRevocation, error) {
		var stored, kept v1alpha1.RayAccessRevocation
		err := api.Get().Namespace(name.Namespace).Resource("rayaccessrevocations").Name(name.Name).Do(ctx).Into(&stored)
		kept.CreationTimestamp = stored.CreationTimestamp
		return &kept, err
	}
	config := confirmed.Config[*v1alpha1.RayAccessRevocation]{
		Read:        read,
		Every:       limits.ConfirmEvery,
		OutageGrace: outageGrace,
		Clock:       clk,
		Bytes:       limits.RevocationBytes,
	}
	return confirmed.New(config).Get
}

// check returns errRevoked if a session or stream that began at started has been ended in the request's namespace.
func (find Revocations) check(call located, user *auth.User, started time.Time) error {
	if call.isOnHomeHost() || call.backend.Namespace == "" {
		return nil
	}
	revocation, err := find(call.r.Context(), cache.NewObjectName(call.backend.Namespace, names.Revocation(user.Username)))
	if revocation != nil && started.Before(revocation.CreationTimestamp.Add(time.Second)) { // The API server rounds down.
		return errRevoked
	}
	return err
}
