// Package kuberaytrust finds the KubeRay operators whose calls to Ray may pass
// without sign-in. Any tenant can put KubeRay's label on a pod, so a pod counts
// only where its ServiceAccount may update RayCluster status.
package kuberaytrust

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rayguard/rayguard/internal/kubeauth"
	"github.com/rayguard/rayguard/internal/names"
)

// RBAC cannot be watched by its effect, so answers are asked for again: a no
// soon, since an installer may start a pod before it binds its role, then ever less often.
const (
	firstRetry = 2 * time.Second
	maxAge     = 10 * time.Minute
	tick       = time.Second
	// Tenants can make many impostors. These bound what they cost.
	rechecksPerTick      = 20
	accountsPerNamespace = 3
)

type account struct{ namespace, name string }

type question struct {
	account
	// scope is the namespace asked about, or "" for all.
	scope string
}

type answer struct {
	trusted bool
	wait    time.Duration
	due     time.Time
}

// Tracker follows the pods with KubeRay's operator label.
type Tracker struct {
	client   kubernetes.Interface
	informer cache.SharedIndexInformer
	changed  chan struct{}

	mu      sync.Mutex
	answers map[question]answer
	// lastSeen outlasts a pod, so that a restart of KubeRay rewrites no NetworkPolicy.
	lastSeen map[account]time.Time
}

// New returns a Tracker that does nothing until it is started.
func New(client kubernetes.Interface) (*Tracker, error) {
	pods := cache.NewFilteredListWatchFromClient(client.CoreV1().RESTClient(), "pods", metav1.NamespaceAll,
		func(options *metav1.ListOptions) {
			options.LabelSelector = names.LabelComponent + "=" + names.KubeRayOperator
		})
	t := &Tracker{
		client: client, informer: cache.NewSharedIndexInformer(pods, &corev1.Pod{}, 0, nil), changed: make(chan struct{}, 1),
		answers: map[question]answer{}, lastSeen: map[account]time.Time{},
	}
	return t, t.informer.SetTransform(func(obj any) (any, error) {
		if pod, ok := obj.(*corev1.Pod); ok {
			return &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, ResourceVersion: pod.ResourceVersion},
				Spec:       corev1.PodSpec{ServiceAccountName: pod.Spec.ServiceAccountName},
			}, nil
		}
		return obj, nil
	})
}

// Changed signals that Namespaces may answer differently.
func (t *Tracker) Changed() <-chan struct{} { return t.changed }

// Start runs until ctx ends.
func (t *Tracker) Start(ctx context.Context) error {
	go t.informer.RunWithContext(ctx)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case now := <-ticker.C:
			t.mu.Lock()
			t.refreshAccounts(now)
			t.mu.Unlock()
			t.recheck(ctx, now)
		}
	}
}

// Namespaces returns, sorted, where the operators run that are trusted in namespace.
func (t *Tracker) Namespaces(ctx context.Context, namespace string) ([]string, error) {
	select {
	case <-t.informer.HasSyncedChecker().Done():
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	t.mu.Lock()
	t.refreshAccounts(time.Now())
	candidates := slices.Collect(maps.Keys(t.lastSeen))
	t.mu.Unlock()
	var trusted []string
	for _, candidate := range candidates {
		ok, err := t.trusts(ctx, question{candidate, metav1.NamespaceAll})
		if err == nil && !ok {
			ok, err = t.trusts(ctx, question{candidate, namespace})
		}
		if err != nil {
			return nil, fmt.Errorf("checking the rights of the KubeRay operator in %s: %w", candidate.namespace, err)
		}
		if ok {
			trusted = append(trusted, candidate.namespace)
		}
	}
	slices.Sort(trusted)
	return slices.Compact(trusted), nil
}

func (t *Tracker) trusts(ctx context.Context, q question) (bool, error) {
	t.mu.Lock()
	known, ok := t.answers[q]
	t.mu.Unlock()
	if ok {
		return known.trusted, nil
	}
	return t.ask(ctx, q, 0)
}

func (t *Tracker) hasRoom(namespace string) bool {
	accounts := 0
	for known := range t.lastSeen {
		if known.namespace == namespace {
			accounts++
		}
	}
	return accounts < accountsPerNamespace
}

func (t *Tracker) refreshAccounts(now time.Time) {
	for _, item := range t.informer.GetStore().List() {
		pod := item.(*corev1.Pod)
		candidate := account{pod.Namespace, pod.Spec.ServiceAccountName}
		if candidate.name == "" {
			candidate.name = "default"
		}
		if _, known := t.lastSeen[candidate]; !known {
			if !t.hasRoom(candidate.namespace) {
				continue
			}
			t.signal()
		}
		t.lastSeen[candidate] = now
	}
	for candidate, seen := range t.lastSeen {
		if now.Sub(seen) > maxAge {
			delete(t.lastSeen, candidate)
			t.signal()
		}
	}
}

func (t *Tracker) recheck(ctx context.Context, now time.Time) {
	due := map[question]answer{}
	t.mu.Lock()
	for q, old := range t.answers {
		if _, present := t.lastSeen[q.account]; !present {
			delete(t.answers, q)
		} else if now.After(old.due) && len(due) < rechecksPerTick {
			due[q] = old
		}
	}
	t.mu.Unlock()
	for q, old := range due {
		trusted, err := t.ask(ctx, q, old.wait)
		if err != nil {
			log.FromContext(ctx).Error(err, "cannot check a KubeRay operator's rights; keeping the last answer")
			return
		}
		if trusted != old.trusted {
			t.signal()
		}
	}
}

// ask puts the question to the API server, and remembers the answer.
func (t *Tracker) ask(ctx context.Context, q question, lastWait time.Duration) (bool, error) {
	user := authnv1.UserInfo{
		Username: "system:serviceaccount:" + q.namespace + ":" + q.name,
		Groups:   []string{"system:serviceaccounts", "system:serviceaccounts:" + q.namespace, "system:authenticated"},
	}
	review, err := t.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, kubeauth.AccessReview(user, kubeauth.Action{
		Verb: "update", Group: "ray.io", Resource: "rayclusters", Subresource: "status", Namespace: q.scope,
	}), metav1.CreateOptions{})
	if err != nil {
		return false, err
	}
	wait := maxAge
	if !review.Status.Allowed {
		wait = min(max(firstRetry, 2*lastWait), maxAge)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answers[q] = answer{trusted: review.Status.Allowed, wait: wait, due: time.Now().Add(wait)}
	return review.Status.Allowed, nil
}

func (t *Tracker) signal() {
	select {
	case t.changed <- struct{}{}:
	default:
	}
}
