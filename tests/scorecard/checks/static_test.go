package checks

import (
	"slices"
	"strings"
	"testing"

	scorecard "github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"
	"github.com/operator-framework/api/pkg/manifests"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/shared/names"
)

func load(t *testing.T) *manifests.Bundle {
	t.Helper()
	bundle, err := manifests.GetBundleFromDir("../../../bundle")
	assert.NilError(t, err)
	return bundle
}

func failing(bundle *manifests.Bundle) string {
	var failed []string
	for _, r := range Static(bundle) {
		if r.State != scorecard.PassState {
			failed = append(failed, r.Name)
		}
	}
	return strings.Join(failed, " ")
}

func TestShippedBundlePasses(t *testing.T) {
	bundle := load(t)
	assert.Equal(t, failing(bundle), "", "%+v", Static(bundle))
	for _, obj := range bundle.Objects {
		content, err := obj.MarshalJSON()
		assert.NilError(t, err)
		assert.Check(t, !strings.Contains(string(content), "cert-manager.io"), obj.GetName())
	}
}

func TestDocumentedRightsAreAllGrantedAndNoneIsTooWide(t *testing.T) {
	granted, err := grantedRights(load(t))
	assert.NilError(t, err)
	for r := range documentedRights() {
		assert.Check(t, slices.Contains(granted, r), "%v is documented and not granted", r)
		assert.Check(t, !strings.Contains(r.group+r.resource+r.verb, "*"), r)
		if r.resource == "pods" || r.resource == "rayclusters" {
			// No request has the last verb. Only the autoscalers' guard asks about it.
			assert.Check(t, slices.Contains([]string{"get", "list", "watch", names.VerbPatchAsGranted}, r.verb), r)
		}
	}
}

func TestEachCheckFailsOnABrokenBundle(t *testing.T) {
	podWebhook := func(csv *olm.ClusterServiceVersion) *olm.WebhookDescription {
		i := slices.IndexFunc(csv.Spec.WebhookDefinitions, func(w olm.WebhookDescription) bool { return w.GenerateName == "pods.rayguard.io" })
		return &csv.Spec.WebhookDefinitions[i]
	}
	pod := func(csv *olm.ClusterServiceVersion) *corev1.PodSpec { return &deployments(csv)[0].Spec.Template.Spec }
	grant := func(resource, verb string) func(*olm.ClusterServiceVersion) {
		return func(csv *olm.ClusterServiceVersion) {
			permissions := &csv.Spec.InstallStrategy.StrategySpec.ClusterPermissions[0]
			permissions.Rules = append(permissions.Rules, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: []string{verb}})
		}
	}
	for check, breakages := range map[string][]func(*olm.ClusterServiceVersion){
		"pod-webhook-selects-ray-pods": {
			func(csv *olm.ClusterServiceVersion) { podWebhook(csv).ObjectSelector = nil },
			func(csv *olm.ClusterServiceVersion) { podWebhook(csv).ObjectSelector = &metav1.LabelSelector{} },
			func(csv *olm.ClusterServiceVersion) { podWebhook(csv).Rules = nil },
		},
		"webhooks-reach-the-deployment": {
			func(csv *olm.ClusterServiceVersion) { podWebhook(csv).DeploymentName = "another" },
			func(csv *olm.ClusterServiceVersion) { podWebhook(csv).TargetPort.IntVal = 1 },
		},
		"rbac-is-documented": {grant("pods", "delete"), grant("secrets", "*"), func(csv *olm.ClusterServiceVersion) {
			rules := csv.Spec.InstallStrategy.StrategySpec.ClusterPermissions[0].Rules
			rules[slices.IndexFunc(rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.Verbs, "bind") })].ResourceNames = nil
		}},
		"pods-are-restricted": {
			func(csv *olm.ClusterServiceVersion) { pod(csv).Containers[0].SecurityContext = nil },
			func(csv *olm.ClusterServiceVersion) { pod(csv).SecurityContext.RunAsUser = new(int64(65532)) },
		},
		"images-are-related": {
			func(csv *olm.ClusterServiceVersion) { pod(csv).Containers[0].Image = "another" },
			func(csv *olm.ClusterServiceVersion) {
				pod(csv).Containers[0].Env = []corev1.EnvVar{{Name: "RELATED_IMAGE_OTHER", Value: "another"}}
			},
		},
	} {
		for i, breakage := range breakages {
			bundle := load(t)
			breakage(bundle.CSV)
			assert.Check(t, failing(bundle) == check, "breakage %d of %s fails %q", i, check, failing(bundle))
		}
	}
}
