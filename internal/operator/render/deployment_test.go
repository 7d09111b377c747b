package render

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestEachProxysDeployment(t *testing.T) {
	withHTTPProxy := func(c Cluster) Cluster {
		c.Operator.ProxyEnv = []corev1.EnvVar{{Name: "HTTPS_PROXY", Value: "http://user:password@out.example"}}
		return c
	}
	running, suspended := fixture.Cluster("team-a", "demo"), fixture.Cluster("team-a", "demo", fixture.Suspended)
	for name, c := range map[string]struct {
		cluster              Cluster
		namespace, httpProxy string
		replicas             int32
	}{
		"Shared":               {input(openShift, running), "rayguard-system", "http://user:password@out.example", 2},
		"Shared, suspended":    {input(openShift, suspended), "rayguard-system", "http://user:password@out.example", 2},
		"Dedicated":            {input(openShift, running, fixture.Dedicated), "team-a", "http://out.example", 1},
		"Dedicated, suspended": {input(openShift, suspended, fixture.Dedicated), "team-a", "http://out.example", 0},
	} {
		t.Run(name, func(t *testing.T) {
			deployment := withHTTPProxy(c.cluster).Proxy().Workload(nil)[1].(*appsv1.Deployment)
			container := deployment.Spec.Template.Spec.Containers[0]
			assert.Equal(t, deployment.Namespace, c.namespace)
			assert.Equal(t, *deployment.Spec.Replicas, c.replicas)
			assert.Equal(t, container.Env[0].Value, c.httpProxy)
			assert.Equal(t, deployment.Spec.Strategy.RollingUpdate.MaxUnavailable.IntValue(), 0)
			// The kubelet reports a pod's address up to 2 seconds after its start. Only then can a network plugin admit the pod.
			assert.Assert(t, container.ReadinessProbe != nil && container.ReadinessProbe.InitialDelaySeconds > 2)
			assert.Equal(t, container.ReadinessProbe.HTTPGet.Port.IntValue(), proxyconfig.AdminPort)
		})
	}
}

func TestOIDCClaimsHaveDefaults(t *testing.T) {
	configOf := func(chosen v1alpha1.OIDC) string {
		chosen.Issuer, chosen.ClientID, chosen.SecretName = "https://id.example", "ray", "ray"
		oidc := func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.OIDC = &chosen }
		config := input(kubernetes, fixture.Cluster("team-a", "demo"), fixture.Ingress, oidc).Proxy().config().OIDC
		return fmt.Sprint(config.Scopes, " ", config.UsernameClaim, " ", config.GroupsClaim)
	}
	assert.Equal(t, configOf(v1alpha1.OIDC{}), "[email profile] email groups")
	assert.Equal(t, configOf(v1alpha1.OIDC{Scopes: []string{}, UsernameClaim: "sub", GroupsClaim: "roles"}), "[] sub roles")
}
