package whocan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

func (s *search) addKeys(ctx context.Context) error {
	var keys v1alpha1.RayAccessKeyList
	if err := s.list(ctx, &keys, "Keys: you may not list rayaccesskeys in this namespace."); err != nil && !meta.IsNoMatchError(err) {
		return err
	}
	creatorsWays := map[[sha256.Size]byte][]Way{}
	for i := range keys.Items {
		key := &keys.Items[i]
		until := accesskey.ValidUntil(key)
		if key.Spec.Creator == nil || !until.After(time.Now()) || !slices.Contains(s.report.Objects, accesskey.TargetOf(key).Object()) {
			continue
		}
		holder := Holder{Kind: KindKey, Name: key.Name, Direct: []Way{App}, Indirect: []Way{}}
		holder.Expires = cmp.Or(key.Status.StopsAt, metav1.NewTime(until))
		if key.Spec.Service {
			s.report.Holders = append(s.report.Holders, holder)
			continue
		}

		creator := auth.NewUser(*key.Spec.Creator)
		if groupsUntil := key.Status.GroupsUntil; !groupsUntil.IsZero() && time.Now().After(groupsUntil.Time) {
			creator = auth.NewUser(accesskey.Lasting(creator.UserInfo))
		}
		if creatorsWays[creator.Digest()] == nil {
			creatorsWays[creator.Digest()] = s.directWaysOf(ctx, creator.UserInfo)
		}
		ways := slices.DeleteFunc(slices.Clone(creatorsWays[creator.Digest()]), func(way Way) bool {
			return !accesskey.Allows(key.Spec.Access, accessFor[way])
		})
		if len(ways) > 0 {
			holder.Direct = ways
			holder.Creator = creator.Username
			s.report.Holders = append(s.report.Holders, holder)
		}
	}
	return nil
}

// directWaysOf counts a way as allowed if the API server cannot be asked about it.
func (s *search) directWaysOf(ctx context.Context, user authnv1.UserInfo) []Way {
	return slices.DeleteFunc(slices.Clone(directWays), func(way Way) bool {
		allowed, err := s.ask(ctx, user, way)
		return err == nil && !allowed
	})
}
