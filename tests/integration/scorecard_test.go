package integration

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/scorecard/checks"
	"github.com/rayguard/rayguard/tests/testenv"
)

func TestLiveScorecardChecksFailOnABrokenBundle(t *testing.T) {
	p := ownPlatform(t, kubeRay())
	p.start(t)
	states := func() string {
		results := checks.Live(t.Context(), p.Bundle.Bundle, p.Client, p.env(t).Namespace)
		return fmt.Sprint(results[0].State, " ", results[1].State, " ", results[2].State, " ", results[3].State)
	}
	assert.Equal(t, states(), "pass pass pass pass")

	annotations := p.Bundle.CSV.Annotations
	annotations["alm-examples"] = strings.ReplaceAll(annotations["alm-examples"], `"spec": {}`, `"spec": {"tls": {"enabled": false}}`)
	s := p.env(t)
	s.Delete(testenv.GetIn[admissionv1.ValidatingWebhookConfiguration](s, "", "rayguard"))
	s.Must(harness.Wait(s.Ctx(), s.Patience, func() error {
		return s.Client.Create(s.Ctx(), fixture.Cluster(s.Namespace, "1st"), client.DryRunAll)
	}))
	assert.Assert(t, strings.HasPrefix(states(), "fail fail"))
}
