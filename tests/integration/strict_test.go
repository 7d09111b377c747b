package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// The real sidecar runs here, in front of a head that answers as Ray would. Ray itself is behind it in make e2e.
func TestStrictSampleOnAnAPIServer(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	policy := s.Policy(fixture.Ingress, s.Strict)
	assert.ErrorContains(t, s.Client.Create(s.Ctx(), fixture.Cluster(s.Namespace, "demo", fixture.Ray("rayproject/ray:2.46.0", ""))), "admission.noRayToken")
	assert.ErrorContains(t, s.Client.Create(s.Ctx(), fixture.Cluster(s.Namespace, "demo", fixture.TokenMode, fixture.Env(rayspec.EnvAuthMode, "disabled"))), "admission.noRayToken")

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Admission.NoRayToken, spec.Dashboard.Proxy = v1alpha1.AdmissionAllow, v1alpha1.ProxyDedicated
	})
	ray := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"runtime_env": {"env_vars": {"KEY": "s3cret"}}, "cpu": NaN, "cmdline": ["--serialized-runtime-env-context={\"KEY\": \"s3cret\"}"]}`)
	}))
	defer ray.Close()
	cluster := s.Cluster("demo", fixture.Autoscaling(""), fixture.Param("dashboard-port", fmt.Sprint(ray.Listener.Addr().(*net.TCPAddr).Port)))
	url := s.Access(cluster).Status.DashboardURL
	head := newPod(s, cluster, names.NodeHead, "head")
	assert.Assert(t, rayspec.HasDashboardTLS(head) && !rayspec.HasDashboardTLS(newPod(s, cluster, names.NodeWorker, "worker")))
	dir, _, err := p.IssueCert(s.Ctx(), head)
	s.Must(err)
	address := harness.Loopback(harness.FreePort())
	_, err = p.Run(harness.Rayguard(), []string{names.EnvPodIP + "=127.0.0.1"}, append(head.Spec.Containers[len(head.Spec.Containers)-1].Args, "--listen="+address, "--cert-dir="+dir)...)
	s.Must(err)
	assert.Check(t, is.Contains(s.Is(cluster, tlsActive, "True").Message, "dashboard over mutual TLS"))
	assert.Check(t, is.Contains(openPorts(s, cluster)(), "1 source: 8264"))
	assert.Equal(t, testenv.Get[corev1.Service](s, names.Of(cluster).Client()).Spec.Ports[0].Port, int32(names.DashboardTLSPort))

	proxy, err := p.RunProxy(s.Ctx(), p.Config, proxyOf(s, cluster), harness.Upstream(address))
	s.Must(err)
	defer proxy.Stop()
	c, viewer := caller{s, proxy, url}, s.User("viewer", viewerRole)
	assert.Equal(t, strings.Count(c.gets(200, "GET", "/api/jobs/", s.User("user", userRole)).Body, "s3cret"), 2)
	assert.Equal(t, c.gets(200, "GET", "/api/v0/actors", viewer).Body,
		`{"runtime_env": {"env_vars": {"KEY": "(hidden)"}}, "cpu": NaN, "cmdline": ["--serialized-runtime-env(hidden)"]}`)
	_, err = harness.Fetch(s.Ctx(), &http.Client{Transport: &http.Transport{TLSClientConfig: tlsFrom(s, dir)}}, http.MethodGet, "https://"+address, "", "")
	assert.Assert(t, err != nil, "a pod's own certificate must not pass")

	egress := func() string {
		encoded, _ := json.Marshal(testenv.Get[networkingv1.NetworkPolicy](s, names.Of(cluster).HeadPolicy()).Spec.Egress)
		return string(encoded)
	}
	eventuallyMatches(s, `"cidr":"0.0.0.0/0","except":\[[^\]]*"169.254.0.0/16"`, egress)
	s.Create(&corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kube-dns"}, Subsets: []corev1.EndpointSubset{{ //nolint:staticcheck // The operator reads these.
		Addresses: []corev1.EndpointAddress{{IP: "192.0.2.2"}}, Ports: []corev1.EndpointPort{{Port: 53}},
	}}})
	eventuallyMatches(s, "192.0.2.2/32", egress)
	s.Create(&networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "anywhere"}, Spec: networkingv1.NetworkPolicySpec{Egress: []networkingv1.NetworkPolicyEgressRule{{}}}})
	eventuallyMatches(s, "let them reach more: anywhere", func() string { return s.Is(cluster, isolated, "True").Message })

	p.settle(t, 0)
	requests := p.apiProxy.Mark()
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Priority++ })
	p.settle(t, 0)
	assert.Equal(t, order(requests(), "PUT"), s.Namespace, "only the policy's status is written")
}
