package integration

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	authnv1 "k8s.io/api/authentication/v1"
	authzv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

const (
	viewerRole = "rayguard-dashboard-viewer"
	userRole   = "rayguard-dashboard-user"
)

// mirror is a head that shows what reached it. Ray itself is behind the proxy in make demo, test-browser and e2e.
func mirror(t *testing.T) (*httptest.Server, fixture.Edit) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") != "" {
			if conn, err := websocket.Accept(w, r, nil); err == nil {
				_ = conn.Write(r.Context(), websocket.MessageText, []byte("a log line"))
				_, _, _ = conn.Read(r.Context())
			}
			return
		}
		size, _ := io.Copy(sha256.New(), r.Body)
		w.Header().Set("Set-Cookie", "__Host-rayguard-session-0=planted")
		w.Header().Set("Link", "</steer>; rel=preload")
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("X-Accel-Redirect", "/steer")
		w.Header().Set("Trailer", "Steer")
		defer w.Header().Set("Steer", "late")
		_, _ = fmt.Fprintf(w, "%s %s %d bytes at %s\n", r.Method, r.RequestURI, size, r.Context().Value(http.LocalAddrContextKey))
		_ = r.Header.Write(w)
	}))
	t.Cleanup(server.Close)
	return server, fixture.Param("dashboard-port", fmt.Sprint(server.Listener.Addr().(*net.TCPAddr).Port))
}

type caller struct {
	s     *testenv.Env
	proxy *harness.Proxy
	url   string
}

