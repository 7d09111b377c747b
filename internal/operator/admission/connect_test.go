package admission

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestPodThatNamesAnotherClusterIsRefused(t *testing.T) {
	const both = `JobSubmissionClient("http://prod-head-svc:8265").submit_job(entrypoint="a")
JobSubmissionClient("http://staging-head-svc:8265").submit_job(entrypoint="b")`
	for name, c := range map[string]struct {
		targets string
		command []string
		env     corev1.EnvVar
		want    string
	}{
		"in its code":            {targets: "prod", command: []string{"python", "-c", both}, want: `command: Invalid value: "staging-head-svc".*list both`},
		"in a variable":          {targets: "prod", env: corev1.EnvVar{Name: "RAY_ADDRESS", Value: "https://ray.example"}, want: `env\[0\]: Invalid value: "ray.example"`},
		"of another namespace":   {targets: "prod", env: corev1.EnvVar{Name: "URL", Value: "http://prod-head-svc.other:8265"}, want: "prod-head-svc.other"},
		"both are listed":        {targets: "prod, staging", command: []string{"python", "-c", both}, want: `^\[\]$`},
		"only its own":           {targets: "prod", env: corev1.EnvVar{Name: "URL", Value: "http://prod-head-svc.team.svc:8265"}, want: `^\[\]$`},
		"a model of another one": {targets: "prod", env: corev1.EnvVar{Name: "URL", Value: "http://staging-head-svc:8000"}, want: `^\[\]$`},
	} {
		t.Run(name, func(t *testing.T) {
			pod := fixture.Connected("team", "default", c.targets)
			pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Env = c.command, []corev1.EnvVar{c.env}
			_, refusals := connectTargets(pod)
			assert.Assert(t, is.Regexp(c.want, fmt.Sprint(refusals)))
		})
	}
}

func TestEachOfSeveralClustersHasItsOwnNameAndToken(t *testing.T) {
	pod := fixture.Connected("team", "default", "other/prod, prod, team-b/staging")
	targets, refusals := connectTargets(pod)
	assert.Assert(t, is.Len(refusals, 0))
	sidecar := render.SidecarFor(render.Operator{ClusterDomain: "example"}, targets, nil, pod)

	addresses := map[string]string{}
	for _, alias := range sidecar.HostAliases {
		for _, host := range alias.Hostnames {
			addresses[host] += alias.IP
		}
	}
	assert.Check(t, is.Equal(addresses["prod-head-svc.other"], "127.0.0.2"))
	assert.Check(t, is.Equal(addresses["prod-head-svc"], "127.0.0.3"))
	assert.Check(t, is.Equal(addresses["staging-head-svc"], "127.0.0.4"))
	assert.Check(t, is.Equal(sidecar.Volume.Projected.Sources[2].ServiceAccountToken.Audience, "rayguard.io/team-b/rayclusters/staging"))
	assert.Check(t, !strings.Contains(fmt.Sprint(sidecar.Env), "RAY_ADDRESS") && !strings.Contains(fmt.Sprint(sidecar.Env), "RAY_API_SERVER_ADDRESS"))
}
