package render

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/golden"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podsecurity "k8s.io/pod-security-admission/api"
	podsecuritypolicy "k8s.io/pod-security-admission/policy"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
	_ "github.com/rayguard/rayguard/tests/seeded"
)

var (
	openShift  = platform.Facts{APIs: platform.APIs{Routes: true}, IngressDomain: "apps.example", OAuth: true}
	kubernetes = platform.Facts{APIs: platform.APIs{HTTPRoutes: true, TLSRoutes: true, BackendTLSPolicies: true}}
)

func input(facts platform.Facts, cluster *rayv1.RayCluster, edits ...fixture.PolicyEdit) Cluster {
	return Cluster{
		Operator: Operator{Namespace: "rayguard-system", Image: "rayguard:test", ClusterDomain: "cluster.local"}, Cluster: rayspec.Declared(cluster),
		Settings: policy.Resolve(fixture.Policy("default", edits...), facts), KubeRayNamespaces: []string{"kuberay"}, Submitters: []string{"job"},
		Encryption: encryption.Decide(encryption.Offer{Policy: true, Webhooks: true}, rayspec.Declared(cluster), v1alpha1.RayAccessStatus{}),
	}
}

func networkPolicies(c Cluster) []client.Object {
	return c.NetworkPolicies(isolation.RulesFor(c.Isolation(nil, isolation.System{})))
}

func oidc(spec *v1alpha1.RayGuardPolicySpec) {
	spec.Dashboard.OIDC = &v1alpha1.OIDC{Issuer: "https://id.example", ClientID: "ray", SecretName: "oidc", CAConfigMapName: "ca", UsernameClaim: "email", GroupsPrefix: "$(id):"}
}

func TestGoldenObjects(t *testing.T) {
	cluster := fixture.Cluster("team-a", "demo")
	ways := func(c Cluster) []client.Object {
		return []client.Object{c.ClientRoute(), c.DashboardRoute()}
	}
	route, shared := input(openShift, cluster, fixture.ForCodeFlare), input(kubernetes, cluster, fixture.Gateway, fixture.Certificates, oidc)
	proxy := SharedProxy(shared.Operator, shared.Settings)
	sites := []client.Object{proxy.OwnRoutes()[0], proxy.ClusterSite(shared, pki.Identity{Cert: "certificate", CA: "CA"})}
	for name, objects := range map[string][]client.Object{
		"route":          slices.Concat(networkPolicies(route), route.Proxy().Identity(), route.Proxy().Workload(nil), ways(route)),
		"ingress":        ways(input(kubernetes, cluster, fixture.Ingress, fixture.ForCodeFlare)),
		"shared-gateway": slices.Concat(shared.Proxy().Identity(), shared.Proxy().Workload([]byte("CA")), ways(shared), sites),
	} {
		var text bytes.Buffer
		for _, obj := range objects {
			encoded, err := yaml.Marshal(obj)
			assert.NilError(t, err)
			fmt.Fprintf(&text, "--- # %T\n%s", obj, encoded)
		}
		golden.Assert(t, text.String(), name+".yaml")
	}
}

func TestWhatWeRunIsRestrictedFitsAQuotaAndFixesNoUID(t *testing.T) {
	evaluator, err := podsecuritypolicy.NewEvaluator(podsecuritypolicy.DefaultChecks(), nil)
	assert.NilError(t, err)
	cluster := fixture.Cluster("team-a", "demo")
	head := fixture.Pod(cluster, names.NodeHead, "head")
	injection := Inject("rayguard:test", cluster, nil, nil, head)
	sidecar := SidecarFor(Operator{}, names.Targets{{}}, nil, head)
	for _, pod := range []corev1.PodSpec{
		{Containers: []corev1.Container{sidecar.Container}, Volumes: []corev1.Volume{sidecar.Volume}},
		input(openShift, cluster).Proxy().deployment().Spec.Template.Spec,
		input(kubernetes, cluster, fixture.Ingress, fixture.Shared, oidc).Proxy().deployment().Spec.Template.Spec,
		{Containers: []corev1.Container{*DashboardSidecar("rayguard:test", cluster, input(openShift, cluster, fixture.DashboardTLS).Settings, head)}},
		{Containers: []corev1.Container{injection.Issuer}, Volumes: injection.Volumes},
	} {
		result := podsecuritypolicy.AggregateCheckResults(evaluator.EvaluatePod(
			podsecurity.LevelVersion{Level: podsecurity.LevelRestricted, Version: podsecurity.LatestVersion()}, &metav1.ObjectMeta{}, &pod))
		assert.Assert(t, result.Allowed, result.ForbiddenDetail())
		container := pod.Containers[0]
		assert.Assert(t, container.SecurityContext.RunAsUser == nil && container.SecurityContext.RunAsGroup == nil)
		assert.Assert(t, len(container.Resources.Requests) == 2 && len(container.Resources.Limits) == 2)
	}

	head.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(0))}
	assert.Assert(t, Inject("rayguard:test", cluster, nil, nil, head).Issuer.SecurityContext.RunAsNonRoot == nil, "the kubelet would not start it")
	head.Annotations = map[string]string{"openshift.io/scc": "anyuid"}
	assert.Assert(t, Inject("rayguard:test", cluster, nil, nil, head).Issuer.SecurityContext.SeccompProfile == nil, "that SCC would refuse the pod")
}

