package plugin

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestPreviewKnowsEveryCaller(t *testing.T) {
	const (
		pod      = "{spec: {%s containers: [{name: ray, image: 'rayproject/ray:2.54.0', %s}]}}"
		cluster  = "{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: c, annotations: {%s}}, spec: {%s headGroupSpec: {template: %s}, workerGroupSpecs: [%s]}}\n---\n"
		worker   = "{groupName: w, rayStartParams: {%s}, template: %s}"
		monitor  = "{apiVersion: monitoring.coreos.com/v1, kind: %s, metadata: {name: m, namespace: monitoring}, spec: {namespaceSelector: {matchNames: [%s]}, selector: {}, %s}}\n---\n"
		service  = "{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {clusterIP: None, selector: {ray.io/cluster: c}, ports: [{name: prom, port: 80, targetPort: stats}]}}"
		stepwise = "{apiVersion: ray.io/v1, kind: RayService, metadata: {name: s, annotations: {%s}}, spec: {upgradeStrategy: {type: NewClusterWithIncrementalUpgrade}, rayClusterConfig: {headGroupSpec: {template: %s}}}}"
		job      = "{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: j}, spec: {%s}}\n---\n"
		operator = "{apiVersion: v1, kind: Pod, metadata: {name: op, labels: {app.kubernetes.io/component: %s}}, spec: {containers: [{image: 'quay.io/kuberay/operator:v1.8.0'}]}}"
		deny     = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {policyTypes: [Egress], egress: [%s]}}"
	)
	f := fmt.Sprintf
	plain, exporter := f(pod, "", ""), f(pod, "", "ports: [{name: stats, containerPort: 9101}, {name: dashboard, containerPort: 8265}]")
	scraped := f(monitor, "PodMonitor", "default", "podMetricsEndpoints: [{port: stats}]")
	ownJob := f(job, "rayClusterSpec: {headGroupSpec: {template: "+plain+"}}")
	named := func(address string) string {
		return f(cluster, "", "", plain, f(worker, "node-ip-address: '"+address+"'", f(pod, "subdomain: nodes,", "")))
	}
	scaling := f(cluster, "", "enableInTreeAutoscaling: true,", plain, f(worker, "", plain))
	for name, c := range map[string]struct{ input, policy, want string }{
		"a PodMonitor":           {f(cluster, "", "", exporter, "") + scraped, "{}", `^Breaks c ScraperBlocked the PodMonitor monitoring/m scrapes port 9101.*"9101=metrics"`},
		"its remedy":             {f(cluster, "rayguard.io/open-ports: 9101=metrics", "", exporter, "") + scraped, "{}", "^$"},
		"a monitor of elsewhere": {f(cluster, "", "", exporter, "") + f(monitor, "PodMonitor", "other", "podMetricsEndpoints: [{port: stats}]"), "{}", "^Note [^\n]*$"},
		"a ServiceMonitor":       {f(cluster, "", "", exporter, "") + f(monitor, "ServiceMonitor", "default", "endpoints: [{port: prom}]") + service, "{}", "^Breaks c ScraperBlocked .* port 9101"},

		"KubeRay's Gateway":       {f(stepwise, "rayguard.io/publish: serve", plain), "{}", "^Breaks s PortBlocked KubeRay's Gateway .* status.apps"},
		"that, with a listed one": {f(stepwise, "", plain), "{network: {peers: {serve: [{namespaceSelector: {matchLabels: {role: gateway}}}]}}}", "^$"},

		"a relabelled KubeRay": {ownJob + f(operator, "ml"), "{}", "^Breaks j CallerBlocked .*network.peers.kuberay$"},
		"that, once listed":    {ownJob + f(operator, "ml"), "{network: {peers: {kuberay: [{podSelector: {matchLabels: {app.kubernetes.io/component: ml}}}]}}}", "^$"},
		"the usual KubeRay":    {ownJob + f(operator, "kuberay-operator"), "{}", "^$"},

		"TLS on the head only": {f(cluster, "", "", f(pod, "", "env: [{name: RAY_USE_TLS, value: '1'}]"), f(worker, "", plain)), "{}", "^Breaks c TLSOff the group w lacks"},
		"a pod's own DNS name": {named("$(POD).nodes.default.svc.cluster.local"), "{}", "^$"},
		"a name by address":    {named("$(IP).$(NS).pod.cluster.local"), "{}", "^$"},
		"another subdomain":    {named("$(POD).other.default.svc"), "{}", "^Breaks c NameNotCertified"},
		"an inner image":       {f(job, "runtimeEnvYAML: 'image_uri: boxed', rayClusterSpec: {headGroupSpec: {template: "+plain+"}}"), "{}", "^Breaks j InnerImage .*podman"},
		"one in a comment":     {f(job, "runtimeEnvYAML: '# image_uri: boxed', rayClusterSpec: {headGroupSpec: {template: "+plain+"}}"), "{}", "^$"},
		"matchLabels":          {f(job, "clusterSelector: {matchLabels: {ray.io/cluster: c}}"), "{}", "^Breaks j Refused .*remove the level matchLabels"},

		"all egress denied": {scaling + f(deny, ""), "{}", "^Breaks c EgressBlocked .* deny keeps the head's autoscaler from reaching DNS and the API server.*\nBreaks .* the workers from reaching the head and DNS"},
		"only DNS allowed":  {scaling + f(deny, "{ports: [{port: 53, protocol: UDP}]}"), "{}", "reaching the API server;.*\n.*reaching the head;"},
		"its remedies":      {scaling + f(deny, "{to: [{podSelector: {}}]}, {ports: [{port: 53, protocol: UDP}]}, {ports: [{port: 6443}]}"), "{}", "^$"},
	} {
		assert.Check(t, is.Regexp(c.want, verdicts(t, c.input, policyFile(t, c.policy))), name)
	}
	_, out := runOn(t, ownJob+f(operator, "ml"), "check", "-f", "-")
	assert.Check(t, !strings.Contains(out, "KubeRay; rayguard") && strings.Contains(out, "under the policy (assumed"), out)
}
