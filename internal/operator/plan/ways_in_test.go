package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	given "github.com/rayguard/rayguard/tests/planfixture"
)

func siteIn(stages []plan.Stage) *v1alpha1.RayGuardSite {
	written, _ := writesAndDeletes(stages)
	for _, obj := range written {
		if site, isSite := obj.(*v1alpha1.RayGuardSite); isSite {
			return site
		}
	}
	return nil
}

func TestClusterUnderProxyFromGetsItsSiteOnTheOtherProxy(t *testing.T) {
	from := func(provider *policy.Settings) given.Edit {
		return func(in *plan.ClusterInput) {
			given.Defaults(func(spec *v1alpha1.RayGuardPolicySpec) {
				spec.ProxyFrom, spec.Dashboard.HideSecrets = "main", new(false)
			})(in)
			in.Settings.UseProxyOf(provider)
		}
	}
	main := policy.Resolve(fixture.Policy("main", fixture.Ingress), given.OpenShift)
	planned := plan.Cluster(given.Cluster(t, from(main), given.SharedProxy))
	site := siteIn(planned.Stages)
	assert.Equal(t, site.Labels[names.LabelProxy], names.Policy("main").Proxy())
	assert.Assert(t, site.Spec.Cluster.ShowsSecrets && strings.HasSuffix(site.Spec.Host, fixture.Domain))

	planned = plan.Cluster(given.Cluster(t, from(nil)))
	written, _ := writesAndDeletes(planned.Stages)
	assert.Equal(t, describe(written), "NetworkPolicy/demo-head NetworkPolicy/demo-workers Secret/demo-ca-secret")
	for _, rule := range planned.Rules.Head.Spec.Ingress {
		assert.Check(t, len(rule.From) > 0, "without a proxy, its ports are open to anyone")
	}
}

func TestRaysTokenIsReadOnceForEachHead(t *testing.T) {
	in := given.Cluster(t, given.Defaults(), given.Spec(fixture.TokenMode), given.EncryptedHead, given.SharedProxy)
	assert.Assert(t, in.NeedsRayToken())
	in.RayToken.Secret = fixture.TokenSecret(in.Ray, "rays-own")
	site := siteIn(plan.Cluster(in).Stages)
	assert.Assert(t, site.Spec.Cluster.RayToken != "" && !strings.Contains(fmt.Sprint(site.Spec.Cluster), "rays-own"))

	in.Host, in.RayToken = []client.Object{site}, plan.RayToken{}
	assert.Assert(t, !in.NeedsRayToken())
	assert.DeepEqual(t, siteIn(plan.Cluster(in).Stages), site)
	in.Pods[0].UID = "next"
	assert.Assert(t, in.NeedsRayToken())
}
