package plugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/rayguard/rayguard/tests/harness"
)

func testdata(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join("testdata", name+".yaml"))
	assert.NilError(t, err)
	return string(content) + "---\n"
}

// verdicts returns a line for each finding: its severity, the object's name, the reason and the message.
func verdicts(t *testing.T, input string, args ...string) string {
	t.Helper()
	code, out := runOn(t, input, append([]string{"check", "-f", "-", "-o", "json"}, args...)...)
	var results []checkResult
	assert.NilError(t, json.Unmarshal([]byte(out), &results), out)
	var lines []string
	for _, result := range results {
		for _, f := range result.Findings {
			lines = append(lines, fmt.Sprintf("%s %s %s %s", f.Severity, result.Name, f.Reason, f.Message))
		}
	}
	text := strings.Join(lines, "\n")
	assert.Equal(t, code == 3, strings.Contains("\n"+text, "\nBreaks "), text)
	return text
}

func strictSample() string {
	return "--policy=" + filepath.Join(harness.Root(), "config", "samples", "strict.yaml")
}

func TestCheckOnWorkloadsThatPeopleRun(t *testing.T) {
	for name, want := range map[string]string{
		"owners-policy":          ``,
		"cluster-calls-cluster":  `Breaks scorer CallerBlocked the RayCluster default/trainer calls port 9090 .*rayguard.io/trust-clusters: "trainer" on scorer`,
		"address-in-configmap":   `Breaks batch CallerBlocked the Deployment default/api calls batch-head-svc.*`,
		"caller-of-unknown-kind": `Breaks steps CallerBlocked the Workflow default/nightly calls steps-head-svc.*`,
		"route-of-unknown-kind":  `Breaks meshed PortBlocked the VirtualService dash leads to port 8265.*`,
		"spec-in-unknown-kind":   `Note fleet HostNetwork .*`,
		"mixed-service":          `Breaks mixed PortBlocked the Service front leads to port 8265.* remove only its port 8265, and keep the others`,
		"own-port":               `Note torch PortBlocked .*29500.*`,
		"sidecar-on-head":        `Breaks connected Refused .*remove the label, and name this cluster in rayguard.io/trust-clusters.*`,
	} {
		t.Run(name, func(t *testing.T) { assert.Check(t, is.Regexp("^"+want+"$", verdicts(t, testdata(t, name)))) })
	}
	t.Run("egress", func(t *testing.T) {
		assert.Check(t, is.Regexp(`^Breaks durable EgressBlocked .*grafana.monitoring:3000, from RAY_GRAFANA_HOST.*name: monitoring}}}\], ports: \[{port: 3000}\]}
Breaks durable EgressBlocked .*redis.storage.svc.cluster.local:6379, from redisAddress.*name: storage}}}\], ports: \[{port: 6379}\]}$`,
			verdicts(t, testdata(t, "egress"), strictSample())))
	})
}

func TestEgressRuleInTheRemedyMendsTheFinding(t *testing.T) {
	var rules []string
	for _, match := range regexp.MustCompile(`network.egress: (.*)`).FindAllStringSubmatch(verdicts(t, testdata(t, "egress"), strictSample()), -1) {
		rules = append(rules, match[1])
	}
	assert.Equal(t, verdicts(t, testdata(t, "egress"), policyFile(t, "{network: {egress: ["+strings.Join(rules, ", ")+"]}}")), "")
}

const plainCluster = "{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: c, annotations: {%s}}, spec: {headGroupSpec: {template: {spec: {containers: [{name: head, image: 'rayproject/ray:2.54.0', %s}%s]}}}}}\n---\n"

func TestEgressNamesOnlyWhatIsCutOff(t *testing.T) {
	const internet = "{network: {egress: [{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]}]}}"
	for name, c := range map[string]struct{ env, policy, want string }{
		"the internet is allowed":     {"{name: A, value: 'https://example.com/a.zip'}, {name: B, value: 's3://bucket/x'}", internet, "^$"},
		"the internet is closed":      {"{name: A, value: 'https://example.com/a.zip'}", "{network: {egress: []}}", "example.com.*ipBlock.*443"},
		"a private address":           {"{name: DB_HOST, value: 10.1.2.3}, {name: DB_PORT, value: '5432'}", internet, "cidr: 10.1.2.3/32.*port: 5432"},
		"a Service of this namespace": {"{name: REDIS_ADDRESS, value: 'redis:6379'}", internet, "name: default.*port: 6379"},
		"a password is not shown":     {"{name: A, value: 'redis://user:12$ecret@redis.storage'}", internet, "^[^\n]* redis://redis.storage, [^\n]*$"},
		"itself, and a browser's":     {"{name: A, value: 'http://localhost:1 c-head-svc:8265'}, {name: RAY_GRAFANA_IFRAME_HOST, value: 'http://g.m.svc'}", internet, "^$"},
	} {
		assert.Check(t, is.Regexp(c.want, verdicts(t, fmt.Sprintf(plainCluster, "", "env: ["+c.env+"]", ""), policyFile(t, c.policy))), name)
	}
}

