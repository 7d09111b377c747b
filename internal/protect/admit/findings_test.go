package admit

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/tests/allocs"
	"github.com/rayguard/rayguard/tests/fixture"
	_ "github.com/rayguard/rayguard/tests/seeded"
)

func inStatus(cluster *rayv1.RayCluster) []v1alpha1.Finding {

	return findings.ForStatus(*request(rayobject.OfCluster(cluster), underPolicy).Subject)
}

func sidecarPort(port int32) fixture.Edit {
	return fixture.Head(func(pod *corev1.PodSpec) {
		pod.InitContainers = append(pod.InitContainers, corev1.Container{Name: "side", Ports: []corev1.ContainerPort{{ContainerPort: port}}})
	})
}

func image(name string) fixture.Edit {
	return fixture.Head(func(pod *corev1.PodSpec) { pod.Containers[0].Image = name })
}

func podLabel(key, value string) fixture.Edit {
	return func(c *rayv1.RayCluster) { c.Spec.HeadGroupSpec.Template.Labels = map[string]string{key: value} }
}

var cases = []struct {
	name string
	edit fixture.Edit
	// reason is empty where nothing is found.
	reason, message string
}{
	{
		name:    "a sidecar's port is blocked",
		edit:    sidecarPort(7000),
		reason:  v1alpha1.FindingPortBlocked,
		message: `7000 \(side\).*"7000"`,
	},
	{
		name:    "the remedy keeps the ports that are open",
		edit:    both(sidecarPort(7000), fixture.Annotation(rayspec.AnnotationOpenPorts, "6006=anyone")),
		reason:  v1alpha1.FindingPortBlocked,
		message: `"6006=anyone, 7000"`,
	},
	{name: "an opened port is not reported", edit: both(sidecarPort(7000), fixture.Annotation(rayspec.AnnotationOpenPorts, " 7000 ,\n"))},
	{
		name:    "a port among the workers' cannot be opened",
		edit:    sidecarPort(11434),
		reason:  v1alpha1.FindingPortBlocked,
		message: `11434.*max-worker-port`,
	},
	{name: "the agent's port is Ray's own", edit: sidecarPort(52365)},
	{
		name:    "a command moves the dashboard",
		edit:    fixture.Command("ulimit -n 9; ray  start --head --block --dashboard-port 8266 --metrics-export-port='8080'"),
		reason:  v1alpha1.FindingPortBlocked,
		message: `port 8266 .*dashboard-port: "8266"`,
	},
	{
		name:    "a moved dashboard is not in the Service",
		edit:    both(fixture.Command("ray start --dashboard-port=8266"), fixture.Param("dashboard-port", "8266")),
		reason:  v1alpha1.FindingUnreachable,
		message: `lack the dashboard port`,
	},
	{
		name:    "a command over several lines",
		edit:    fixture.Command("ray start --head \\\n  --dashboard-port  \\\n  8266"),
		reason:  v1alpha1.FindingPortBlocked,
		message: `port 8266`,
	},
	{name: "another program's port flag", edit: both(fixture.Command("ray start --head && tensorboard --port 6006\nserve run --port 7000"), fixture.Annotation(rayspec.AnnotationOpenPorts, "6006, 7000"))},
	{
		name:    "a second ray start guards its port",
		edit:    both(fixture.Command("ray start --head || ray start --port=7000"), fixture.Annotation(rayspec.AnnotationOpenPorts, "7000")),
		reason:  v1alpha1.FindingInvalidAnnotation,
		message: `runs code`,
	},
	{
		name:    "a variable hides one of Ray's ports",
		edit:    both(fixture.Param("node-manager-port", "$PORT"), fixture.Annotation(rayspec.AnnotationOpenPorts, "7000")),
		reason:  v1alpha1.FindingInvalidAnnotation,
		message: `node-manager-port.*plain number`,
	},
	{
		name:    "workers may take any port",
		edit:    both(fixture.Param("max-worker-port", "0"), fixture.Annotation(rayspec.AnnotationOpenPorts, "20000")),
		reason:  v1alpha1.FindingInvalidAnnotation,
		message: `10002 to 65535`,
	},
	{name: "a flag that is not Ray's", edit: fixture.Command("python app.py --dashboard-port=1")},
	{
		name:    "the dashboard cannot be opened",
		edit:    fixture.Annotation(rayspec.AnnotationOpenPorts, "8265=anyone"),
		reason:  v1alpha1.FindingInvalidAnnotation,
		message: `open-ports.*"8265=anyone" is ignored.*runs code`,
	},
	{
		name:    "an unknown audience",
		edit:    fixture.Annotation(rayspec.AnnotationOpenPorts, "6006=everyone"),
		reason:  v1alpha1.FindingInvalidAnnotation,
		message: `such as`,
	},
	{
		name:    "an annotation that is too long",
		edit:    fixture.Annotation(rayspec.AnnotationOpenPorts, strings.Repeat("1,", 600)),
		reason:  v1alpha1.FindingInvalidAnnotation,
		message: `1024`,
	},
	{
		name:    "a host name with a variable",
		edit:    fixture.Annotation(rayspec.AnnotationTLSHosts, "a.example, $(SECRET)"),
		reason:  v1alpha1.FindingInvalidAnnotation,
		message: `tls-hosts`,
	},
	{
		name:    "a container that no template has",
		edit:    fixture.Annotation(rayspec.AnnotationTLSContainers, "typo"),
		reason:  v1alpha1.FindingUnknownContainer,
		message: `typo`,
	},
	{name: "nodes advertise their address", edit: fixture.Param("node-ip-address", "$MY_POD_IP")},
	{
		name:    "nodes advertise a name",
		edit:    fixture.Command(`ray start --node-ip-address="$(hostname -s).nodes.team.svc"`),
		reason:  v1alpha1.FindingNameNotCertified,
		message: `"\*.nodes.team.svc"`,
	},
	{name: "the advertised name is certified", edit: both(fixture.Param("node-ip-address", "${NAME}-0.Nodes"), fixture.Annotation(rayspec.AnnotationTLSHosts, "*.nodes"))},
	{name: "Ray 2.53 that no one monitors", edit: image("rayproject/ray:2.53.0-py311")},
	{
		name:   "Ray 2.53 with Prometheus",
		edit:   both(image("mirror.example/rayproject/ray:2.53.0-py311"), fixture.Env("RAY_PROMETHEUS_HOST", "p")),
		reason: v1alpha1.FindingTLSDropsMetrics,
	},
	{
		name:    "a leftover TLS variable",
		edit:    fixture.Env("RAY_TLS_CA_CERT", "/ca"),
		reason:  v1alpha1.FindingTLSOff,
		message: `remove RAY_TLS_CA_CERT`,
	},
	{
		name:    "a command turns TLS off",
		edit:    fixture.Command("export RAY_USE_TLS=0 && ray start --head"),
		reason:  v1alpha1.FindingTLSOff,
		message: `a command names RAY_USE_TLS`,
	},
	{
		name:    "a variable turns TLS off",
		edit:    fixture.Env("RAY_USE_TLS", "0"),
		reason:  v1alpha1.FindingTLSOff,
		message: `admission.tlsOff`,
	},
	{
		name:    "Istio's sidecar",
		edit:    podLabel("sidecar.istio.io/inject", "true"),
		reason:  v1alpha1.FindingServiceMesh,
		message: `PERMISSIVE`,
	},
	{
		name:    "Istio's ambient mode",
		edit:    podLabel("istio.io/dataplane-mode", "ambient"),
		reason:  v1alpha1.FindingServiceMesh,
		message: `15008`,
	},
	{name: "opted out of Istio", edit: podLabel("sidecar.istio.io/inject", "false")},
}