func openToAnyone(objects []client.Object) (ports []int32) {
	for _, obj := range objects {
		spec := obj.(*networkingv1.NetworkPolicy).Spec
		for _, rule := range spec.Ingress {
			if len(rule.From) == 0 && spec.PodSelector.MatchLabels[names.LabelTLS] == "" && spec.PodSelector.MatchLabels[names.LabelProxy] == "" {
				if len(rule.Ports) == 0 {
					ports = append(ports, -1)
				}
				for _, port := range rule.Ports {
					ports = append(ports, port.Port.IntVal)
				}
			}
		}
	}
	return ports
}

func TestNoNamingOfPortsOpensOneThatRunsCode(t *testing.T) {
	port := rapid.SampledFrom([]int32{6379, 8000, 8080, 8265, 9000, 10001, 52365})
	rapid.Check(t, func(t *rapid.T) {
		dashboard, agent := port.Draw(t, "dashboard"), port.Draw(t, "agent")
		cluster := fixture.Cluster("team-a", "demo", fixture.Param("dashboard-port", fmt.Sprint(dashboard)),
			fixture.HeadPorts(corev1.ContainerPort{Name: "serve", ContainerPort: port.Draw(t, "serve")}, corev1.ContainerPort{Name: "serve-grpc", ContainerPort: port.Draw(t, "grpc")}))
		cluster.Spec.WorkerGroupSpecs[0].RayStartParams["dashboard-agent-listen-port"] = fmt.Sprint(agent)
		for _, open := range openToAnyone(networkPolicies(input(openShift, rayspec.TrimCluster(cluster)))) {
			assert.Assert(t, !slices.Contains([]int32{-1, dashboard, agent, 6379, 8265, 10001, 52365}, open), "port %d is open", open)
		}
	})
}

func TestServeIsOpenToAnyoneOnlyOnRequest(t *testing.T) {
	cluster := fixture.Cluster("team-a", "demo")
	assert.Assert(t, openToAnyone(networkPolicies(input(openShift, cluster))) == nil)
	cluster.Annotations = map[string]string{rayspec.AnnotationOpenPorts: "8000=anyone"}
	assert.DeepEqual(t, openToAnyone(networkPolicies(input(openShift, cluster))), []int32{8000, 8000})
}

func TestProxyKeysAreKeptAndRenewedUnderTheSameCA(t *testing.T) {
	proxy, now := input(kubernetes, fixture.Cluster("team-a", "demo")).Proxy(), time.Now()
	first, err := proxy.Keys(nil, now)
	assert.NilError(t, err)
	again, err := proxy.Keys(first.Secret.Data, first.RenewAt.Add(-time.Hour))
	assert.NilError(t, err)
	assert.DeepEqual(t, again.Secret.Data, first.Secret.Data)
	renewed, err := proxy.Keys(first.Secret.Data, first.RenewAt)
	assert.NilError(t, err)
	for name, value := range renewed.Secret.Data {
		assert.Equal(t, bytes.Equal(value, first.Secret.Data[name]), name != pki.CertFile && name != pki.KeyFile, name)
	}
}

func TestProxyReadsBackItsFlags(t *testing.T) {
	want := input(kubernetes, fixture.Cluster("team-a", "demo"), fixture.Ingress, fixture.Shared, oidc).Proxy().config()
	got, err := proxyconfig.Parse(want.Args())
	assert.NilError(t, err)
	want.Listen, want.AdminListen = ":8443", ":9443"
	assert.DeepEqual(t, got, want)
}

func TestPublishingServeClosesItWhereverItListens(t *testing.T) {
	const moved = "http_options: {port: 9000}"
	declares := fixture.HeadPorts(corev1.ContainerPort{Name: "serve", ContainerPort: 8000})
	for _, c := range []struct {
		edit        fixture.Edit
		serveConfig string
		want        []int32
	}{
		{fixture.HeadPorts(), "", []int32{8000}},
		{fixture.HeadPorts(), moved, []int32{9000}},
		{declares, moved, []int32{8000}},
		{fixture.Param("min-worker-port", "$FIRST"), "", nil},
	} {
		in := input(openShift, fixture.Cluster("team-a", "demo", c.edit), fixture.Shared)
		in.Cluster = rayspec.NewCluster(in.Ray, nil, rayspec.Options{Annotations: map[string]string{rayspec.AnnotationPublish: "serve"}, ServeConfig: c.serveConfig})
		assert.DeepEqual(t, in.OwnerOptions.PublishedPorts(), c.want)
		assert.Assert(t, is.Len(openToAnyone(networkPolicies(in)), 0))
	}
}