func TestCallersAndRoutesOfAnyKind(t *testing.T) {
	const (
		pod       = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {%s}}\n---\n"
		configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: m}, data: {ray: 'address: http://c-head-svc:8265', other: a}}\n---\n"
		custom    = "{apiVersion: example.com/v1, kind: Thing, metadata: {name: t, namespace: %s}, spec: %s}\n---\n"
		alias     = "{apiVersion: v1, kind: Service, metadata: {name: ray, namespace: edge}, spec: {type: ExternalName, externalName: c-head-svc.default.svc.cluster.local}}\n---\n"
	)
	for name, c := range map[string]struct{ around, want string }{
		"a mounted ConfigMap":           {configMap + fmt.Sprintf(pod, "volumes: [{name: v, configMap: {name: m}}]"), "the Pod default/p calls"},
		"another key of a ConfigMap":    {configMap + fmt.Sprintf(pod, "containers: [{env: [{name: A, valueFrom: {configMapKeyRef: {name: m, key: other}}}]}]"), "^$"},
		"a ConfigMap that no pod uses":  {configMap, "^$"},
		"a host and a port apart":       {fmt.Sprintf(pod, "containers: [{env: [{name: RAY_HOST, value: c-head-svc}, {name: RAY_PORT, value: '8000'}]}]"), "^$"},
		"a host from a variable":        {fmt.Sprintf(pod, "containers: [{env: [{name: H, value: c-head-svc}], args: ['$(H):7000']}]"), "^Breaks [^\n]* port 7000[^\n]*$"},
		"a port-forward":                {fmt.Sprintf(pod, "containers: [{args: ['kubectl port-forward svc/c-head-svc 8265']}]"), "^$"},
		"a step with the sidecar":       {fmt.Sprintf(custom, "default", "{podMetadata: {labels: {rayguard.io/connect: 'true'}, annotations: {rayguard.io/cluster: c}}, run: 'ray://c-head-svc:10001'}"), "^$"},
		"Traefik's and Contour's shape": {fmt.Sprintf(custom, "default", "{routes: [{services: [{name: c-head-svc, port: dashboard}]}]}"), "the Thing t leads to port 8265"},
		"Emissary's shape":              {fmt.Sprintf(custom, "edge", "{service: 'c-head-svc.default:8265'}"), "the Thing edge/t leads to port 8265"},
		"a backend elsewhere":           {fmt.Sprintf(custom, "edge", "{rules: [{backendRefs: [{name: c-head-svc, namespace: default, port: 8265}]}]}"), "the Thing edge/t leads"},
		"the same name elsewhere":       {fmt.Sprintf(custom, "edge", "{rules: [{backendRefs: [{name: c-head-svc, port: 8265}]}]}"), "^$"},
		"an alias":                      {alias + fmt.Sprintf(custom, "edge", "{backend: {name: ray, port: 8265}}"), "the Thing edge/t leads"},
		"a route to Serve":              {fmt.Sprintf(custom, "default", "{destination: {host: c-head-svc, port: {number: 8000}}}"), "the Thing t leads to port 8000.*rayguard.io/publish"},
		"a name that no one calls":      {fmt.Sprintf(custom, "default", "{host: c-head-svc, dnsNames: [c-head-svc.default.svc]}"), "^$"},
		"KubeRay's API server":          {fmt.Sprintf(pod, "containers: [{image: 'kuberay/apiserver:v1'}]"), "^Note c CallerBlocked .* is KubeRay's API server.*network.peers.dashboard"},
		"a manifest as text": {
			fmt.Sprintf(custom, "default", `{manifest: "kind: RayJob\nmetadata: {name: {{name}}}\nspec: {rayClusterSpec: {headGroupSpec: {enableIngress: true, template: {spec: {containers: [{name: a}]}}}}}"}`),
			"^Breaks t Refused .*enableIngress",
		},
	} {
		assert.Check(t, is.Regexp(c.want, verdicts(t, fmt.Sprintf(plainCluster, "", "", "")+c.around)), name)
	}
}

