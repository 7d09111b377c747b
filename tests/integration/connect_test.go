package integration

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// echoHead has a mirror for a dashboard, and a client port that demands a certificate and sends back what it gets.
// Ray itself is behind the sidecar in make demo and e2e.
type echoHead struct {
	*rayv1.RayCluster
	dashboard, client string
	// pod is the head's own certificate.
	pod *tls.Config
}

func tlsFrom(s *testenv.Env, dir string) *tls.Config {
	s.T.Helper()
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(dir, name))
		s.Must(err)
		return content
	}
	config, err := pki.Identity{Cert: string(read(pki.CertFile)), CA: string(read(pki.CACertFile))}.TLS(read(pki.KeyFile))
	s.Must(err)
	return config
}

func (p *platform) echoHead(t *testing.T, s *testenv.Env, name string, edits ...fixture.Edit) echoHead {
	t.Helper()
	dashboard, onPort := mirror(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	s.Must(err)
	clientPort := listener.Addr().(*net.TCPAddr).Port
	cluster := s.Cluster(name, append(edits, onPort, fixture.Param("ray-client-server-port", fmt.Sprint(clientPort)))...)
	s.Access(cluster)
	s.KeepToken(cluster, "") // The proxy can add a token only to gRPC, and this head only echoes.
	config := tlsFrom(s, p.runHead(s, cluster, "head-"+string(cluster.UID), clientPort))
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, config.RootCAs
	go tunnel.Accept(t.Context(), tls.NewListener(listener, config), func(conn net.Conn) {
		defer conn.Close()
		_, _ = io.Copy(conn, conn)
	})
	return echoHead{cluster, dashboard.Listener.Addr().String(), listener.Addr().String(), config}
}

func (p *platform) proxyFor(s *testenv.Env, head echoHead, shared bool) *harness.Proxy {
	s.T.Helper()
	var proxy *harness.Proxy
	var err error
	if shared {
		proxy, err = p.RunProxy(s.Ctx(), p.Config, sharedProxyOf(s))
	} else {
		proxy, err = p.RunProxy(s.Ctx(), p.Config, proxyOf(s, head.RayCluster), func(config *proxyconfig.Config) {
			config.Upstream = head.dashboard
			config.UpstreamTLS = false
			config.ClientUpstream = head.client
		})
	}
	s.Must(err)
	s.T.Cleanup(proxy.Stop)
	return proxy
}

func (p *platform) sidecar(s *testenv.Env, proxy *harness.Proxy, account, target string) *harness.Sidecar {
	s.T.Helper()
	pod := fixture.Connected(s.Namespace, account, target)
	s.Create(pod)
	sidecar, err := p.RunSidecar(s.Ctx(), pod, p.ResolveTo(proxy.Address))
	s.Must(err)
	s.T.Cleanup(sidecar.Stop)
	return sidecar
}

func jobAPI(s *testenv.Env, sidecar *harness.Sidecar) caller {
	return caller{s, &harness.Proxy{HTTP: http.DefaultClient}, sidecar.DashboardURL}
}

// echoes sends more than any buffer on the way holds.
func echoes(conn net.Conn, err error) error {
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	sent := bytes.Repeat([]byte("0123456789"), 100_001)
	go func() { _, _ = conn.Write(sent) }()
	back := make([]byte, len(sent))
	if _, err := io.ReadFull(conn, back); err != nil {
		return err
	}
	return testenv.Expect("the same bytes came back", bytes.Equal(back, sent), true)
}

func dial(s *testenv.Env, network, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(s.Ctx(), network, address)
}

// grpcError returns the message with which a call to a connector fails.
func grpcError(s *testenv.Env, address string) string {
	s.T.Helper()
	transport := &http.Transport{Protocols: tunnel.PlainHTTP2()}
	defer transport.CloseIdleConnections()
	answer, err := harness.Fetch(s.Ctx(), &http.Client{Transport: transport}, http.MethodPost, "http://"+address+"/ray.rpc.RayletDataStreamer/Datapath", "", "")
	s.Must(err)
	message, err := url.PathUnescape(answer.Header.Get("Grpc-Message"))
	s.Must(err)
	return message
}

func grant(s *testenv.Env, role, namespace, account string) {
	s.Create(harness.Binding(s.Namespace, role, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account}))
}