func TestFindingsAboutOneCluster(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			found := inStatus(fixture.Cluster("team-a", "demo", c.edit))
			if c.reason == "" {
				assert.Check(t, is.Len(found, 0))
				return
			}
			assert.Assert(t, is.Len(found, 1))
			assert.Equal(t, found[0].Reason, c.reason)
			assert.Check(t, is.Regexp(c.message, found[0].Message))
		})
	}
}

func TestStatusAndAdmissionCannotDisagree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cluster := fixture.Cluster("team-a", "demo", fixture.Groups(rapid.IntRange(0, 3).Draw(t, "groups")))
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(cases)-1), 0, 4).Draw(t, "cases") {
			cases[i].edit(cluster)
		}
		status := inStatus(rayspec.TrimCluster(rayspec.TrimCluster(cluster)))
		assert.DeepEqual(t, status, inStatus(cluster))
		refusals, warnings := review(rayobject.OfCluster(cluster), nil, underPolicy)
		assert.Equal(t, len(refusals)+len(warnings) == 0, len(status) == 0)
	})
}

func TestEachRuleCanAllowWarnOrRefuse(t *testing.T) {
	for name, edit := range map[string]fixture.Edit{
		"enableIngress": spec(func(s *rayv1.RayClusterSpec) { s.HeadGroupSpec.EnableIngress = new(true) }),
		"tlsOff":        fixture.Env("RAY_USE_TLS", "0"), "ownTLS": fixture.Env("RAY_USE_TLS", "1"),
		"hostNetwork": fixture.Head(func(pod *corev1.PodSpec) { pod.HostNetwork = true }),
		"openPorts":   fixture.Annotation(rayspec.AnnotationOpenPorts, "6006"), "noRayToken": fixture.Groups(0),
	} {
		for action, want := range map[string]string{"Allow": "0 0", "Warn": "0 1", "Refuse": "1 0"} {
			settings := policy.Resolve(fixture.Policy("default", fixture.NoTokenNeeded, func(s *v1alpha1.RayGuardPolicySpec) {
				assert.NilError(t, yaml.UnmarshalStrict([]byte(name+": "+action), &s.Admission))
			}), platform.Facts{})
			refusals, warnings := review(subject(t, edit), nil, settings)
			assert.Check(t, is.Equal(fmt.Sprint(len(refusals), len(warnings)), want), "%s: %s", name, action)
		}
	}
}

