package rayspec_test

import (
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestOwnersAnnotations(t *testing.T) {
	for name, c := range map[string]struct {
		key, value string
		want       rayspec.OwnerOptions
		mistakes   []string
	}{
		"ports for the namespace and for anyone": {
			key: rayspec.AnnotationOpenPorts, value: "7000, 6006\n8081=Anyone, 7000",
			want: rayspec.OwnerOptions{NamespacePorts: []int32{6006, 7000}, PublicPorts: []int32{8081}},
		},
		"a port that runs code is left out": {
			key: rayspec.AnnotationOpenPorts, value: "8265, 6006, 10002",
			want: rayspec.OwnerOptions{NamespacePorts: []int32{6006}}, mistakes: []string{"8265", "10002"},
		},
		"clusters and their owners": {
			key: rayspec.AnnotationTrustClusters, value: "trainer, RayJob/eval, trainer",
			want: rayspec.OwnerOptions{Trusted: []names.Target{{Resource: names.RayClusters, Name: "trainer"}, {Resource: names.RayJobs, Name: "eval"}}},
		},
		"no cluster of another namespace": {
			key: rayspec.AnnotationTrustClusters, value: "team/trainer, team/rayjob/eval, *",
			mistakes: []string{"team/trainer", "team/rayjob/eval", "*"},
		},
		"host names in any case": {
			key: rayspec.AnnotationTLSHosts, value: "*.Nodes.example, 192.0.2.1, a b",
			want: rayspec.OwnerOptions{TLSHosts: []string{"*.nodes.example", "192.0.2.1"}}, mistakes: []string{"a b"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := rayspec.Declared(fixture.Cluster("team", "demo", fixture.Annotation(c.key, c.value))).OwnerOptions
			var mistakes []string
			for _, mistake := range got.Mistakes {
				mistakes = append(mistakes, mistake.Entry)
			}
			assert.DeepEqual(t, mistakes, c.mistakes)
			assert.DeepEqual(t, got, c.want, cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(got), cmpopts.IgnoreFields(got, "Mistakes"))
		})
	}
}

func TestHeadThatMakesUpAToken(t *testing.T) {
	for name, c := range map[string]struct {
		version, mode string
		want          bool
	}{
		"a Ray from before the change":    {version: "2.54.0"},
		"Ray 2.61 under an older KubeRay": {version: "2.61.0", want: true},
		"Ray 2.61 under KubeRay 1.8":      {version: "2.61.0", mode: "disabled"},
		"token mode that was asked for":   {version: "3.0.0", mode: "token"},
		"a version that is not known":     {},
	} {
		cluster := fixture.Cluster("team", "demo", fixture.Env(rayspec.EnvAuthMode, c.mode))
		cluster.Spec.RayVersion = c.version
		cluster.Spec.HeadGroupSpec.Template.Spec.Containers[0].Image = "own"
		head := rayspec.TrimPod(fixture.Started(cluster, names.NodeHead, "head"))
		assert.Check(t, rayspec.NewCluster(cluster, []corev1.Pod{*head}, rayspec.Options{}).MakesUpAToken() == c.want, name)
	}
}