func TestRemediesFit(t *testing.T) {
	const rule = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: own}, spec: {ingress: [{from: [{namespaceSelector: {}, podSelector: {matchLabels: {%s}}}], ports: [{port: 8265}]}]}}"
	onlyServe := fmt.Sprintf(plainCluster, "", "ports: [{name: serve, containerPort: 8000}]", "")
	for name, c := range map[string]struct{ input, policy, want string }{
		"a rule for KubeRay":        {fmt.Sprintf(plainCluster+rule, "", "", "", "app.kubernetes.io/component: kuberay-operator"), "{}", "sign-in; rayguard admits KubeRay by itself[^;]*$"},
		"a rule for others":         {fmt.Sprintf(plainCluster+rule, "", "", "", "app: ci"), "{}", "rayguard.io/connect, and then .* since it would open all$"},
		"a debugger":                {fmt.Sprintf(plainCluster, "", "ports: [{containerPort: 5678}]", ""), "{}", "Note .* leave it closed and use kubectl port-forward[^\n]*$"},
		"its own sign-in":           {fmt.Sprintf(plainCluster, "", "", ", {name: gate, image: oauth2-proxy, ports: [{containerPort: 4180}]}"), "{}", `gate does its own sign-in, so .*"4180=anyone"$`},
		"only Serve, and Shared":    {onlyServe, "{}", "^$"},
		"only Serve, and Dedicated": {onlyServe, "{dashboard: {proxy: Dedicated}}", "^Note c Unreachable .* Dedicated proxy fails unless that Service is headless"},
		"trust is forbidden":        {testdata(t, "cluster-calls-cluster"), "{admission: {openPorts: Refuse}}", "forbids rayguard.io/trust-clusters, so .* key create --for scorer"},
		"trust is given":            {strings.Replace(testdata(t, "cluster-calls-cluster"), "{name: scorer}", "{name: scorer, annotations: {rayguard.io/trust-clusters: trainer}}", 1), "{}", "^$"},
		"trust across namespaces":   {fmt.Sprintf(plainCluster, "rayguard.io/trust-clusters: team-b/trainer", "", ""), "{}", "^Breaks c Refused .* another namespace needs a key$"},
	} {
		assert.Check(t, is.Regexp(c.want, verdicts(t, c.input, policyFile(t, c.policy))), name)
	}
}

func TestReachBeforeAndAfter(t *testing.T) {
	code, out := runOn(t, testdata(t, "owners-policy"), "check", "-f", "-")
	assert.Equal(t, code, 0, out)
	assert.Check(t, is.Regexp(`Serve 8000 +pods with app=gateway in this namespace +pods with app=gateway in this namespace\n`, out))
	assert.Check(t, is.Regexp(`dashboard 8265, client 10001 +only its own pods +rayguard\n`, out))

	// The cluster that opens comes before the one that is listed first.
	_, out = runOn(t, testdata(t, "own-port")+testdata(t, "owners-policy"), "check", "-f", "-", policyFile(t, "{network: {trustNamespace: true}}"))
	assert.Check(t, is.Regexp(`^RayCluster default/model, .*\n  note: MoreOpen: dashboard 8265 opens to this namespace; .*network.trustNamespace\n`, out))
	assert.Check(t, is.Regexp(`(?s)default/torch.*dashboard 8265, client 10001 +anyone +rayguard; this namespace\n`, out))
}

func TestPolicyIsTriedOnNamespacesThatLackItsLabel(t *testing.T) {
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {%s}}}"
	rollout := policyFile(t, "{namespaceSelector: {matchLabels: {rayguard: 'on'}}}")
	for present, want := range map[string]string{
		"":                "under the policy trial, as if it selected the namespace:\n  CallerBlocked",
		"rayguard: 'on'":  "under the policy trial:\n  CallerBlocked",
		"rayguard: 'off'": "no policy selects its namespace",
	} {
		_, out := runOn(t, testdata(t, "address-in-configmap")+fmt.Sprintf(namespace, present), "check", "-f", "-", rollout)
		assert.Check(t, is.Contains(out, want), present)
	}
}