func TestPodsAndCertificatesReachTheClientPort(t *testing.T) {
	p := plain(t)
	for name, placement := range map[string]fixture.PolicyEdit{"Dedicated": fixture.Dedicated, "Shared": fixture.Shared} {
		t.Run(name, func(t *testing.T) {
			s, elsewhere := p.env(t), p.env(t)
			s.Policy(fixture.Ingress, fixture.Certificates, placement)
			head := p.echoHead(t, s, "demo")
			proxy, status := p.proxyFor(s, head, name == "Shared"), s.Access(head).Status
			elsewhere.User("pipeline")
			sidecar := p.sidecar(elsewhere, proxy, "pipeline", s.Namespace+"/demo")
			api, account := jobAPI(s, sidecar), "system:serviceaccount:"+elsewhere.Namespace+":pipeline"

			remedy := account + ".*kubectl rayguard grant .* -n " + s.Namespace + " .*--access Run"
			assert.Assert(t, is.Regexp(remedy, api.gets(403, "GET", "/api/jobs/", "").Body))
			assert.Assert(t, is.Regexp(remedy, grpcError(s, sidecar.ClientAddress)))
			grant(s, viewerRole, elsewhere.Namespace, "pipeline")
			assert.Assert(t, is.Contains(api.gets(200, "GET", "/api/jobs/a%20b?c=d", "").Body, "GET /api/jobs/a%20b?c=d "))
			assert.Assert(t, is.Regexp(`(?s)You are `+account+`.*rayclusters/dashboard.*verbs: \[create\]`, grpcError(s, sidecar.ClientAddress)))
			grant(s, userRole, elsewhere.Namespace, "pipeline")
			api.gets(200, "PUT", "/api/packages/gcs/a.zip", "")
			s.Must(echoes(dial(s, "tcp", sidecar.ClientAddress)))
			logs := func(pattern string) {
				t.Helper()
				s.Eventually(func() error {
					return testenv.Expect(proxy.Log()+"\nmatches "+pattern, is.Regexp(pattern, proxy.Log())().Success(), true)
				})
			}
			logs(`(?s)"user":"` + account + `"[^\n]*"via":"tunnel","result":"opened".*"user":"` + account + `"[^\n]*"result":"closed"`)
			assert.Assert(t, !strings.Contains(proxy.Log(), "unauthenticated"))

			// Whoever captures the sidecar's token can use it for this cluster only.
			token, err := os.ReadFile(filepath.Join(sidecar.TokenDir, names.SidecarProxyToken(0)))
			s.Must(err)
			inside := caller{s, &harness.Proxy{HTTP: harness.HTTPSClient(proxy.Address, []byte(status.CABundle), "")}, status.InternalURL}
			inside.gets(200, "GET", "/", string(token))
			inside.gets(401, "GET", "/", "")
			other := p.echoHead(t, s, "other")
			otherProxy := proxy
			if name == "Dedicated" {
				otherProxy = p.proxyFor(s, other, false)
			}
			caller{s, otherProxy, s.Access(other).Status.InternalURL}.gets(401, "GET", "/", string(token))
			caller{s, &harness.Proxy{HTTP: harness.HTTPSClient(proxy.AdminAddress, proxy.CA, "")}, "https://" + strings.Split(status.InternalURL, "/")[2]}.gets(401, "GET", "/metrics", string(token))
			thief := rest.AnonymousClientConfig(p.Config)
			thief.BearerToken = string(token)
			toAPI, err := rest.HTTPClientFor(thief)
			s.Must(err)
			caller{s, &harness.Proxy{HTTP: toAPI}, strings.TrimSuffix(p.Config.Host, "/")}.gets(401, "GET", "/api", "")

			relay := func(cluster echoHead, from *tls.Config) error {
				config := from.Clone()
				config.ServerName, config.RootCAs = names.Of(cluster).ClientHost(fixture.Domain), cluster.pod.RootCAs
				return echoes((&tls.Dialer{Config: config}).DialContext(s.Ctx(), "tcp", proxy.RelayAddress))
			}
			user := p.pluginAs(t, s, "cluster-admin")
			user.gets(0, "RAY_API_SERVER_ADDRESS='"+status.DashboardURL+"'.*RAY_AUTH_MODE='token'", "credentials", "demo", "--dir", "own")
			user.gets(0, "", "credentials", "other", "--dir", "foreign")
			s.Must(relay(head, tlsFrom(s, filepath.Join(user.Dir, "own"))))
			logs(`"user":"system:serviceaccount:[^"]+:plugin-cluster-admin"[^\n]*"via":"relay","result":"opened"`)
			for reason, config := range map[string]*tls.Config{
				"a Ray pod's": head.pod, "not from this cluster's CA": tlsFrom(s, filepath.Join(user.Dir, "foreign")), "no certificate": {NextProtos: []string{"h2"}},
			} {
				assert.Check(t, relay(head, config) != nil, reason)
				logs(`"via":"relay","result":"unauthenticated"[^\n]*` + reason)
			}

			ca, err := pki.ParseAuthority(caOf(s, head.RayCluster).Data[pki.CACertFile], caOf(s, head.RayCluster).Data[pki.CAKeyFile])
			s.Must(err)
			huge, err := ca.Issue(pki.Request{CommonName: "user", Hosts: slices.Repeat([]string{"a"}, 10_000)}, time.Now())
			s.Must(err)
			config, err := pki.Identity{Cert: string(huge.CertPEM)}.TLS(huge.KeyPEM)
			assert.Assert(t, err == nil && relay(head, config) != nil, "a certificate that takes megabytes once it is parsed")

			conn, err := dial(s, "tcp", sidecar.ClientAddress)
			s.Must(err)
			defer conn.Close()
			_, _ = conn.Write([]byte{1})
			_, err = conn.Read(make([]byte, 1))
			s.Must(err)
			proxy.Stop()
			assert.Equal(t, strings.Count(proxy.Log(), `"result":"closed"`), strings.Count(proxy.Log(), `"result":"opened"`))
		})
	}
}

