package policy

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
)

func TestWeakerSettingsAreListed(t *testing.T) {
	for spec, want := range map[string]string{
		`{}`: "",
		// As release 0.3 stored an empty spec.
		`{dashboard: {proxy: Dedicated, hideSecrets: false}, client: {expose: true}, tls: {dashboard: false}}`: "client.expose dashboard.proxy dashboard.hideSecrets tls.dashboard",

		`{tls: {enabled: false}, network: {enabled: false}}`:                          "network.enabled tls.enabled",
		`{network: {trustNamespace: true, peers: {dashboard: [{podSelector: {}}]}}}`:  "network.trustNamespace network.peers.dashboard",
		`{network: {peers: {serve: [{namespaceSelector: {matchLabels: {a: b}}}]}}}`:   "network.peers.serve",
		`{network: {peers: {serve: [{podSelector: {matchLabels: {a: b}}}]}}}`:         "",
		`{network: {peers: {serve: [], metrics: [], kuberay: []}, egress: []}}`:       "",
		`{network: {peers: {metrics: [{namespaceSelector: {}}]}}}`:                    "network.peers.metrics",
		`{network: {peers: {metrics: [{namespaceSelector: {matchLabels: {a: b}}}]}}}`: "",
		`{dashboard: {apiOutageGrace: 10m}, keys: {maxLifetime: 9000h}}`:              "dashboard.apiOutageGrace keys.maxLifetime",
		`{admission: {enableIngress: Warn, tlsOff: Allow, hostNetwork: Allow}}`:       "admission.enableIngress admission.tlsOff admission.hostNetwork",
	} {
		var stored v1alpha1.RayGuardPolicy
		assert.NilError(t, yaml.UnmarshalStrict([]byte(spec), &stored.Spec))
		var fields []string
		for _, setting := range Resolve(&stored, platform.Facts{}).Weaker() {
			fields = append(fields, setting.Field)
		}
		assert.Check(t, is.Equal(strings.Join(fields, " "), want), spec)
	}
}
