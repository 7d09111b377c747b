package controllers

import (
	"context"
	"fmt"
	"slices"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/status"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Together these end a key within 30 seconds of its creator. No watch of ours holds every ServiceAccount, pod and right.
const (
	lookForCreatorEvery = 20 * time.Second
	standingTTL         = 10 * time.Second
)

const rememberedCreators = 4096

// creators finds out what has become of those who made personal keys.
type creators struct {
	view *cache.View
	// known holds a finding by creator, target and access, which many keys share.
	known *utilcache.LRUExpireCache
}

func newCreators(view *cache.View) *creators {
	return &creators{view: view, known: utilcache.NewLRUExpireCache(rememberedCreators)}
}

// finding is what a creator's name alone shows.
type finding struct {
	standing status.Standing
	// rights counts those of the key's rights that are bound to that name.
	rights int
}

// standing takes a cached key, which lacks a person's groups.
func (c *creators) standing(ctx context.Context, key *v1alpha1.RayAccessKey, now time.Time) (status.Standing, error) {
	byName, err := c.findByName(ctx, key)
	_, isAccount := accesskey.AccountOf(*key.Spec.Creator)
	groupsCount := !isAccount && now.Before(status.GroupsUntil(key, now))
	if err != nil || !groupsCount || byName.rights == len(rightsOf(key)) {
		return byName.standing, err
	}

	whole := &v1alpha1.RayAccessKey{}
	if err := c.view.Live.Get(ctx, client.ObjectKeyFromObject(key), whole); err != nil || whole.UID != key.UID {
		return byName.standing, client.IgnoreNotFound(err)
	}
	rights, err := c.countRights(ctx, *whole.Spec.Creator, key)
	if rights > byName.rights {
		return status.HasRightsByGroups, err
	}
	return byName.standing, err
}

func (c *creators) findByName(ctx context.Context, key *v1alpha1.RayAccessKey) (found finding, err error) {
	id := fmt.Sprint(key.Namespace, key.Spec.Creator, key.Spec.Target, rightsOf(key))
	isNew := len(key.Status.Conditions) == 0 // Its creator waits to be told, and may just have got a right.
	if known, isKnown := c.known.Get(id); isKnown && !isNew {
		return known.(finding), nil
	}

	if _, isAccount := accesskey.AccountOf(*key.Spec.Creator); isAccount {
		found.standing, err = c.standingOfAccount(ctx, key)
	}
	if err == nil && found.standing == status.HasRights && len(rightsOf(key)) > 0 {
		found.rights, err = c.countRights(ctx, *key.Spec.Creator, key)
		if found.rights == 0 {
			found.standing = status.LacksRights
		}
	}
	if err == nil {
		c.known.Add(id, found, standingTTL)
	}
	return found, err
}

// rightsOf lists those that a key stands for. The plugin's own key stands for whatever its user may do.
func rightsOf(key *v1alpha1.RayAccessKey) (rights []accesskey.Right) {
	for _, access := range []v1alpha1.KeyAccess{v1alpha1.KeyRead, v1alpha1.KeyRun, v1alpha1.KeyApp} {
		if accesskey.Allows(key.Spec.Access, access) && !accesskey.IsTemporary(key.Name) {
			rights = append(rights, accesskey.RightFor(access))
		}
	}
	return rights
}

func (c *creators) standingOfAccount(ctx context.Context, key *v1alpha1.RayAccessKey) (status.Standing, error) {
	creator := *key.Spec.Creator
	name, _ := accesskey.AccountOf(creator)
	if creator.UID == "" {
		return status.Impersonated, nil
	}
	var account corev1.ServiceAccount
	if err := c.view.Live.Get(ctx, name, &account); err != nil || string(account.UID) != creator.UID {
		return status.AccountGone, client.IgnoreNotFound(err)
	}

	podName, podUID := accesskey.PodOf(creator)
	if podName == "" {
		return status.HasRights, nil
	}
	var pods corev1.PodList // We may list pods, but not get one.
	err := c.view.Live.List(ctx, &pods, client.InNamespace(name.Namespace), client.MatchingFields{"metadata.name": podName})
	lives := slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.UID == podUID && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
	})
	if !lives {
		return status.PodGone, err
	}
	return status.HasRights, nil
}

// countRights returns how many of the key's rights user has.
func (c *creators) countRights(ctx context.Context, user authnv1.UserInfo, key *v1alpha1.RayAccessKey) (count int, err error) {
	objects, err := c.objectsOf(ctx, accesskey.TargetOf(key))
	if err != nil {
		return 0, err
	}
	for _, right := range rightsOf(key) {
		for _, object := range objects {
			review := auth.AccessReview(user, auth.OnRay(key.Namespace, object, right))
			if err := c.view.Live.Create(ctx, review); err != nil {
				return 0, err
			}
			if review.Status.Allowed {
				count++
				break
			}
		}
	}
	return count, nil
}

// objectsOf lists the target, and its cluster or parent. A right on any one of them opens it.
func (c *creators) objectsOf(ctx context.Context, target names.Target) ([]string, error) {
	objects := []string{target.Object()}
	err := c.view.Each(ctx, &v1alpha1.RayAccess{}, func(obj client.Object) {
		access := obj.(*v1alpha1.RayAccess)
		cluster := names.RayClusters + "/" + access.Name
		if parent := access.Status.ActiveFor; parent == target.Object() {
			objects = append(objects, cluster)
		} else if parent != "" && cluster == target.Object() {
			objects = append(objects, parent)
		}
	}, client.InNamespace(target.Namespace))
	return objects, err
}
