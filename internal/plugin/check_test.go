package plugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/fs"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/internal/plugin/preview"
	"github.com/rayguard/rayguard/tests/harness"
)

func runOn(t *testing.T, input string, args ...string) (code int, out string) {
	t.Helper()
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	var stdout, stderr bytes.Buffer
	if code = Main(args, genericiooptions.IOStreams{In: strings.NewReader(input), Out: &stdout, ErrOut: &stderr}); code == 1 || code == 2 {
		return code, stderr.String()
	}
	return code, stdout.String()
}

// checkText returns a line for each finding: the object's name, the reason and the message.
func checkText(t *testing.T, input string, args ...string) string {
	t.Helper()
	code, out := runOn(t, input, append([]string{"check", "-f", "-", "-o", "json"}, args...)...)
	var results []checkResult
	assert.NilError(t, json.Unmarshal([]byte(out), &results), out)
	var lines strings.Builder
	breaks := 0
	for _, result := range results {
		breaks += result.count(preview.Breaks)
		for _, f := range result.Findings {
			fmt.Fprintln(&lines, result.Name, f.Reason, f.Message)
		}
	}
	assert.Equal(t, code == 3, breaks > 0)
	return lines.String()
}

func workloads(t *testing.T) []string {
	content, err := os.ReadFile(filepath.Join(harness.Root(), "tests", "testdata", "workloads.yaml"))
	assert.NilError(t, err)
	return strings.Split(string(content), "---\n")
}

func policyFile(t *testing.T, spec string) string {
	return "--policy=" + fs.NewFile(t, "policy", fs.WithContent("{apiVersion: rayguard.io/v1alpha1, kind: RayGuardPolicy, metadata: {name: trial}, spec: "+spec+"}")).Path()
}

func TestCheckNamesWhatEachWorkloadWouldLose(t *testing.T) {
	all := workloads(t)
	assert.Assert(t, is.Regexp(`^sidecars CallerBlocked the Pod default/pipeline .*rayguard.io/cluster: default/sidecars,.*
sidecars PortBlocked .*6006 \(tensorboard\), 8081 \(gate\).*rayguard.io/open-ports: "6006, 8081".*
named NameNotCertified .*"\*.nodes.team.svc.cluster.local".*rayguard.io/tls-hosts
generated Refused .*admission.enableIngress.*
generated ExposedService .*
leftover Refused .*RAY_USE_TLS, RAY_TLS_SERVER_CERT, RAY_TLS_SERVER_KEY, RAY_TLS_CA_CERT .*
$`, checkText(t, strings.Join(all[:7], "---\n"))))
	assert.Assert(t, is.Regexp("^driver OpenedByOtherPolicy the NetworkPolicy let-ci-in .* the dashboard", checkText(t, all[1]+"---\n"+all[7])))

	mended := strings.NewReplacer(
		"{name: sidecars}", `{name: sidecars, annotations: {rayguard.io/open-ports: "6006, 8081=anyone"}}`,
		"{name: named}", `{name: named, annotations: {rayguard.io/tls-hosts: "*.nodes.team.svc.cluster.local"}}`,
		"{name: pipeline}", `{name: pipeline, labels: {rayguard.io/connect: "true"}, annotations: {rayguard.io/cluster: sidecars}}`,
	).Replace(strings.Join(all[:7], "---\n"))
	_, mended = runOn(t, mended, "migrate", "-f", "-")
	assert.Assert(t, is.Regexp("^generated EnableIngress .*\ngenerated ExposedService .*\n$", checkText(t, mended, policyFile(t, "{admission: {enableIngress: Warn}}"))))
}

