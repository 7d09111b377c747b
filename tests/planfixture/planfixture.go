// Package planfixture builds the inputs of a reconcile without an API server, for the tests of plans and statuses.
package planfixture

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/platform"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/tests/fixture"
)

// Edit changes an input before its keys are made.
type Edit func(*plan.ClusterInput)

// OpenShift is the platform of every input.
var OpenShift = platform.Facts{APIs: platform.APIs{RayClusters: true, Routes: true}, IngressDomain: "apps.example", OAuth: true}

// Cluster returns a cluster without pods, under the default policy.
func Cluster(t testing.TB, edits ...Edit) plan.ClusterInput {
	t.Helper()
	in := plan.ClusterInput{
		Operator: render.Operator{Namespace: "rayguard-system", Image: "rayguard:test", ClusterDomain: names.DefaultClusterDomain},
		APIs:     OpenShift.APIs, Webhooks: true, Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Ray: fixture.Cluster("team", "demo"),
	}
	in.Ray.UID = "uid"
	Policy()(&in)
	for _, edit := range edits {
		edit(&in)
	}
	var err error
	if in.NeedsCA() {
		in.CA.Next, err = render.CA(in.Ray, in.RestoredCA(), in.Now, in.Validity())
		assert.NilError(t, err)
	}
	if in.NeedsProxy() && !in.UsesSharedProxy() {
		in.ProxyKeys.Next, err = in.Renderer().Proxy().Keys(nil, in.Now)
		assert.NilError(t, err)
		in.IdentityKey = in.ProxyKeys.Next.Secret.Data[proxyconfig.IdentityKeyFile]
	}
	return in
}

// Policy replaces the policy.
func Policy(edits ...fixture.PolicyEdit) Edit {
	return func(in *plan.ClusterInput) {
		in.Settings = policy.Resolve(fixture.Policy("default", edits...), OpenShift)
	}
}

// NoPolicy removes the policy.
func NoPolicy(in *plan.ClusterInput) { in.Settings = nil }

// Spec edits the RayCluster.
func Spec(edit fixture.Edit) Edit { return func(in *plan.ClusterInput) { edit(in.Ray) } }

// PlainHead adds a head without a certificate.
func PlainHead(in *plan.ClusterInput) {
	in.Pods = rayspec.Pods{fixture.Pod(in.Ray, names.NodeHead, "head")}
}

// EncryptedHead adds a head with a certificate.
func EncryptedHead(in *plan.ClusterInput) {
	PlainHead(in)
	fixture.Injected(in.Pods[0], in.Names().CASecret(in.Ray.UID))
}

// MissingAccount makes the cluster autoscale under an account that does not exist.
func MissingAccount(in *plan.ClusterInput) {
	fixture.Autoscaling("scaler")(in.Ray)
	in.Accounts.AutoscalerMissing = true
}