func (c caller) do(method, path, token string, headers ...string) harness.Answer {
	c.s.T.Helper()
	request, err := http.NewRequestWithContext(c.s.Ctx(), method, c.url+path, nil)
	c.s.Must(err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	answer, err := harness.Send(c.proxy.HTTP, request)
	c.s.Must(err)
	return answer
}

func (c caller) gets(status int, method, path, token string) (answer harness.Answer) {
	c.s.T.Helper()
	c.s.Eventually(func() error {
		answer = c.do(method, path, token)
		return testenv.Expect(answer.Body+"\nthe status", answer.Status, status)
	})
	return answer
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestDedicatedProxy(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy(fixture.Ingress, fixture.Dedicated, fixture.PlainDashboard)
	cluster := s.Cluster("demo")
	head, _ := mirror(t)
	front, err := p.NewAPIProxy()
	s.Must(err)
	url := s.Access(cluster).Status.DashboardURL
	s.KeepToken(cluster, "rays-own-token")
	proxy, err := p.RunProxy(s.Ctx(), front.Config, proxyOf(s, cluster), harness.Upstream(head.Listener.Addr().String()))
	s.Must(err)
	defer proxy.Stop()
	c := caller{s, proxy, url}
	stranger, viewer, user, late := s.User("stranger"), s.User("viewer", viewerRole), s.User("user", userRole), s.User("late", userRole)

	t.Run("answers", func(t *testing.T) {
		assert.Equal(t, c.gets(401, "GET", "/", "").Header.Get("WWW-Authenticate"), `Bearer realm="rayguard"`)
		c.gets(401, "GET", "/", "not-a-token")
		assert.Assert(t, is.Regexp(`(?s)stranger.*rayclusters/dashboard.*\[demo\].*verbs: \[get\]`, c.gets(403, "GET", "/", stranger).Body))
		c.gets(200, "GET", "/api/jobs/", viewer)
		assert.Assert(t, is.Contains(c.gets(403, "POST", "/api/jobs/?secret=1", viewer).Body, "verbs: [create]"))
		c.gets(403, "GET", "/worker/cpu_profile", viewer)
		submitted, err := harness.Fetch(t.Context(), proxy.HTTP, http.MethodPost, url+"/api/jobs/", user, `{"submission_id": "training"}`)
		assert.Assert(t, err == nil && submitted.Status == http.StatusOK, err)
		caller{s, proxy, "https://rebound.example"}.gets(421, "GET", "/", user)
		assert.Equal(t, caller{s, proxy, "https://192.0.2.1"}.gets(200, "GET", proxyconfig.HealthPath, "").Body, "")
		assert.Equal(t, c.do("GET", "/", user, "X-Big", strings.Repeat("x", 80<<10)).Status, http.StatusRequestHeaderFieldsTooLarge)

		log := proxy.Log()
		assert.Assert(t, is.Regexp(`"user":"system:serviceaccount:[^"]+:viewer","cluster":"[^"]+/demo","verb":"create","method":"POST",.*"path":"/api/jobs/","result":"forbidden"`, log))
		assert.Assert(t, is.Regexp(`:user".*"method":"POST".*"result":"allowed","status":200.*"submission_id":"training"`, log))
		assert.Assert(t, !strings.Contains(log, "not-a-token") && !strings.Contains(log, "secret=1"))
	})
	t.Run("no credential or forged header reaches Ray, and no cookie comes back", func(t *testing.T) {
		answer := c.do("GET", "/nodes?view=summary", user, "Cookie", "forged", "X-Forwarded-For", "forged", "X_Forwarded_User", "forged", "Forwarded", "forged",
			"Impersonate-User", "forged", "Sec-WebSocket-Protocol", "forged", "X-Ray-Authorization", "Bearer "+user, "Origin", "https://page.example", "Sec-Fetch-Site", "cross-site")
		assert.Assert(t, !strings.Contains(answer.Body, "forged") && !strings.Contains(answer.Body, user), answer.Body)
		assert.Assert(t, is.Regexp(`(?s)^GET /nodes\?view=summary.*Origin: https://page.example.*Sec-Fetch-Site`, answer.Body))
		assert.Equal(t, answer.Header.Get("Set-Cookie"), "")
	})
	t.Run("only listed response headers pass, and no service worker", func(t *testing.T) {
		interim := 0
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(int, textproto.MIMEHeader) error { interim++; return nil }})
		answer, err := harness.Fetch(ctx, proxy.HTTP, http.MethodGet, url, user, "")
		assert.NilError(t, err)
		assert.Check(t, interim == 0 && !strings.Contains(strings.ToLower(fmt.Sprint(answer.Header)), "steer"), answer.Header)
		assert.Check(t, answer.Header.Get("X-Content-Type-Options") == "nosniff")
		assert.Check(t, c.do("GET", "/static/worker.js", user, "Service-Worker", "script").Status == http.StatusForbidden)
	})
	t.Run("reads of logs and jobs are audited", func(t *testing.T) {
		c.gets(200, "GET", "/api/jobs/training/logs", viewer)
		assert.Assert(t, is.Regexp(`:viewer".*"verb":"get".*"path":"/api/jobs/training/logs","result":"allowed"`, proxy.Log()))
	})
	t.Run("slow callers are closed, and keep no one out", func(t *testing.T) {
		const callers = 750
		var closed atomic.Int32
		for range callers {
			conn, err := (&tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}).DialContext(t.Context(), "tcp", proxy.Address)
			assert.NilError(t, err)
			defer conn.Close()
			_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nX-Slow: "+strings.Repeat("x", 60<<10))
			go func() {
				if _, err := conn.Read(make([]byte, 1)); err != nil {
					closed.Add(1)
				}
			}()
		}
		assert.Check(t, closed.Load() > callers-100, "only %d were closed", closed.Load())
		c.gets(200, "GET", "/", user)
		many := make([]string, 0, 600)
		for i := range 300 {
			many = append(many, fmt.Sprint("X-", i), "1")
		}
		assert.Check(t, c.do("GET", "/", user, many...).Status == http.StatusRequestHeaderFieldsTooLarge)
	})
	t.Run("streams", func(t *testing.T) {
		upload, err := http.NewRequestWithContext(t.Context(), http.MethodPut, url+"/api/packages/gcs/a.zip", io.LimitReader(zeros{}, 100<<20))
		assert.NilError(t, err)
		upload.Header.Set("Authorization", "Bearer "+user)
		answer, err := harness.Send(proxy.HTTP, upload)
		assert.NilError(t, err)
		assert.Assert(t, is.Contains(answer.Body, "104857600 bytes"))

		conn, _, err := websocket.Dial(t.Context(), url+"/api/jobs/a/logs/tail", //nolint:bodyclose // Dial owns it.
			&websocket.DialOptions{HTTPClient: proxy.HTTP, HTTPHeader: http.Header{"Authorization": {"Bearer " + viewer}}})
		assert.NilError(t, err)
		_, line, err := conn.Read(t.Context())
		assert.NilError(t, err)
		assert.Equal(t, string(line), "a log line")
		assert.NilError(t, conn.CloseNow())
	})
	t.Run("reviews are cached, and without them no one new gets in", func(t *testing.T) {
		requests := front.Mark()
		for range 50 {
			c.gets(200, "GET", "/", user)
		}
		assert.Assert(t, len(requests()) <= 4, "%v", requests())
		front.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.WriteHeader(http.StatusInternalServerError)
		})
		assert.Equal(t, c.do("GET", "/", late).Status, http.StatusServiceUnavailable)
		front.Intercept(nil)
		assert.Equal(t, c.do("GET", "/", late).Status, http.StatusOK)
	})
	t.Run("metrics need their role", func(t *testing.T) {
		admin := caller{s, &harness.Proxy{HTTP: harness.HTTPSClient(proxy.AdminAddress, proxy.CA, names.Of(cluster).Proxy())}, "https://admin"}
		token, err := harness.MetricsToken(t.Context(), s.Client)
		assert.NilError(t, err)
		admin.gets(401, "GET", "/metrics", "")
		admin.gets(403, "GET", "/metrics", viewer)
		monitor, err := harness.ReadObjects(filepath.Join(harness.Root(), "config", "observability", "namespace", "monitor.yaml"))
		s.Must(err)
		for want, place := range map[int]*testenv.Env{200: s, 403: p.env(t)} {
			for _, obj := range monitor[:len(monitor)-1] { // The last is the PodMonitor.
				obj = obj.DeepCopy()
				obj.SetNamespace(place.Namespace)
				place.Create(obj)
			}
			scraper, err := harness.Token(t.Context(), s.Client, place.Namespace, "rayguard-scraper")
			s.Must(err)
			admin.gets(want, "GET", "/metrics", scraper)
		}
		assert.Assert(t, harness.Metrics(admin.gets(200, "GET", "/metrics", token).Body).Sum("rayguard_proxy_requests_total", `result="forbidden"`) >= 3)
	})
	t.Run("its account reviews access in its own namespace only", func(t *testing.T) {
		config := rest.CopyConfig(p.Config)
		config.Impersonate.UserName = "system:serviceaccount:" + s.Namespace + ":" + names.Of(cluster).Proxy()
		asProxy, err := harness.NewClient(config)
		assert.NilError(t, err)
		question := auth.AccessReview(authnv1.UserInfo{Username: "anyone"}, auth.Action{Verb: "get", Resource: "secrets", Namespace: "kube-system"})
		local := &authzv1.LocalSubjectAccessReview{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system"}, Spec: question.Spec}
		assert.Check(t, apierrors.IsForbidden(asProxy.Create(t.Context(), question)))
		assert.Check(t, apierrors.IsForbidden(asProxy.Create(t.Context(), local)))
	})

	t.Run("a renewed certificate needs no restart", func(t *testing.T) {
		secret := testenv.Get[corev1.Secret](s, names.Of(cluster).Proxy())
		old := string(secret.Data[pki.CertFile])
		s.Edit(secret, func() { secret.Data[pki.CertFile] = []byte("spoilt") })
		s.Eventually(func() error {
			secret = testenv.Get[corev1.Secret](s, secret.Name)
			_, err := pki.ParsePair(secret.Data[pki.CertFile], secret.Data[pki.KeyFile])
			return err
		})
		assert.Assert(t, string(secret.Data[pki.CertFile]) != old)
		renewed, err := pki.ParsePair(secret.Data[pki.CertFile], secret.Data[pki.KeyFile])
		assert.NilError(t, err)
		s.Must(p.Mount(t.Context(), s.Namespace, proxyOf(s, cluster).Spec.Template.Spec.Volumes[0], proxy.SecretsDir))
		s.Eventually(func() error {
			proxy.HTTP.CloseIdleConnections()
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
			response, err := proxy.HTTP.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			return testenv.Expect("the new certificate is served", response.TLS.PeerCertificates[0].Equal(renewed.Cert), true)
		})
	})
	t.Run("a head that is down", func(t *testing.T) {
		head.Close()
		assert.Equal(t, c.gets(503, "GET", "/", user).Header.Get("Retry-After"), "5")
	})
}

