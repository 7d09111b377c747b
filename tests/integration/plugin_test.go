package integration

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/endpoint"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/duplex"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

type pluginUser struct {
	harness.Plugin
	t *testing.T
}

// pluginAs is a user who may do anything in the namespace if role is cluster-admin, and nothing outside it.
func (p *platform) pluginAs(t *testing.T, s *testenv.Env, role string) pluginUser {
	t.Helper()
	kubeconfig, err := harness.WriteKubeconfig(p.Dir, p.Config, s.User("plugin-"+role, role))
	s.Must(err)
	return pluginUser{harness.Plugin{Kubeconfig: kubeconfig, Namespace: s.Namespace, Dir: t.TempDir()}, t}
}

// gets runs the plugin, checks its exit code, and matches all that it printed against pattern.
func (u pluginUser) gets(code int, pattern string, args ...string) harness.Outcome {
	u.t.Helper()
	outcome := u.Run(u.t.Context(), args...)
	assert.Equal(u.t, outcome.Code, code, outcome)
	assert.Assert(u.t, is.Regexp("(?s)"+pattern, outcome.Stdout+outcome.Stderr))
	return outcome
}

func TestPluginStatusAndCredentials(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	owner, viewer := p.pluginAs(t, s, "cluster-admin"), p.pluginAs(t, s, viewerRole)
	cluster := s.Cluster("demo")
	owner.gets(3, "kubectl get rayguardpolicies.*NoPolicy", "status")
	owner.gets(1, "no RayCluster typo", "status", "typo")
	owner.gets(2, "rayjob/NAME", "status", "pod/demo")
	owner.gets(2, "json or yaml", "status", "-o", "xml")
	owner.gets(2, "then --", "exec", "demo", "ls")

	s.Policy(fixture.Ingress, fixture.Certificates, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Network.Peers.KubeRay = v1alpha1.PeerList{} }) // None runs here.
	url := s.Access(cluster).Status.DashboardURL
	viewer.gets(3, "kubectl describe pods.*"+url+".*HeadNotReady", "status", "demo", "--wait", "--timeout=1s")
	job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "train"}}
	s.Create(job)
	owner.gets(1, "no RayCluster now", "status", "rayjob/train")
	s.EditStatus(job, func() {
		job.Status.RayClusterName, job.Status.JobDeploymentStatus = "gone", rayv1.JobDeploymentStatusComplete
	})
	owner.gets(1, "it has ended.*It never ran", "dashboard", "rayjob/train")
	s.EditStatus(job, func() { job.Status.JobStatus = rayv1.JobStatusSucceeded })
	owner.gets(1, "it has ended.*kubectl logs job/train", "dashboard", "rayjob/train")
	s.EditStatus(job, func() {
		job.Status.RayClusterName, job.Status.JobDeploymentStatus = "demo", rayv1.JobDeploymentStatusRunning
	})
	setHeadReady(s, cluster, metav1.ConditionTrue)
	setAvailable(s, sharedProxyOf(s), 1)
	owner.gets(0, `"ready": true.*"dashboardURL": "`+url, "status", "rayjob/train", "--wait", "-o", "json")
	viewer.gets(0, "^demo\n", "__complete", "status", "")
	service := servedBy(s, "later")
	owner.gets(1, "rayservice/serve: it has no RayCluster now", "status", "rayservice/serve", "--wait", "--timeout=1s")
	s.EditStatus(service, func() { service.Status.ActiveServiceStatus.RayClusterName = "demo" })
	owner.gets(0, url, "status", "rayservice/serve")

	viewer.gets(1, "needs the right to get the Secret", "credentials", "demo")
	owner.gets(2, "at most 7d", "credentials", "demo", "--valid-for=999h")
	owner.gets(0, `export RAY_ADDRESS='ray://.*it'\\''s/tls.key'`, "credentials", "demo", "--dir", "it's", "--valid-for=1h")
	owner.gets(0, "RAY_USE_TLS", "credentials", "demo", "--dir", "it's", "--valid-for=1h", "-o", "yaml")
	ca, files := caOf(s, cluster).Data, map[string][]byte{}
	entries, err := os.ReadDir(filepath.Join(owner.Dir, "it's"))
	s.Must(err)
	for _, entry := range entries {
		info, _ := entry.Info()
		files[entry.Name()], _ = os.ReadFile(filepath.Join(owner.Dir, "it's", entry.Name()))
		assert.Assert(t, info.Mode().Perm() == 0o600 && string(files[entry.Name()]) != string(ca[pki.CAKeyFile]))
	}
	leaf, err := pki.ParsePair(files[pki.CertFile], files[pki.KeyFile])
	s.Must(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca[pki.CACertFile])
	_, err = leaf.Cert.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	assert.Assert(t, err == nil && len(files) == 3 && time.Until(leaf.Cert.NotAfter) <= time.Hour, err)

	s.Must(os.WriteFile(filepath.Join(owner.Dir, "tls.key"), []byte("precious"), 0o600))
	owner.gets(1, "did not write", "credentials", "demo", "--dir", ".")
}

