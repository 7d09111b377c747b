// Package kuberay finds the KubeRay operators whose calls to Ray may pass
// without sign-in. Any tenant can put KubeRay's label on a pod, so a pod counts
// only where its ServiceAccount may update RayCluster status.
//
// All requests are made in the background. Each account gets one question about
// the whole cluster. About a namespace, only the accounts that a RoleBinding
// there names are asked, so the cost is the sum of the two counts and not their product.
package kuberay

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/jobrights"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const (
	// No watch shows what RBAC allows, so each question is repeated. A denial is retried soon,
	// since an installer may start a pod before it binds its role, and then ever less often.
	firstRetry = 2 * time.Second
	maxAge     = 10 * time.Minute
	// maxLocalDenial applies to an account that a namespace binds, whose Role may be mended at any time.
	maxLocalDenial = time.Minute
	tick           = 250 * time.Millisecond

	// Tenants can make many impostors. These bound what they cost.
	requestsPerSecond    = 20
	requestBurst         = 100
	accountsPerNamespace = 3
)

type account = types.NamespacedName

// answer is the last one to a question. Its zero value is none.
type answer struct {
	given, allowed bool
	// due is when to ask again, which is wait after the last time.
	due  time.Time
	wait time.Duration
}

func (a *answer) record(allowed bool, now time.Time, longestDenial time.Duration) {
	a.wait = min(max(firstRetry, 2*a.wait), longestDenial)
	if allowed {
		a.wait = maxAge
	}
	a.given = true
	a.allowed = allowed
	a.due = now.Add(a.wait)
}

func (a *answer) isDenial() bool { return a.given && !a.allowed }

// candidate is an account that runs a pod with KubeRay's label.
type candidate struct {
	everywhere    answer
	usesAPIServer bool
	// lastSeen outlasts the pod, so that a restart of KubeRay rewrites no NetworkPolicy.
	lastSeen time.Time
}

// namespaceState is a namespace with clusters that KubeRay has to call.
type namespaceState struct {
	clusters sets.Set[string]
	// bound are the accounts that its RoleBindings name, with jobrights.AnyAccount for all of a namespace.
	bound sets.Set[account]
	// local holds the answers for those that are candidates.
	local map[account]*answer

	plan.KubeRay
}

// proxyFlag makes KubeRay send its calls through the API server.
const proxyFlag = "--use-kubernetes-proxy"

func usesAPIServer(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(slices.Concat(c.Command, c.Args), func(arg string) bool {
			name, value, _ := strings.Cut(arg, "=")
			on, _ := strconv.ParseBool(cmp.Or(value, "true"))
			return on && strings.TrimLeft(name, "-") == strings.TrimLeft(proxyFlag, "-")
		})
	})
}

// Tracker follows the pods with KubeRay's operator label.
type Tracker struct {
	client   kubernetes.Interface
	informer cache.SharedIndexInformer
	limiter  *rate.Limiter

	mu         sync.Mutex
	candidates map[account]*candidate
	namespaces map[string]*namespaceState
	synced     bool
	onChange   func(cluster types.NamespacedName)
}

// New returns a Tracker that does nothing until it is started.
func New(client kubernetes.Interface) *Tracker {
	informer := listwatch.Source[*corev1.Pod]{
		Client:        client.CoreV1().RESTClient(),
		Resource:      "pods",
		LabelSelector: names.LabelComponent + "=" + names.KubeRayOperator,
		Empty:         &corev1.Pod{},
		Trim: func(pod *corev1.Pod) *corev1.Pod {
			trimmed := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, ResourceVersion: pod.ResourceVersion},
				Spec:       corev1.PodSpec{ServiceAccountName: cmp.Or(pod.Spec.ServiceAccountName, "default")},
			}
			if usesAPIServer(pod) {
				trimmed.Spec.Containers = []corev1.Container{{Args: []string{proxyFlag}}}
			}
			return trimmed
		},
	}.Informer(nil)
	return &Tracker{
		client:     client,
		informer:   informer,
		limiter:    rate.NewLimiter(requestsPerSecond, requestBurst),
		candidates: map[account]*candidate{},
		namespaces: map[string]*namespaceState{},
		onChange:   func(types.NamespacedName) {},
	}
}

