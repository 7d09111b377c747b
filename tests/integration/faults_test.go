package integration

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// churn creates, edits and deletes clusters, and switches the proxy's placement.
type churn struct {
	*testenv.Env
	random     *rand.Rand
	policy     *v1alpha1.RayGuardPolicy
	live, gone []*rayv1.RayCluster
}

func newChurn(s *testenv.Env, seed uint64) *churn {
	return &churn{Env: s, random: rand.New(rand.NewPCG(seed, seed)), policy: s.Policy(fixture.ForCodeFlare)}
}

func (c *churn) round() {
	for range 2 {
		c.live = append(c.live, c.Cluster(fmt.Sprint("c", len(c.live)+len(c.gone))))
	}
	edited := c.live[c.random.IntN(len(c.live))]
	c.Edit(edited, func() { edited.Spec.Suspend = new(!rayspec.Suspended(&edited.Spec)) })
	i := c.random.IntN(len(c.live))
	c.Delete(c.live[i])
	c.gone, c.live = append(c.gone, c.live[i]), slices.Delete(c.live, i, i+1)
	placement := []v1alpha1.ProxyPlacement{v1alpha1.ProxyDedicated, v1alpha1.ProxyShared}[c.random.IntN(2)]
	c.Edit(c.policy, func() { c.policy.Spec.Dashboard.Proxy = placement })
}

// converges takes an object for orphaned if no garbage collector would remove it.
func (c *churn) converges() {
	c.T.Helper()
	c.EditPolicy(c.policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.Proxy = v1alpha1.ProxyDedicated })
	for _, cluster := range c.live {
		if !rayspec.Suspended(&cluster.Spec) {
			setAvailable(c.Env, proxyOf(c.Env, cluster), 1) // The Shared proxy stays until then.
		}
		owns(c.Env, cluster, dedicatedOnRoutes)
		c.Is(cluster, ready, map[bool]string{true: "False/Suspended", false: "False/HeadNotReady"}[rayspec.Suspended(&cluster.Spec)])
	}
	for _, cluster := range c.gone {
		c.Eventually(func() error {
			return testenv.Expect("the orphans", census(slices.DeleteFunc(owned(c.Env, cluster), func(obj client.Object) bool { return metav1.IsControlledBy(obj, cluster) })), "")
		})
	}
	c.Eventually(func() error { return testenv.Expect("the Shared proxy", census(sharedProxyObjects(c.Env)), "") })
}

func isWrite(r *http.Request) bool {
	return harness.Request{Method: r.Method, Path: r.URL.Path}.IsWrite()
}

// slowWatch delays what a watch delivers, which leaves the caches behind.
type slowWatch struct{ http.ResponseWriter }

func (w slowWatch) Write(event []byte) (int, error) {
	time.Sleep(40 * time.Millisecond)
	return w.ResponseWriter.Write(event)
}