// servedBy creates a RayService whose status names a pending cluster, as KubeRay's does before it creates that.
func servedBy(s *testenv.Env, cluster string) *rayv1.RayService {
	s.T.Helper()
	service := &rayv1.RayService{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "serve"}, Spec: rayv1.RayServiceSpec{RayClusterSpec: fixture.Cluster("", "").Spec}}
	s.Create(service)
	s.EditStatus(service, func() { service.Status.PendingServiceStatus.RayClusterName = cluster })
	return service
}

func forwardTo(proxy *harness.Proxy) http.HandlerFunc {
	forward := &httputil.ReverseProxy{Transport: proxy.HTTP.Transport, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "https", r.In.Host
	}}
	return func(w http.ResponseWriter, r *http.Request) { duplex.Forward(forward, w, r) }
}

// router does what DNS and an Ingress controller would, as an HTTPS proxy on loopback. It returns the plugin's variables and flag.
func router(s *testenv.Env, p *platform, proxy *harness.Proxy) (env []string, caFlag string) {
	server, certificate, err := p.ServeTLS(forwardTo(proxy), "*."+fixture.Domain)
	s.Must(err)
	dir := s.T.TempDir()
	s.Must(certificate.Write(dir))
	return []string{p.ResolveTo(server.Listener.Addr().String())}, "--dashboard-ca=" + filepath.Join(dir, pki.CACertFile)
}

func TestPluginCarriesTheTokenToTheURL(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy(fixture.Ingress)
	head := p.echoHead(t, s, "demo")
	url := s.Access(head).Status.DashboardURL
	proxy := p.proxyFor(s, head, true)
	viewer := p.pluginAs(t, s, viewerRole)
	var caFlag string
	viewer.Env, caFlag = router(s, p, proxy)
	viewer.gets(1, "is not trusted: give its CA with --dashboard-ca.*--direct goes round", "dashboard", "demo")
	viewer.gets(1, "--direct cannot forward a port to the head", "dashboard", "demo", "--direct")
	viewer.gets(2, "direct", "dashboard", "demo", "--direct", "--credential=key")
	viewer.gets(2, "names staging-head-svc, but exec would send its jobs to demo", "exec", "demo", "--", "ray", "job", "submit", "--address", "http://staging-head-svc:8265", "--", "true")

	// A stand-in for the desktop's opener writes down what it was asked to open.
	opened := filepath.Join(viewer.Dir, "opened")
	for _, opener := range []string{"xdg-open", "open"} {
		s.Must(os.WriteFile(filepath.Join(viewer.Dir, opener), []byte("#!/bin/sh\nprintf %s \"$1\" > "+opened), 0o700))
	}
	desktop := viewer
	desktop.Env = append(slices.Clone(viewer.Env), "PATH="+viewer.Dir)
	running, err := desktop.Start("dashboard", "demo", caFlag)
	s.Must(err)
	defer running.Stop()
	var local []byte
	s.Must(running.WaitUntil(s.Ctx(), s.Patience, func() error {
		local, _ = os.ReadFile(opened)
		return testenv.Expect("opened", len(local) > 0, true)
	}))
	assert.Assert(t, is.Contains(running.Log(), "through "+url+", with your token"))
	c := caller{s, &harness.Proxy{HTTP: http.DefaultClient}, string(local)}
	assert.Assert(t, is.Contains(c.gets(200, "GET", "/api/jobs/", "").Body, "GET /api/jobs/"))
	assert.Assert(t, is.Contains(c.gets(403, "POST", "/api/jobs/", "").Body, "plugin-"+viewerRole))
	assert.Equal(t, c.do("GET", "/api/jobs/", "", "Origin", "https://page.example").Status, http.StatusForbidden)

	viewer.gets(7, `^http://127.0.0.1:\d+/[A-Z2-7]{26}\n`, "exec", "demo", caFlag, "--", "sh", "-c", "echo $RAY_API_SERVER_ADDRESS; exit 7")
	left, _ := filepath.Glob(filepath.Join(viewer.Dir, "rayguard-*"))
	assert.Assert(t, is.Len(left, 0))

	assert.Assert(t, !strings.Contains(proxy.Log(), "unauthenticated"))

	kubeconfig, err := p.ClientCertKubeconfig(s.Namespace)
	s.Must(err)
	s.Create(harness.Binding(s.Namespace, viewerRole, rbacv1.Subject{Kind: "User", Name: s.Namespace}))
	viewer.Kubeconfig = kubeconfig
	viewer.gets(1, "has no token; no key can be made.*--clusterrole rayguard-key-creator --user '"+s.Namespace, "dashboard", "demo")
}