func TestCheckLooksAtWhatSurroundsACluster(t *testing.T) {
	const (
		service = "{apiVersion: v1, kind: Service, metadata: {name: ui}, spec: {selector: {ray.io/cluster: driver}, ports: [{port: 80, targetPort: 7000}]}}\n---\n"
		ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: in}, spec: {defaultBackend: {service: {name: %s, port: {number: %d}}}}}"
		job     = "{apiVersion: batch/v1, kind: Job, metadata: {name: step, namespace: %s}, spec: {template: {spec: {containers: [{env: [{name: A, value: '%s'}]}]}}}}"
		scraper = "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: %s, labels: {app.kubernetes.io/name: prometheus}}}"
	)
	for around, want := range map[string]string{
		service:                                  `PortBlocked the Service ui leads to port 7000.*open-ports: "7000"`,
		service + fmt.Sprintf(ingress, "ui", 80): `PortBlocked the Ingress in leads to port 7000.*open-ports: "7000=anyone"`,
		fmt.Sprintf(ingress, "driver-head-svc", 8265):                                                                `PortBlocked the Ingress in leads to port 8265.*kubectl get rayaccess`,
		service + "{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: r}, spec: {to: {name: ui}}}":    `PortBlocked the Route r leads to port 7000`,
		fmt.Sprintf(job, "ci", "ray://driver-head-svc.default.svc.cluster.local:10001"):                              `CallerBlocked the Job ci/step calls driver-head-svc`,
		fmt.Sprintf(job, "default", "driver-head-svc:6379"):                                                          `CallerBlocked .*port 6379`,
		fmt.Sprintf(job, "ci", "http://driver-head-svc:8265"):                                                        "^$",
		fmt.Sprintf(job, "default", "http://my-driver-head-svc:8265"):                                                "^$",
		fmt.Sprintf(job, "ci", "http://driver-head-svc.default:8000"):                                                `CallerBlocked .*network.peers.serve`,
		fmt.Sprintf(job, "default", "http://driver-head-svc.$(NAMESPACE).svc:8000"):                                  "^$",
		fmt.Sprintf(job, "ci", "http://driver-head-svc.default:8080"):                                                `CallerBlocked .*network.peers.metrics`,
		strings.Replace(service, "spec: {", "spec: {clusterIP: None, ", 1) + fmt.Sprintf(job, "default", "ray://ui"): `CallerBlocked the Job default/step calls ui,`,
		fmt.Sprintf(scraper, "observability"):                                                                        `ScraperBlocked .*observability.*network.peers.metrics`,
		fmt.Sprintf(scraper, "gke-gmp-system"):                                                                       "^$",
		"{apiVersion: v1, kind: Namespace, metadata: {name: default, annotations: {linkerd.io/inject: enabled}}}":    `ServiceMesh with Linkerd`,
	} {
		assert.Check(t, is.Regexp(want, checkText(t, workloads(t)[1]+"---\n"+around)), around)
	}
}

func TestCheckAsksWhoIsAdmitted(t *testing.T) {
	const (
		ingress  = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: in}, spec: {defaultBackend: {service: {name: driver-head-svc, port: {number: 8265}}}}}"
		balancer = "{apiVersion: v1, kind: Service, metadata: {name: lb}, spec: {type: LoadBalancer, selector: {ray.io/cluster: driver}, ports: [{port: %d}]}}\n---\n"
		local    = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: local}, spec: {ingress: [{from: [{podSelector: {}}]}]}}\n---\n"
		caller   = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{args: ['%s://driver-head-svc']}]}}"
		peers    = "{network: {peers: {dashboard: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}]}}}"
	)
	for _, c := range []struct{ around, policy, want string }{
		{fmt.Sprintf(balancer, 7000) + local, "{}", `PortBlocked the LoadBalancer Service lb .*"7000=anyone"`},
		{fmt.Sprintf(balancer, 8000), "{network: {peers: {serve: [{ipBlock: {cidr: 0.0.0.0/0}}]}}}", "^$"},
		{fmt.Sprintf(balancer, 8000), "{}", "PortBlocked .*network.peers.serve"},
		{ingress, fmt.Sprintf(peers, "history"), "PortBlocked the Ingress in"},
		{ingress, fmt.Sprintf(peers, "ingress-nginx"), "^$"},
		{local + fmt.Sprintf(caller, "http"), "{rayToken: {enabled: false}}", "^$"},
		{local + fmt.Sprintf(caller, "http"), "{}", "CallerBlocked"},
		{fmt.Sprintf(caller, "http"), "{network: {trustNamespace: true}}", "^$"},
		{fmt.Sprintf(caller, "ray"), "{network: {trustNamespace: true}}", "CallerBlocked"},
		{fmt.Sprintf(caller, "ray"), "{network: {trustNamespace: true}, tls: {enabled: false}}", "^$"},
	} {
		assert.Check(t, is.Regexp(c.want, checkText(t, workloads(t)[1]+"---\n"+c.around, policyFile(t, c.policy))), c)
	}
}

func TestCheckReadsBothFormsOfARayCronJob(t *testing.T) {
	const cluster = "{rayClusterSpec: {headGroupSpec: {enableIngress: true, template: {spec: {containers: [{name: ray}]}}}}}"
	for _, template := range []string{cluster, "{spec: " + cluster + "}"} {
		assert.Check(t, is.Regexp("Refused .*enableIngress", checkText(t, "{apiVersion: ray.io/v1, kind: RayCronJob, metadata: {name: c}, spec: {jobTemplate: "+template+"}}")))
	}
}

