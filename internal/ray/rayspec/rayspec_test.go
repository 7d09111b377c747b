package rayspec_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestFlagsOfRayStartInACommand(t *testing.T) {
	type params = map[string]string
	for name, c := range map[string]struct {
		command []string
		want    []params
	}{
		"no Ray":                  {[]string{"python app.py --port=1"}, nil},
		"another program":         {[]string{"array start --port=1"}, nil},
		"as arguments":            {[]string{"ray", "start", "--head", "--port", "7000"}, []params{{"port": "7000"}}},
		"by its path":             {[]string{"/opt/bin/ray start --port=7000"}, []params{{"port": "7000"}}},
		"in a quoted script":      {[]string{`bash -c "ray start --port='7000'"`}, []params{{"port": "7000"}}},
		"over several lines":      {[]string{"ray start --head \\\n --port \\\n 7000"}, []params{{"port": "7000"}}},
		"up to the command's end": {[]string{"ray start --head && tensorboard --port 6006"}, []params{{}}},
		"twice":                   {[]string{"ray start --port=1||ray start --port=2"}, []params{{"port": "1"}, {"port": "2"}}},
		"with a substitution":     {[]string{"ray start --node-ip-address=$(hostname -i | cut -f1) --port=1"}, []params{{"node-ip-address": "$(hostname -i | cut -f1)", "port": "1"}}},
		"after JSON":              {[]string{`ray start --resources='{"a; b": 1}' --port=1`}, []params{{"port": "1"}}},
		"after an open group":     {[]string{"ray start --a=$( --port=1"}, []params{{"port": "1"}}},
	} {
		assert.Check(t, is.DeepEqual(rayspec.CommandParams(&corev1.Container{Command: c.command}), c.want), name)
	}
}

func TestRunningHeadOutranksTheSpec(t *testing.T) {
	type settings struct {
		Dashboard int32
		Blocker   string
		Auth      rayspec.Auth
	}
	unchanged := func(*rayv1.RayCluster) {}
	for name, c := range map[string]struct {
		before, after fixture.Edit
		want          settings
	}{
		"a moved dashboard":      {fixture.Param("dashboard-port", "9265"), fixture.Param("dashboard-port", "9000"), settings{Dashboard: 9265}},
		"a dashboard turned off": {unchanged, fixture.Param("include-dashboard", "false"), settings{Dashboard: 8265}},
		"a dashboard turned on":  {fixture.Param("include-dashboard", "false"), fixture.Param("include-dashboard", "true"), settings{Dashboard: 8265, Blocker: "include-dashboard"}},
		"token mode added":       {unchanged, fixture.TokenMode, settings{Dashboard: 8265}},
		"token mode removed": {
			fixture.TokenMode, func(c *rayv1.RayCluster) { c.Spec.AuthOptions = nil }, settings{Dashboard: 8265, Auth: rayspec.Auth{TokenMode: true, TokenSecret: "demo"}},
		},
	} {
		ray := fixture.Cluster("team", "demo", c.before)
		head := fixture.Started(ray, names.NodeHead, "head")
		c.after(ray)
		for _, pod := range []*corev1.Pod{head, rayspec.TrimPod(head)} {
			cluster := rayspec.NewCluster(ray, []corev1.Pod{*pod}, rayspec.Options{})
			assert.Check(t, is.Equal(settings{cluster.Ports.Dashboard, cluster.DashboardBlocker, cluster.Auth}, c.want), name)
		}
	}
}

func TestTrimmedPodHoldsNoToken(t *testing.T) {
	ray := fixture.Cluster("team", "demo", fixture.Env("RAY_AUTH_TOKEN", "hunter2"), fixture.Param("redis-password", "hunter2"), fixture.Command("login hunter2"))
	kept, err := json.Marshal(rayspec.TrimPod(fixture.Started(ray, names.NodeHead, "head")))
	assert.NilError(t, err)
	assert.Assert(t, !strings.Contains(string(kept), "hunter2"), string(kept))
}

func TestPublishedServePortStaysClosedAfterAnEditOfTheSpec(t *testing.T) {
	serveAt := func(port int32) fixture.Edit {
		return fixture.HeadPorts(corev1.ContainerPort{Name: "serve", ContainerPort: port})
	}
	ray := fixture.Cluster("team", "demo", fixture.Annotation(rayspec.AnnotationPublish, "serve"), serveAt(8100))
	head := rayspec.TrimPod(fixture.Started(ray, names.NodeHead, "head"))
	ray.Spec = fixture.Cluster("team", "demo", serveAt(8200)).Spec

	cluster := rayspec.NewCluster(ray, []corev1.Pod{*head}, rayspec.OptionsOf(ray))
	assert.Check(t, is.Len(cluster.OwnerOptions.OpenServePorts(slices.Concat(cluster.Ports.HeadServe, cluster.Ports.WorkerServe)), 0))
	assert.DeepEqual(t, cluster.OwnerOptions.PublishedPorts(), []int32{8100})
}

func TestServeIsNotOpenedOnceTheOwnerThatMayHavePublishedItIsGone(t *testing.T) {
	cluster := rayspec.NewCluster(fixture.Cluster("team", "demo"), nil, rayspec.Options{ParentIsGone: true})
	assert.Assert(t, is.Len(cluster.OwnerOptions.OpenServePorts(cluster.Ports.HeadServe), 0))
}

func TestClientPortFollowsTheHeadsOwnCommand(t *testing.T) {
	ray := fixture.Cluster("team", "demo", fixture.Command("ray start --head --ray-client-server-port=20001"))
	assert.Equal(t, rayspec.Declared(ray).Ports.Client, int32(20001))
}

func TestPublishingEitherOfServesPortsClosesBoth(t *testing.T) {
	for published, want := range map[string][]int32{"": {8000, 9000}, "serve": nil, "serve-grpc": nil, "serve, serve-grpc": nil} {
		options := rayspec.Options{Annotations: map[string]string{rayspec.AnnotationPublish: published}, ServeConfig: "grpc_options: {port: 9000}"}
		cluster := rayspec.NewCluster(fixture.Cluster("team", "demo"), nil, options)
		assert.Check(t, is.DeepEqual(cluster.OwnerOptions.OpenServePorts(cluster.Ports.WorkerServe), want), published)
	}
}