func TestSidecarAndPluginFollowAnOwnersClusters(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy(fixture.Unexposed)
	proxy := p.proxyFor(s, echoHead{}, true)
	s.User("notebook", userRole)
	sidecar := p.sidecar(s, proxy, "notebook", "rayservice/serve")
	api := jobAPI(s, sidecar)
	assert.Assert(t, is.Contains(api.gets(503, "GET", "/", "").Body, "has no cluster now"))
	inPod := p.pluginAs(t, s, userRole)
	inPod.Env = []string{"KUBERNETES_SERVICE_HOST=unused", p.ResolveTo(proxy.Address)}
	inPod.gets(1, "If it has ended, its output is in: kubectl logs job/done", "exec", "rayjob/done", "--", "true")

	service := servedBy(s, "first")
	owned := func(c *rayv1.RayCluster) {
		c.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(service, rayv1.GroupVersion.WithKind("RayService"))}
	}
	reaches := func(head echoHead) {
		t.Helper()
		s.Eventually(func() error {
			return testenv.Expect("the head answers", strings.Contains(api.do("GET", "/", "").Body, " at "+head.dashboard+"\n"), true)
		})
		s.Must(echoes(dial(s, "tcp", sidecar.ClientAddress)))
	}
	first := p.echoHead(t, s, "first", owned)
	reaches(first)
	s.EditStatus(service, func() {
		service.Status.ActiveServiceStatus.RayClusterName, service.Status.PendingServiceStatus.RayClusterName = "first", "second"
	})
	second := p.echoHead(t, s, "second", owned)
	assert.Equal(t, s.Access(second).Status.ActiveFor, "")
	s.EditStatus(service, func() {
		service.Status.ActiveServiceStatus.RayClusterName, service.Status.PendingServiceStatus.RayClusterName = "second", ""
	})
	reaches(second)
	beforePlugin := len(proxy.Log()) // The first cluster may have refused the sidecar at the moment of the switch.

	running, err := inPod.Start("connect", "rayservice/serve")
	s.Must(err)
	defer running.Stop()
	s.Must(running.WaitUntil(s.Ctx(), s.Patience, func() error { return testenv.Expect("ready", strings.Contains(running.Log(), "until Ctrl-C"), true) }))
	assert.Assert(t, is.Regexp(`(?s)through https://[^ ]+/second, with your token.*RAY_AUTH_MODE='disabled'.*RAY_DASHBOARD_ADDRESS='http://127`, running.Log()))

	_, socket, _ := strings.Cut(running.Log(), "ray://unix:")
	socket, _, _ = strings.Cut(socket, "'")
	s.Must(echoes(dial(s, "unix", socket)))
	folder, err := os.Stat(filepath.Dir(socket))
	assert.Assert(t, err == nil && folder.Mode().Perm() == 0o700, err)
	running.Stop()
	_, err = os.Stat(filepath.Dir(socket))
	assert.Assert(t, os.IsNotExist(err))

	inPod.gets(1, "ray list nodes.*kubectl exec .*ray.io/cluster=second", "exec", "rayservice/serve", "--", "ray", "status")
	p.pluginAs(t, s, "rayguard-metrics-reader").gets(1, "may not read the RayAccess.*rayguard grant second .*--user 'system:serviceaccount.*--access Run", "connect", "second")
	assert.Assert(t, !strings.Contains(proxy.Log()[beforePlugin:], "unauthenticated"))
}

func TestSidecarIsAddedOnlyWhereItIsAskedForAndCanWork(t *testing.T) {
	s := plain(t).env(t)
	for want, edit := range map[string]func(*corev1.Pod){
		`annotations\[rayguard.io/cluster\]: Required`: func(pod *corev1.Pod) { pod.Annotations = nil },
		`such as team-a/demo`:                          func(pod *corev1.Pod) { pod.Annotations[names.AnnotationTarget] = "a/pod/$(b)" },
		`spec.hostNetwork.*remove it`:                  func(pod *corev1.Pod) { pod.Spec.HostNetwork = true },
		`a Ray pod needs`:                              func(pod *corev1.Pod) { pod.Labels[names.LabelRayNodeType] = names.NodeHead },
		`container named.*rename yours`:                func(pod *corev1.Pod) { pod.Spec.Containers[0].Name = names.SidecarContainer },
		`volume named.*rename yours`:                   func(pod *corev1.Pod) { pod.Spec.Volumes = []corev1.Volume{{Name: names.SidecarVolume}} },
	} {
		pod := fixture.Connected(s.Namespace, "default", "demo")
		edit(pod)
		assert.Check(t, is.Regexp(want, fmt.Sprint(s.Client.Create(s.Ctx(), pod, client.DryRunAll))))
	}
	pod := fixture.Connected(s.Namespace, "default", "demo")
	pod.Labels[names.LabelConnect] = "false"
	s.Create(pod)
	assert.Assert(t, is.Len(pod.Spec.InitContainers, 0))
}