func TestCheckRefusesAnObjectWithoutAName(t *testing.T) {
	const cluster = "{headGroupSpec: {template: {spec: {containers: [{name: ray}]}}}}"
	for kind, spec := range map[string]string{
		"RayCluster": cluster,
		"RayJob":     "{rayClusterSpec: " + cluster + "}",
		"RayService": "{rayClusterConfig: " + cluster + "}",
	} {
		assert.Check(t, is.Regexp("Refused .*give the object a name", checkText(t, "{apiVersion: ray.io/v1, kind: "+kind+", spec: "+spec+"}")), kind)
	}
}

func TestCheckReadsFilesHoweverTheyAreSaved(t *testing.T) {
	clean := workloads(t)[0]
	want := checkText(t, clean)
	encoded, err := yaml.YAMLToJSON([]byte(clean))
	assert.NilError(t, err)
	asJSON := string(encoded)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	assert.NilError(t, err)
	for _, text := range []string{
		utf16, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "# Only a comment.\n---\n---\n" + clean + "--- # The end.\n", clean + "...\n",
		strings.ReplaceAll("kind: Other\n---\n"+clean, "\n", "\r"),
		"\ufeff" + asJSON, `{"kind": "ConfigMap", "apiVersion": "v1"}` + "\n" + asJSON, "[" + asJSON + "]", "# A comment.\n" + asJSON, asJSON + "\n---\nkind: Other\n",
		`{"kind": "List", "apiVersion": "v1", "items": [` + asJSON + `]}`,
		`{"kind": "RayClusterList", "apiVersion": "ray.io/v1", "items": [` + strings.NewReplacer(`"apiVersion":"ray.io/v1",`, "", `"kind":"RayCluster",`, "").Replace(asJSON) + `]}`,
		"kind: Template\nparameters: [{name: NAME, value: sidecars}, {name: PORT, value: '6006'}]\nobjects:\n- " + strings.NewReplacer("sidecars", "${NAME}", "6006", `"${{PORT}}"`).Replace(asJSON),
		"kind: AppWrapper\napiVersion: workload.codeflare.dev/v1beta2\nspec:\n  components:\n  - template: " + asJSON,
		"kind: AppWrapper\napiVersion: workload.codeflare.dev/v1beta1\nspec:\n  resources:\n    GenericItems:\n    - generictemplate: " + asJSON,
	} {
		assert.Check(t, is.Equal(checkText(t, text), want), text)
	}
	code, out := runOn(t, "", "check", "-f", fs.NewDir(t, "manifests", fs.WithDir("team", fs.WithFile("a.YML", clean)), fs.WithFile("README", "{")).Path())
	assert.Assert(t, code == 0 && strings.Contains(out, "RayCluster default/sidecars"), out)

	for input, want := range map[string]string{
		"{kind: Template, parameters: [{name: P}], objects: [{kind: '${P}'}]}": "parameter P has no value",
		"": "no RayCluster", "a: [": "neither YAML nor JSON", strings.Repeat("[", 200) + strings.Repeat("]", 200): "nested more than",
		clean + "---\n{apiVersion: ray.io/v1, kind: Raycluster}": `no kind "Raycluster"`, clean + "---\n{apiVersion: ray.io/v1}": `no kind ""`, clean + "---\n{kind: RayJob}": `apiVersion ""`,
	} {
		code, out := runOn(t, input, "check", "-f", "-")
		assert.Check(t, code == 1 && strings.Contains(out, want), out)
	}
	for spec, want := range map[string]string{
		"{network: {trustNamespaces: true}}": "trustNamespaces", "{network: {peers: {serve: [{ipBlock: {cidr: a}}]}}}": "serve[0].ipBlock.cidr", "{admission: {tlsOff: warn}}": "admission.tlsOff",
	} {
		code, out := runOn(t, clean, "check", "-f", "-", policyFile(t, spec))
		assert.Check(t, code == 1 && strings.Contains(out, want), out)
	}
}

func TestKubeRaysPlainSamplesAreQuiet(t *testing.T) {
	dir, err := harness.ModuleDir(t.Context(), harness.KubeRayModule)
	assert.NilError(t, err)
	for _, name := range strings.Fields(`ray-cluster.sample ray-cluster.complete ray-cluster.autoscaler ray-cluster.autoscaler-v2 ray-cluster.external-redis
		ray-cluster.fluentbit ray-cluster.overwrite-command ray-job.sample ray-job.shutdown ray-service.sample ray-service.high-availability ray-cronjob.sample`) {
		content, err := os.ReadFile(filepath.Join(dir, "config", "samples", name+".yaml"))
		assert.NilError(t, err)
		for _, spec := range []string{"{}", "{exposure: {type: None}}"} {
			assert.Check(t, is.Equal(checkText(t, string(content), policyFile(t, spec)), ""), name)
		}
	}
}