func (w slowWatch) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestFaultsAreSurvived(t *testing.T) {
	p := ownPlatform(t, rayClusters(), harness.OpenShift)
	p.start(t)

	t.Run("the operator is killed between writes", func(t *testing.T) {
		c := newChurn(p.env(t), 1)
		defer watchInvariant(t, p)()
		for range 5 {
			var left atomic.Int32
			left.Store(1 + c.random.Int32N(8))
			p.apiProxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if !isWrite(r) || left.Add(-1) >= 0 {
					next.ServeHTTP(w, r)
					return
				}
				_, _ = io.Copy(io.Discard, r.Body)
				<-r.Context().Done()
			})
			c.round()
			c.Eventually(func() error { return testenv.Expect("the writes are used up", left.Load() < 0, true) })
			p.operator.Kill()
			p.apiProxy.Intercept(nil)
			p.start(t)
		}
		c.converges()
	})

	t.Run("requests fail and the caches are stale", func(t *testing.T) {
		var mu sync.Mutex
		var failures atomic.Int32
		dice := rand.New(rand.NewPCG(2, 2))
		p.operator.Stop()
		p.apiProxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			mu.Lock()
			roll := dice.IntN(24)
			mu.Unlock()
			switch codes := []int{http.StatusConflict, http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusGatewayTimeout}; {
			case r.URL.Query().Get("watch") == "true":
				next.ServeHTTP(slowWatch{w}, r)
			case !isWrite(r) || roll >= len(codes):
				next.ServeHTTP(w, r)
			default:
				if failures.Add(1); codes[roll] == http.StatusGatewayTimeout { // It is stored, and the answer is lost.
					next.ServeHTTP(httptest.NewRecorder(), r)
				}
				w.WriteHeader(codes[roll])
			}
		})
		defer p.apiProxy.Intercept(nil)
		p.start(t)
		c := newChurn(p.env(t), 2)
		defer watchInvariant(t, p)()
		for failures.Load() < 25 {
			c.round()
			c.Is(c.live[len(c.live)-1], isolated, "True")
		}
		p.apiProxy.Intercept(nil)
		c.converges()
	})

	t.Run("the API server restarts", func(t *testing.T) {
		c := newChurn(p.env(t), 3)
		c.Patience = 3 * time.Minute
		veteran := c.Cluster("veteran")
		ca := caOf(c.Env, veteran).Data
		c.round()
		// As a load balancer would: until it is ready, an API server forbids everything.
		p.apiProxy.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		c.Must(p.RestartAPIServer(c.Ctx()))
		c.Must(harness.WaitForPodWebhook(c.Ctx(), c.Client))
		p.apiProxy.Intercept(nil)
		defer watchInvariant(t, p)()
		c.round()
		c.converges()
		assert.DeepEqual(t, caOf(c.Env, veteran).Data, ca)
		assert.Assert(t, !p.operator.Ended())
	})
}

func TestAdmissionKeepsAnsweringThroughFailoverAndANewCertificate(t *testing.T) {
	p := ownPlatform(t, rayClusters(), harness.OpenShift)
	s := p.env(t)
	leader, err := p.StartOperator(s.Ctx(), harness.FreePort(), nil, "--leader-elect")
	s.Must(err)
	s.Policy()
	// The API server calls the standby, as it would once the leader had left their Service.
	standby, err := p.StartOperator(s.Ctx(), p.WebhookPort, nil, "--leader-elect")
	s.Must(err)
	renewed, err := harness.NewCertificate("127.0.0.1")
	s.Must(err)
	s.Must(p.RegisterWebhooks(s.Ctx(), slices.Concat(p.Certificate.CA.CertPEM, renewed.CA.CertPEM)))
	cluster := s.Cluster("demo")
	s.Access(cluster)
	p.operator = leader
	p.settle(t, 1)
	keys := keysOf(s, cluster)

	var done atomic.Bool
	var load sync.WaitGroup
	admitted := 0
	load.Go(func() {
		for ticks := time.Tick(20 * time.Millisecond); !done.Load() && admitted < 10000; admitted++ {
			<-ticks
			pod := fixture.Pod(cluster, names.NodeWorker, "worker")
			if err := s.Client.Create(s.Ctx(), pod, client.DryRunAll); !assert.Check(t, err == nil && rayspec.HasCertificate(pod), err) {
				return
			}
		}
	})
	defer load.Wait()
	defer done.Store(true)

	requests := p.apiProxy.Mark()
	leader.Kill()
	s.Must(renewed.Write(p.CertDir))
	p.operator, p.Certificate = standby, renewed
	p.settle(t, 1) // It scrapes with the new CA alone.
	s.Eventually(func() error {
		_, err := harness.Fetch(s.Ctx(), harness.HTTPSClient(harness.Loopback(standby.WebhookPort), renewed.CA.CertPEM, "127.0.0.1"), http.MethodGet, "https://webhook/", "", "")
		return err
	})
	for _, write := range writes(requests()) {
		assert.Assert(t, is.Regexp(harness.OperatorNamespace+"/(leases|events)", write.Path))
	}
	assert.DeepEqual(t, keysOf(s, cluster), keys)
	owns(s, s.Cluster("second"), onRoutes)
}