func TestNoAnnotationOpensAPortThatRunsCode(t *testing.T) {
	port := rapid.SampledFrom([]int{4143, 6006, 6379, 7000, 8265, 10001, 10002, 15008, 19999, 20000, 23000, 40000, 52365})
	params := []string{"port", "dashboard-port", "ray-client-server-port", "node-manager-port", "runtime-env-agent-port", "dashboard-agent-listen-port", "worker-port-list"}
	rapid.Check(t, func(t *rapid.T) {
		param, moved, asked := rapid.SampledFrom(params).Draw(t, "param"), port.Draw(t, "moved"), port.Draw(t, "asked")
		move := rapid.SampledFrom([]fixture.Edit{fixture.Param(param, fmt.Sprint(moved)), fixture.Command(fmt.Sprint("ray start --", param, "=", moved))}).Draw(t, "how")
		cluster := rayspec.TrimCluster(fixture.Cluster("team-a", "demo", move, fixture.Annotation(rayspec.AnnotationOpenPorts, fmt.Sprint(asked, "=anyone"))))
		options := rayspec.Declared(cluster).OwnerOptions
		assert.Equal(t, len(options.PublicPorts)+len(options.Mistakes), 1)
		assert.Assert(t, len(options.PublicPorts) == 0 || (asked != moved && slices.Contains([]int{6006, 7000, 20000}, asked)))
	})
}

func FuzzOwnerOptions(f *testing.F) {
	f.Add("6006, 8081=anyone", `ray start --port="$(a b)" --dashboard-port 1`, "grpc_options: {port: 9000}")
	f.Add("", "ray start --a=$( ", "http_options: {}")
	f.Fuzz(func(t *testing.T, annotation, line, serveConfig string) {
		cluster := fixture.Cluster("team-a", "demo", fixture.Command(line), fixture.Annotation(rayspec.AnnotationOpenPorts, annotation), fixture.Annotation(rayspec.AnnotationTLSHosts, annotation))
		object := rayobject.OfCluster(cluster)
		object.Options.ServeConfig = serveConfig
		asked, ports := object.Cluster(nil).OwnerOptions, rayspec.Declared(rayspec.TrimCluster(cluster)).Ports
		for _, port := range slices.Concat(asked.NamespacePorts, asked.PublicPorts) {
			assert.Assert(t, port > 0 && !ports.IsRays(port))
		}
		assert.Assert(t, len(findings.ForStatus(*request(object, underPolicy).Subject)) <= 16)
		if size := len(line) + len(serveConfig); size < 1000 { // Repeated, so that a short input shows how its kind grows.
			allocs.GrowsLinearly(t, 10, func(count int) func() {
				repeated := rayobject.OfCluster(fixture.Cluster("team-a", "demo", fixture.Command(strings.Repeat(line, count))))
				repeated.Options.ServeConfig = strings.Repeat(serveConfig+"\n", count)
				return func() { findings.ForStatus(*request(repeated, underPolicy).Subject) }
			})
		}
	})
}