func TestPolicyWithoutANameIsNotTakenForNoPolicy(t *testing.T) {
	nameless := fs.NewFile(t, "policy", fs.WithContent("{apiVersion: rayguard.io/v1alpha1, kind: RayGuardPolicy, spec: {}}"))
	code, out := runOn(t, workloads(t)[0], "check", "-f", "-", "--policy="+nameless.Path())
	assert.Assert(t, code == 1 && strings.Contains(out, "metadata.name"), out)
	code, out = runOn(t, workloads(t)[0], "check", "-f", "-", "-f", nameless.Path())
	assert.Assert(t, code == 1 && strings.Contains(out, "metadata.name"), out)
}

func TestCheckShowsWhatClosesBesideAnOwnersPolicy(t *testing.T) {
	const (
		model   = "{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: model, annotations: {%s}}, spec: {headGroupSpec: {template: {spec: {containers: [{name: head, image: 'rayproject/ray:2.54.0', args: [%s]}]}}}}}\n---\n"
		gateway = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: only-the-gateway}, spec: {podSelector: {matchLabels: {ray.io/cluster: model}}, " +
			"ingress: [{from: [{podSelector: {matchLabels: {app: gateway}}}], ports: [{port: 8000}]}]}}\n---\n"
		caller = "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: elsewhere}, spec: {containers: [{args: ['http://model-head-svc.default:8000']}]}}\n---\n"
	)
	plain := fmt.Sprintf(model, "", "")
	for name, c := range map[string]struct{ input, want string }{
		"nothing changes":              {plain + gateway + caller, "^$"},
		"nothing restricts it":         {plain + caller, "^model CallerBlocked .*network.peers.serve\n$"},
		"the rule outlives publishing": {fmt.Sprintf(model, "rayguard.io/publish: serve", "") + gateway, "^model BypassesSignIn the NetworkPolicy only-the-gateway .*\n$"},
		"a command turns TLS off":      {fmt.Sprintf(model, "", "export RAY_USE_TLS=0"), "^model TLSOff .*\n$"},
	} {
		assert.Check(t, is.Regexp(c.want, checkText(t, c.input)), name)
	}
}

// In a few samples something does stop working. No other may set the exit code.
func TestKubeRaysSamplesRaiseNoFalseAlarm(t *testing.T) {
	dir, err := harness.ModuleDir(t.Context(), harness.KubeRayModule)
	assert.NilError(t, err)
	files, err := filesIn(filepath.Join(dir, "config", "samples"))
	assert.NilError(t, err)
	assert.Assert(t, len(files) > 80)

	var breaks []string
	for _, file := range files {
		code, out := runOn(t, "", "check", "-f", file, "-o", "json")
		if code == 1 {
			assert.Check(t, is.Contains(out, "hold no RayCluster"), file)
			continue
		}
		var results []checkResult
		assert.NilError(t, json.Unmarshal([]byte(out), &results), out)
		for _, result := range results {
			for _, f := range result.Findings {
				if f.Severity == preview.Breaks {
					breaks = append(breaks, filepath.Base(file)+" "+f.Reason)
				}
			}
		}
	}
	assert.DeepEqual(t, breaks, []string{
		"ray-cluster.custom-head-service.yaml ExposedService", // A LoadBalancer in front of the dashboard.
		"ray-cluster.embed-grafana.yaml TLSDropsMetrics",      // Prometheus, with Ray 2.52.
		"ray-cluster.kubernetes.auth.yaml Unreachable",        // Ray wants the caller's Kubernetes token.
		"ray-cluster.separate-ingress.yaml ExposedService",    // A NodePort and an Ingress in front of the dashboard.
		"ray-cluster.separate-ingress.yaml PortBlocked",
		"ray-cluster.tpu-v4-multihost.yaml TLSDropsMetrics",
		"ray-cluster.tpu-v4-singlehost.yaml TLSDropsMetrics",
		"ray-service.incremental-upgrade-gateway-ref.yaml Refused", // These have a Ray that is too old for its token, or do not say which.
		"ray-service.incremental-upgrade-gateway-ref.yaml PortBlocked",
		"ray-service.incremental-upgrade.yaml Refused",
		"ray-service.incremental-upgrade.yaml PortBlocked",
		"ray-service.text-summarizer.yaml Refused",
		"ray-service.vllm-tpu-v6e-singlehost.yaml Refused",
	})
}