func TestPluginTakesNoAddressOnTrust(t *testing.T) {
	s := plain(t).env(t)
	s.Policy(fixture.Ingress)
	cluster := s.Cluster("demo")
	admin := endpoint.Cluster{Config: &rest.Config{BearerToken: "an admin's"}, Client: s.Client, Access: s.Access(cluster), Credential: endpoint.Token}
	admin.Access.Status.DashboardURL, admin.Access.Status.ClientURL = "https://"+names.Of(cluster).DashboardHost("elsewhere.invalid"), ""
	_, err := admin.Find(s.Ctx())
	assert.Check(t, is.ErrorContains(err, "elsewhere.invalid is not an address that rayguard gives"))
	shared := "https://" + names.Policy(admin.Access.Status.Policy).Proxy()
	for _, forged := range []string{
		"https://elsewhere.invalid", "http://" + names.ServiceHost(names.Of(cluster).Proxy(), s.Namespace),
		shared + ".elsewhere.invalid/clusters/" + names.Of(cluster).String(), shared + ".ops.svc/clusters/another/demo",
		shared + ".tenant.svc/clusters/" + names.Of(cluster).String(),
	} {
		admin.Access.Status.InternalURL = forged
		_, err := admin.Find(s.Ctx())
		assert.Check(t, is.ErrorContains(err, "no credential is sent there"), forged)
	}
}

func TestPluginAuditsBeforeAndAfterRayguard(t *testing.T) {
	waitForRoom(t)
	bare, err := harness.Start(t.Context(), rayClusters(), harness.OpenShift)
	assert.NilError(t, err)
	defer bare.Stop()
	s := testenv.New(t, bare.Client)
	admin := pluginUser{harness.Plugin{Kubeconfig: bare.Kubeconfig, Namespace: s.Namespace, Dir: t.TempDir()}, t}
	findings := func(code int) (kinds []string) {
		var report struct{ Findings []struct{ Kind string } }
		s.Must(json.Unmarshal([]byte(admin.gets(code, "", "audit", "-A", "-o", "json").Stdout), &report))
		for _, finding := range report.Findings {
			kinds = append(kinds, finding.Kind)
		}
		return kinds
	}
	cluster := s.Cluster("demo")
	named := metav1.ObjectMeta{Namespace: s.Namespace, Name: "open"}
	backend := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "open", Port: networkingv1.ServiceBackendPort{Name: "web"}}}
	exposures := []client.Object{
		&corev1.Service{ObjectMeta: named, Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{names.LabelRayCluster: "demo"},
			Ports: []corev1.ServicePort{{Name: "web", Port: 80, TargetPort: intstr.FromInt32(8265)}, {Name: "serve", Port: 8000}},
		}},
		&networkingv1.Ingress{ObjectMeta: named, Spec: networkingv1.IngressSpec{DefaultBackend: &backend}},
		&routev1.Route{ObjectMeta: named, Spec: routev1.RouteSpec{To: routev1.RouteTargetReference{Kind: "Service", Name: "open"}}},
	}
	s.Create(exposures...)
	s.Create(&routev1.Route{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "serve"}, Spec: routev1.RouteSpec{
		To: routev1.RouteTargetReference{Kind: "Service", Name: "open"}, Port: &routev1.RoutePort{TargetPort: intstr.FromString("serve")},
	}})
	assert.Equal(t, fmt.Sprint(findings(3)), "[NotIsolated NotIsolated NoTLS Exposed Exposed Exposed]")
	admin.gets(3, `Ingress open leads to Ray without sign-in \(dashboard\).*LoadBalancer Service open.*Route open`, "audit")
	admin.gets(3, "rayguard is not installed", "status")

	rayguard, err := bare.InstallRayguard(t.Context())
	s.Must(err)
	_, err = rayguard.Start(t.Context())
	s.Must(err)
	s.Policy()
	s.Access(cluster)
	s.Delete(exposures[0])
	assert.Assert(t, is.Len(findings(0), 0))
	s.Create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "no-routes"}, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"", "ray.io", "rayguard.io", "networking.k8s.io"}, Resources: []string{"*"}, Verbs: []string{"list"}},
	}})
	(&platform{Installation: rayguard}).pluginAs(t, s, "no-routes").gets(0, "note: NotChecked: you may not list Routes", "audit")
	s.Create(&networkingv1.NetworkPolicy{ObjectMeta: named, Spec: networkingv1.NetworkPolicySpec{Ingress: []networkingv1.NetworkPolicyIngressRule{{
		From: []networkingv1.NetworkPolicyPeer{{NamespaceSelector: &metav1.LabelSelector{}}}, Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(8000)), EndPort: new(int32(9000))}},
	}}}})
	admin.gets(3, "NotIsolated: the NetworkPolicy open lets callers from outside this namespace reach the dashboard", "audit")
}