// OnChange sets what is called for each cluster for which Trusted will answer differently. It must not block.
func (t *Tracker) OnChange(notify func(cluster types.NamespacedName)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.onChange = notify
}

// Trusted returns what is known so far, without a request. It follows the cluster's namespace, which has these bindings, from then on.
func (t *Tracker) Trusted(cluster types.NamespacedName, bindings []jobrights.Binding) plan.KubeRay {
	bound := sets.New[account]()
	for _, binding := range bindings {
		for _, subject := range binding.Subjects {
			key, _ := jobrights.AccountOf(subject)
			bound.Insert(key)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	state := t.namespaces[cluster.Namespace]
	if state == nil {
		state = &namespaceState{clusters: sets.New[string](), local: map[account]*answer{}}
		t.namespaces[cluster.Namespace] = state
		state.bound = bound
		t.evaluate(state)
	}
	state.bound = bound
	state.clusters.Insert(cluster.Name)
	return state.KubeRay
}

// Forget is for a cluster that KubeRay no longer has to call.
func (t *Tracker) Forget(cluster types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	state := t.namespaces[cluster.Namespace]
	if state == nil {
		return
	}
	state.clusters.Delete(cluster.Name)
	if state.clusters.Len() == 0 {
		delete(t.namespaces, cluster.Namespace)
	}
}

// Run runs until ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	go t.informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), t.informer.HasSynced) {
		return
	}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		t.mu.Lock()
		t.refreshCandidates(time.Now())
		questions := t.dueQuestions(time.Now())
		t.mu.Unlock()
		t.ask(ctx, questions)
		t.publish()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (t *Tracker) refreshCandidates(now time.Time) {
	perNamespace := map[string]int{}
	for known := range t.candidates {
		perNamespace[known.Namespace]++
	}
	for _, item := range t.informer.GetStore().List() {
		pod := item.(*corev1.Pod)
		key := account{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}
		if t.candidates[key] == nil && perNamespace[key.Namespace] < accountsPerNamespace {
			t.candidates[key] = &candidate{}
			perNamespace[key.Namespace]++

		}
		if known := t.candidates[key]; known != nil {
			known.usesAPIServer = usesAPIServer(pod) || (known.usesAPIServer && known.lastSeen.Equal(now)) // Any of its pods.
			known.lastSeen = now
		}
	}
	for key, known := range t.candidates {
		if now.Sub(known.lastSeen) > maxAge {
			delete(t.candidates, key)
		}
	}
	t.synced = true
}

// evaluate reports whether the namespace's answer has changed.
func (t *Tracker) evaluate(state *namespaceState) bool {
	maps.DeleteFunc(state.local, func(key account, _ *answer) bool { return t.candidates[key] == nil || !state.binds(key) })
	var trusted []string
	complete := t.synced
	viaAPIServer := false
	for key, known := range t.candidates {
		local := cmp.Or(state.local[key], &answer{})
		if known.everywhere.allowed || local.allowed {
			trusted = append(trusted, key.Namespace)
			viaAPIServer = viaAPIServer || known.usesAPIServer
		}
		isDecided := known.everywhere.allowed || local.given || !state.binds(key)
		complete = complete && known.everywhere.given && isDecided
	}
	slices.Sort(trusted)
	trusted = slices.Compact(trusted)
	changed := !slices.Equal(trusted, state.Namespaces) || (complete && !state.Settled) || viaAPIServer != state.UsesAPIServer
	state.KubeRay = plan.KubeRay{Namespaces: trusted, Settled: state.Settled || complete, UsesAPIServer: viaAPIServer}
	return changed
}

func (state *namespaceState) binds(key account) bool {
	return state.bound.HasAny(key, account{Namespace: key.Namespace, Name: jobrights.AnyAccount})
}

func (t *Tracker) publish() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for namespace, state := range t.namespaces {
		if t.evaluate(state) {
			for name := range state.clusters {
				t.onChange(types.NamespacedName{Namespace: namespace, Name: name})
			}
		}
	}
}
