package signin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Sweep deletes the sessions that have expired, also those of a proxy that is gone, and each user's oldest past the limit.
// What it cannot delete, the next sweep does.
func (s *Store) Sweep(ctx context.Context) {
	for _, item := range s.cache.List() {
		if stored := item.(*v1alpha1.RayGuardSession); !s.Clock.Now().Before(stored.Spec.Expires.Time) {
			_ = s.Delete(ctx, stored.Name)
		}
	}
	for _, sessions := range s.byUser() {
		s.deleteOldest(ctx, sessions, limits.SessionsPerUser)
	}
}

// byUser returns this proxy's sessions.
func (s *Store) byUser() map[string][]*v1alpha1.RayGuardSession {
	sessions := map[string][]*v1alpha1.RayGuardSession{}
	for _, item := range s.cache.List() {
		if stored := item.(*v1alpha1.RayGuardSession); stored.Labels[names.LabelProxy] == s.Proxy {
			sessions[stored.Spec.User] = append(sessions[stored.Spec.User], stored)
		}
	}
	return sessions
}

func (s *Store) deleteOldest(ctx context.Context, sessions []*v1alpha1.RayGuardSession, keep int) {
	slices.SortFunc(sessions, func(a, b *v1alpha1.RayGuardSession) int {
		return cmp.Or(a.Spec.Expires.Compare(b.Spec.Expires.Time), strings.Compare(a.Name, b.Name))
	})
	for _, oldest := range sessions[:max(0, len(sessions)-keep)] {
		_ = s.Delete(ctx, oldest.Name)
	}
}

// deleteWithSiblings deletes a session and all others of the same browser.
// It returns that session, or an empty one if it had ended before.
func (s *Store) deleteWithSiblings(ctx context.Context, id string) (Session, error) {
	session, err := s.Get(ctx, id)
	if errors.Is(err, ErrEnded) {
		return Session{}, nil
	}
	for _, stored := range s.byUser()[session.Username] {
		if sibling, _ := s.Get(ctx, stored.Name); sibling.Browser != "" && sibling.Browser == session.Browser && sibling.ID != id {
			err = errors.Join(err, s.Delete(ctx, sibling.ID))
		}
	}
	return session, errors.Join(err, s.Delete(ctx, id))
}
