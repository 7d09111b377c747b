package rayspec_test

import (
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/tests/allocs"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestTrimmingTakesLittleForTheCostliestObjects(t *testing.T) {
	for _, obj := range fixture.WorstTenant("team")[:6] {
		used := allocs.Bytes(func() {
			switch obj := obj.(type) {
			case *rayv1.RayCluster:
				rayspec.Declared(rayspec.TrimCluster(obj))
			case *rayv1.RayService:
				rayspec.TrimService(obj)
			}
		})
		assert.Check(t, used < 40<<20, "%s took %d bytes", obj.GetName(), used)
	}
}

func TestClusterPastTheLimitsKeepsItsHeadAndSaysSo(t *testing.T) {
	full := fixture.Cluster("team", "demo", fixture.DifferentGroups(501), fixture.Param("dashboard-port", "9265"))
	cluster := rayspec.Declared(rayspec.TrimCluster(rayspec.TrimCluster(full)))
	assert.Assert(t, cluster.PastLimits)
	assert.Equal(t, cluster.Ports.Dashboard, int32(9265))
	assert.Assert(t, is.Len(full.Spec.WorkerGroupSpecs, 501))
	assert.Assert(t, is.Len(full.Spec.WorkerGroupSpecs[0].Template.Labels, 1))
}

func TestPortsInAServeConfig(t *testing.T) {
	for text, want := range map[string][]int32{
		"http_options: {port: 8100}\ngrpc_options: {}":                   {8100, 9000},
		`{"http_options": {"port": "8100"}}`:                             {8100},
		"http_options: {port: 1}\nhttp_options: {port: 8100}":            {8100},
		"x: &port 8100\nhttp_options: {port: *port}":                     {8100},
		"x: &base {port: 8100}\nhttp_options: {<<: *base}":               {8100},
		"x: &base {port: 8100}\nhttp_options: {<<: [*base], port: 8200}": {8200},
		"grpc_options:\nhttp_options: [1]":                               nil,
		"- http_options":                                                 nil,
	} {
		cluster := rayspec.NewCluster(fixture.Cluster("team", "demo"), nil, rayspec.OptionsOf(rayspec.TrimService(fixture.Service("team", "demo", text))))
		assert.Check(t, is.DeepEqual(cluster.OwnerOptions.ServePorts, want), text)
	}
}
