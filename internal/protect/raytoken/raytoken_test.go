package raytoken

import (
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestWhichNewClustersGetTheToken(t *testing.T) {
	settings := policy.Resolve(fixture.Policy("default"), platform.Facts{})
	signIn := fixture.Head(func(pod *corev1.PodSpec) {
		pod.Containers = append(pod.Containers, corev1.Container{Name: "oauth2-proxy"})
	})
	for name, c := range map[string]struct {
		edit             fixture.Edit
		version, without string
	}{
		"Ray's own tag":             {edit: fixture.Ray("rayproject/ray:2.54.0-py311-gpu", ""), version: "2.54.0"},
		"a mirror, with a digest":   {edit: fixture.Ray("mirror.example:5000/ray-llm:2.52.1@sha256:ab", ""), version: "2.52.1"},
		"a tag that names Ray":      {edit: fixture.Ray("example.com/trainer:v7-ray2.53.0-cu12", ""), version: "2.53.0"},
		"only rayVersion":           {edit: fixture.Ray("example.com/ray-trainer:1.4.0", "2.54.0"), version: "2.54.0"},
		"both are new, but differ":  {edit: fixture.Ray("rayproject/ray:2.54.0", "2.52.0"), version: "2.52.0"},
		"a team's own version":      {edit: fixture.Ray("example.com/trainer:3.1.0", ""), without: "set rayVersion"},
		"nightly":                   {edit: fixture.Ray("rayproject/ray:nightly", "nightly"), without: "set rayVersion to a number"},
		"an old tag":                {edit: fixture.Ray("rayproject/ray:2.9.3", ""), without: "Ray 2.9.3 has no token mode"},
		"an old rayVersion":         {edit: fixture.Ray("example.com/mine", "2.51.9"), without: "Ray 2.51.9 has no token mode"},
		"rayVersion claims more":    {edit: fixture.Ray("rayproject/ray:2.46.0", "2.54.0"), without: "but the image's tag says Ray 2.46.0"},
		"rayVersion is left behind": {edit: fixture.Ray("rayproject/ray:2.54.0", "2.46.0"), without: "correct or remove rayVersion"},
		"turned off":                {edit: fixture.NoToken, without: "authOptions.mode is disabled"},
		"by a variable":             {edit: fixture.Env(rayspec.EnvAuthMode, "disabled"), without: "remove RAY_AUTH_MODE"},
		"its own sign-in":           {edit: signIn, without: "oauth2-proxy does its own sign-in"},
	} {
		written := fixture.Cluster("team", "demo", c.edit)
		admitted := Predict(rayobject.OfCluster(written), settings).Cluster(nil)
		assert.Check(t, written.Spec.AuthOptions == nil || c.without != "", name)
		for _, ray := range []*rayv1.RayCluster{admitted.Ray, rayspec.TrimCluster(admitted.Ray)} {
			why := WhyAbsent(rayspec.Declared(ray), settings)
			assert.Check(t, (why == "") == (c.without == "") && strings.Contains(why, c.without), "%s: %s", name, why)
			assert.Check(t, c.without != "" || ray.Spec.RayVersion == c.version, name)
		}
	}
}