func TestMisspeltPolicyIsRefused(t *testing.T) {
	for _, head := range []string{
		"apiVersion: rayguard.io/v1alpha1, kind: RayguardPolicy", "apiVersion: rayguard.io/v1alpha1, kind: Policy",
		"apiVersion: rayguard.io/v1, kind: RayGuardPolicy", "apiVersion: rayguard.com/v1alpha1, kind: RayGuardPolicies",
	} {
		code, out := runOn(t, testdata(t, "own-port")+"{metadata: {name: a}, "+head+"}", "check", "-f", "-")
		assert.Check(t, code == 1 && strings.Contains(out, "rayguard.io/v1alpha1"), out)
	}
}

func TestCheckSaysWhatItDidNotUnderstand(t *testing.T) {
	var notes bytes.Buffer
	input := testdata(t, "caller-of-unknown-kind") + "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}"
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	Main([]string{"check", "-f", "-", policyFile(t, "{}")}, genericiooptions.IOStreams{In: strings.NewReader(input), Out: io.Discard, ErrOut: &notes})
	assert.Check(t, is.Regexp(`^Not understood, .*: Workflow nightly.\n$`, notes.String()))
}

func TestKubeRayReachesAClusterThatARayJobSelects(t *testing.T) {
	const (
		cluster = "{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: c}, spec: {headGroupSpec: {template: {spec: {containers: [{name: head, image: 'rayproject/ray:%s'}]}}}}}\n---\n"
		selects = "{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: j}, spec: {clusterSelector: {ray.io/cluster: c}}}"
	)
	for input, want := range map[string]bool{
		fmt.Sprintf(cluster, "2.54.0"):           false,
		fmt.Sprintf(cluster, "2.54.0") + selects: true,
		fmt.Sprintf(cluster, "2.46.0") + selects: false,
	} {
		_, out := runOn(t, input, "check", "-f", "-")
		assert.Check(t, is.Equal(regexp.MustCompile(`dashboard 8265.* KubeRay;`).MatchString(out), want), out)
	}
}

func TestCheckPreviewsRaysToken(t *testing.T) {
	const (
		spec    = "{headGroupSpec: {template: {metadata: {annotations: {%s}}, spec: {containers: [{name: head, image: 'rayproject/ray:%s'}]}}}}"
		cluster = "{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: c, uid: '%s'}, spec: " + spec + "}\n---\n"
		job     = "{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: j}, spec: {rayClusterSpec: " + spec + "}}\n---\n"
		selects = "{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: j}, spec: {clusterSelector: {ray.io/cluster: c}}}"
		multus  = "k8s.v1.cni.cncf.io/networks: fabric"
	)
	for name, c := range map[string]struct{ input, policy, want string }{
		"a job gets one":          {fmt.Sprintf(job, "", "2.54.0"), "{}", "^$"},
		"a job on an old Ray":     {fmt.Sprintf(job, "", "2.46.0"), "{}", "^Breaks j Refused .*use Ray 2.52 or later.*noRayToken to Warn"},
		"the admin's way round":   {fmt.Sprintf(job, "", "2.46.0"), "{admission: {noRayToken: Warn}}", "^Note j NoRayToken"},
		"direct callers":          {fmt.Sprintf(job, "", "2.54.0"), "{network: {trustNamespace: true}}", "Breaks j Refused .*network.trustNamespace"},
		"a selected new cluster":  {fmt.Sprintf(cluster, "", "", "2.54.0") + selects, "{}", "^$"},
		"a selected older one":    {fmt.Sprintf(cluster, "stored", "", "2.54.0") + selects, "{}", "^Note c NoRayToken .*\nBreaks j Refused .*create it again"},
		"a second network":        {fmt.Sprintf(cluster, "", multus, "2.54.0"), "{}", "^Note c HostNetwork .*token is the only barrier[^\n]*$"},
		"that with an old Ray":    {fmt.Sprintf(cluster, "", multus, "2.46.0"), "{}", "^Breaks c Refused .*second network"},
		"that, and it is running": {fmt.Sprintf(cluster, "stored", multus, "2.46.0"), "{}", "^Note .*\nNote [^\n]*$"},
	} {
		assert.Check(t, is.Regexp(c.want, verdicts(t, c.input, policyFile(t, c.policy))), name)
	}
}