func TestSharedProxyKeepsClustersApart(t *testing.T) {
	p := plain(t)
	for name, exposure := range map[string]fixture.PolicyEdit{"Ingress": fixture.Ingress, "None": fixture.Unexposed} {
		t.Run(name, func(t *testing.T) {
			s := p.env(t)
			s.Policy(exposure)
			heads := map[string]string{}
			onMirror := func(c *rayv1.RayCluster) {
				head, onPort := mirror(t)
				onPort(c)
				heads[c.Name] = " at " + head.Listener.Addr().String() + "\n"
			}
			job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "job"}}
			s.Create(job, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "owned"}, StringData: map[string]string{"auth_token": "owneds-token"}})
			s.EditStatus(job, func() { job.Status.RayClusterName = "owned" })
			claim := func(c *rayv1.RayCluster) {
				c.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, rayv1.GroupVersion.WithKind("RayJob"))}
			}
			owned := s.Cluster("owned", onMirror, claim, func(c *rayv1.RayCluster) { c.Spec.AuthOptions = &rayv1.AuthOptions{Mode: rayv1.AuthModeToken} })
			pretender, suspended := s.Cluster("pretender", onMirror, claim), s.Cluster("suspended", fixture.Suspended)
			service := servedBy(s, "served")
			served := s.Cluster("served", onMirror, func(c *rayv1.RayCluster) {
				c.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(service, rayv1.GroupVersion.WithKind("RayService"))}
			})

			s.Create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}, Rules: []rbacv1.PolicyRule{
				{APIGroups: []string{"ray.io"}, Resources: []string{"rayjobs/dashboard"}, ResourceNames: []string{"job"}, Verbs: []string{"get"}},
				{APIGroups: []string{"ray.io"}, Resources: []string{"rayservices/dashboard"}, ResourceNames: []string{"serve"}, Verbs: []string{"get"}},
			}})
			jobOwner, user := s.User("job-owner", s.Namespace), s.User("user", userRole)
			proxy, err := p.RunProxy(s.Ctx(), p.Config, sharedProxyOf(s))
			s.Must(err)
			defer proxy.Stop()
			at := func(cluster *rayv1.RayCluster) caller { return caller{s, proxy, s.Access(cluster).Status.DashboardURL} }

			assert.Assert(t, is.Contains(at(owned).gets(503, "GET", "/", user).Body, "has no head pod yet"))
			assert.Assert(t, is.Contains(at(suspended).gets(503, "GET", "/", user).Body, "suspended"))
			p.runHead(s, owned, "owned-head")
			p.runHead(s, pretender, "pretender-head")
			s.Eventually(func() error {
				return testenv.Expect("Ray gets its token", strings.Contains(at(owned).do("GET", "/", jobOwner).Body, "X-Ray-Authorization: Bearer owneds-token"), true)
			})
			assert.Assert(t, !strings.Contains(at(pretender).gets(200, "GET", "/", user).Body, "owneds-token"))
			at(pretender).gets(403, "GET", "/", jobOwner)
			p.runHead(s, served, "served-head")
			at(served).gets(200, "GET", "/", jobOwner)
			for _, cluster := range []*rayv1.RayCluster{owned, pretender, served} {
				assert.Assert(t, is.Contains(at(cluster).gets(200, "GET", "/", user).Body, heads[cluster.Name]))
			}
			at(owned).gets(403, "GET", "/", p.env(t).User("neighbour", userRole))
			assert.Assert(t, !strings.Contains(fmt.Sprint(labelled(s, names.Of(owned).Labels())), "owneds-token"))

			// A flood of bad tokens turns away new users only for that cluster, from that source.
			for i, flooded := 0, at(owned); flooded.do("GET", "/", fmt.Sprint("bad", i), "X-Forwarded-For", "192.0.2.1").Status != http.StatusTooManyRequests; i++ {
				assert.Assert(t, i < 5000, "the flood is not limited")
			}
			for cluster, source := range map[*rayv1.RayCluster]string{owned: "192.0.2.1, 192.0.2.2", served: "192.0.2.1"} {
				flooded := at(cluster)
				for i := range 40 {
					assert.Equal(t, flooded.do("GET", "/", fmt.Sprint(cluster.Name, i), "X-Forwarded-For", source).Status, http.StatusUnauthorized)
				}
			}

			gone := at(pretender)
			s.Delete(pretender)
			gone.gets(421, "GET", "/", user)
		})
	}
}
