package encryption_test

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	given "github.com/rayguard/rayguard/tests/planfixture"
)

func TestRunningPodsOverrideThePolicy(t *testing.T) {
	cluster := fixture.Cluster("team", "demo")
	plain := func(nodeType string) *corev1.Pod { return fixture.Pod(cluster, nodeType, "pod") }
	encrypted := func(nodeType string) *corev1.Pod { return fixture.Injected(plain(nodeType), "ca") }
	for name, c := range map[string]struct {
		policy bool
		pods   rayspec.Pods
		want   encryption.Plan
	}{
		"no pods":             {true, nil, encryption.Plan{Wanted: true, InUse: true}},
		"no policy":           {false, nil, encryption.Plan{}},
		"a plain worker":      {true, rayspec.Pods{plain(names.NodeWorker)}, encryption.Plan{Wanted: true}},
		"an encrypted worker": {false, rayspec.Pods{encrypted(names.NodeWorker)}, encryption.Plan{InUse: true}},
		"the head decides":    {true, rayspec.Pods{plain(names.NodeHead), encrypted(names.NodeWorker)}, encryption.Plan{Wanted: true}},
	} {
		assert.Check(t, is.Equal(encryption.PlanFor(encryption.Offer{Policy: c.policy, Webhooks: true}, &cluster.Spec, c.pods.Tally()), c.want), name)
	}
}

func TestVerdict(t *testing.T) {
	script := given.Spec(fixture.Command("export RAY_USE_TLS=0"))
	ownTLS := given.Spec(fixture.Env("RAY_USE_TLS", "1"))
	replaced := func(in *plan.ClusterInput) { in.Pods[0].UID = "next" }
	type edits = []given.Edit
	for name, c := range map[string]struct {
		edits edits
		want  encryption.Verdict
	}{
		"no pods yet":                      {nil, encryption.Encrypted},
		"KubeRay's command":                {edits{given.EncryptedHead}, encryption.Encrypted},
		"a head from before the policy":    {edits{given.PlainHead}, encryption.Plain},
		"a command in the spec":            {edits{script}, encryption.Untested},
		"a command on the head":            {edits{script, given.EncryptedHead}, encryption.Untested},
		"a command that the spec has lost": {edits{script, given.EncryptedHead, given.Spec(fixture.Command())}, encryption.Untested},
		"a command that no head runs yet":  {edits{given.EncryptedHead, script}, encryption.Encrypted},
		"a command that passed":            {edits{script, given.EncryptedHead, given.Tested(v1alpha1.HeadRefused)}, encryption.Encrypted},
		"the head after one that passed":   {edits{script, given.EncryptedHead, given.Tested(v1alpha1.HeadRefused), replaced}, encryption.Untested},
		"an image that failed":             {edits{given.EncryptedHead, given.Tested(v1alpha1.HeadAccepted)}, encryption.Plain},
		"the head after one that failed":   {edits{given.EncryptedHead, given.Tested(v1alpha1.HeadAccepted), replaced}, encryption.Untested},
		"its own TLS":                      {edits{ownTLS, given.PlainHead}, encryption.Encrypted},
		"its own TLS, added later":         {edits{given.PlainHead, ownTLS}, encryption.Plain},
		"its own files":                    {edits{given.Spec(fixture.Env("RAY_TLS_CA_CERT", "/ca")), given.PlainHead}, encryption.Unknown},
	} {
		assert.Check(t, is.Equal(plan.Cluster(given.Cluster(t, c.edits...)).Encryption.Verdict, c.want), name)
		assert.Check(t, is.Equal(plan.Cluster(given.Cluster(t, append(c.edits, given.Trimmed)...)).Encryption.Verdict, c.want), "%s, trimmed", name)
	}
}