func TestCAIsRenewedWithItsKeyAndReplacedOnlyWhenLost(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy()
	cluster := s.Cluster("demo")
	secret := caOf(s, cluster)
	started := func(name string) *corev1.Pod {
		pod := newPod(s, cluster, names.NodeWorker, name)
		_, _, err := p.IssueCert(s.Ctx(), pod)
		s.Must(err)
		return pod
	}
	first := started("first")

	original := authorityOf(s, secret)
	expiring, err := original.Renewed(time.Now(), time.Hour)
	s.Must(err)
	s.Edit(secret, func() { secret.Data[pki.CACertFile] = expiring.CertPEM })
	s.Eventually(func() error {
		return testenv.Expect("it is renewed", string(caOf(s, cluster).Data[pki.CACertFile]) != string(expiring.CertPEM), true)
	})
	assert.DeepEqual(t, caOf(s, cluster).Data[pki.CAKeyFile], original.KeyPEM)
	p.settle(t, 0)
	s.Is(cluster, tlsActive, "True/Encrypted")

	s.Edit(secret, func() { secret.Data[pki.CAKeyFile] = []byte("corrupt") })
	assert.Assert(t, is.Contains(s.Is(cluster, tlsActive, "False/RestartRequired").Message, "cannot talk to first."))
	second := started("second")
	s.Delete(first)
	s.Is(cluster, tlsActive, "True/Encrypted")
	s.Delete(secret)
	assert.Assert(t, is.Contains(s.Is(cluster, tlsActive, "False/RestartRequired").Message, "cannot talk to second."))

	s.EditStatus(second, func() {
		second.Status.InitContainerStatuses[0].State.Terminated.Message = fmt.Sprintf(`{"caKeyID": %q, "notAfter": %q}`,
			authorityOf(s, caOf(s, cluster)).KeyID(), time.Now().Add(time.Hour).Format(time.RFC3339))
	})
	s.Eventually(func() error {
		return testenv.Expect("it warns", strings.Contains(s.Is(cluster, tlsActive, "False").Message, "expire soon"), true)
	})
	s.EditStatus(second, func() {
		second.Status.InitContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}
	})
	s.Is(cluster, ready, "False/CertificateFailed")
}

func authorityOf(s *testenv.Env, secret *corev1.Secret) *pki.Authority {
	s.T.Helper()
	ca, err := pki.ParseAuthority(secret.Data[pki.CACertFile], secret.Data[pki.CAKeyFile])
	s.Must(err)
	return ca
}

func TestPodThatArrivesBeforeItsClusterIsInTheCache(t *testing.T) {
	p := ownPlatform(t, rayClusters())
	var frozen sync.RWMutex
	p.apiProxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Get("watch") == "true" && (strings.HasSuffix(r.URL.Path, "rayclusters") || strings.HasSuffix(r.URL.Path, "namespaces")) {
			w = gatedWatch{w, &frozen}
		}
		next.ServeHTTP(w, r)
	})
	p.start(t)
	p.env(t).Policy(func(spec *v1alpha1.RayGuardPolicySpec) { spec.NamespaceSelector = metav1.LabelSelector{} })
	frozen.Lock()
	defer frozen.Unlock()
	s := p.env(t)
	assert.Assert(t, rayspec.HasCertificate(newPod(s, s.Cluster("demo"), names.NodeHead, "head")))
}

type gatedWatch struct {
	http.ResponseWriter
	gate *sync.RWMutex
}

func (w gatedWatch) Write(event []byte) (int, error) {
	w.gate.RLock()
	defer w.gate.RUnlock()
	return w.ResponseWriter.Write(event)
}

func (w gatedWatch) Unwrap() http.ResponseWriter { return w.ResponseWriter }
