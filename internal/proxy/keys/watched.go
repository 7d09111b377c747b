package keys

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/proxy/limits"
)

// Watch follows the keys of all namespaces until ctx ends, for a Shared proxy. It returns once it knows them.
func Watch(ctx context.Context, api rest.Interface) (cache.Store, error) {
	creators := creatorPool{known: lru.New(limits.Remembered)}
	source := listwatch.Source[*v1alpha1.RayAccessKey]{
		Client:   api,
		Resource: resource,
		Empty:    &v1alpha1.RayAccessKey{},
		Trim:     creators.trim,
	}
	informer := cache.NewSharedIndexInformer(source.ListWatch(), source.Empty, 0, nil)
	err := informer.SetTransform(func(obj any) (any, error) {
		stored, ok := obj.(*v1alpha1.RayAccessKey)
		if !ok {
			return obj, nil
		}
		key := From(stored)
		key.creator = creators.share(key.creator)
		return key, nil
	})
	if err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return informer.GetStore(), ctx.Err()
}

// creatorPool lets the keys of one user share one copy of that user's groups, of which there may be thousands.
type creatorPool struct{ known *lru.Cache }

func (p creatorPool) share(user *auth.User) *auth.User {
	if user == nil {
		return nil
	}
	if known, found := p.known.Get(user.Digest()); found {
		return known.(*auth.User)
	}
	p.known.Add(user.Digest(), user)
	return user
}

// trim keeps a listing small while it is read.
func (p creatorPool) trim(stored *v1alpha1.RayAccessKey) *v1alpha1.RayAccessKey {
	stored.ObjectMeta = metav1.ObjectMeta{
		Namespace:         stored.Namespace,
		Name:              stored.Name,
		UID:               stored.UID,
		ResourceVersion:   stored.ResourceVersion,
		DeletionTimestamp: stored.DeletionTimestamp,
	}
	stored.Status.Conditions = nil
	if stored.Spec.Creator != nil {
		creator := p.share(auth.NewUser(*stored.Spec.Creator))
		stored.Spec.Creator = &creator.UserInfo
	}
	return stored
}
