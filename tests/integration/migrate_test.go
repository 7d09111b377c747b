package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func TestPluginMigratesALiveCluster(t *testing.T) {
	p := plain(t)
	for name, codeFlare := range map[string]fixture.CodeFlare{"current": {}, "old names": {Old: true}} {
		t.Run(name, func(t *testing.T) {
			s := p.env(t)
			cluster := s.Cluster("demo", fixture.Env("MINE", "kept"), codeFlare.Inject)
			free, held := codeFlare.Objects(cluster, map[string][]byte{pki.CAKeyFile: []byte("very secret")})
			bystander := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "demo", OwnerReferences: held[0].GetOwnerReferences()}}
			s.Create(slices.Concat(free, held, []client.Object{bystander})...)
			head := newPod(s, cluster, names.NodeHead, "head")
			untouched := func(objects ...client.Object) {
				t.Helper()
				for _, obj := range objects {
					current := blank(obj)
					s.Must(s.Client.Get(s.Ctx(), client.ObjectKeyFromObject(obj), current))
					assert.Equal(t, current.GetResourceVersion(), obj.GetResourceVersion())
				}
			}
			user := p.pluginAs(t, s, "cluster-admin")
			user.gets(1, "does not cover", "migrate", "demo", "--yes")

			s.Policy(fixture.Ingress)
			assert.Assert(t, is.Contains(s.Is(cluster, ready, "False/MigrationRequired").Message, "kubectl rayguard migrate demo"))
			owns(s, cluster, "NetworkPolicy×2 RayAccess")
			user.gets(0, "1. Save.*Ingress ray-dashboard-demo.*oauth-proxy.*stay while.*Nothing was changed", "migrate", "demo")
			untouched(slices.Concat(free, held, []client.Object{cluster})...)

			user.gets(3, "Step 3 is done", "migrate", "demo", "--yes")
			backup, err := os.ReadFile(filepath.Join(user.Dir, s.Namespace+"-demo.codeflare.yaml"))
			assert.Assert(t, err == nil && strings.Contains(string(backup), "create-cert") && !strings.Contains(string(backup), "kind: Secret"), err)
			migrated := testenv.Get[rayv1.RayCluster](s, "demo")
			assert.Assert(t, len(migrated.Finalizers)+len(migrated.Annotations) == 0)
			assert.DeepEqual(t, *rayspec.Head(&migrated.Spec).Pod, *rayspec.Head(&fixture.Cluster("", "", fixture.Env("MINE", "kept")).Spec).Pod)
			s.Is(cluster, tlsActive, "False/RestartRequired")

			// No KubeRay ends the pod here, so this run is cut short with the cluster suspended.
			user.gets(1, "waiting for the cluster's pods.*safe to run this command again", "migrate", "demo", "--yes", "--restart", "--timeout=1s")
			untouched(held...)
			s.Delete(head)
			user.gets(0, "Resume the cluster.*an admin runs", "migrate", "demo", "--yes")
			assert.Assert(t, !rayspec.Suspended(&testenv.Get[rayv1.RayCluster](s, "demo").Spec))
			user.Kubeconfig = p.Kubeconfig
			user.gets(0, "ClusterRoleBinding", "migrate", "demo", "--yes")
			user.gets(0, "Nothing of CodeFlare's is left", "migrate", "demo", "--yes")
			for _, obj := range held {
				s.Gone(obj)
			}
			untouched(bystander)
			owns(s, cluster, onIngress)
		})
	}
}

// fromCodeFlare creates a cluster with CodeFlare's objects, and returns those that its pods would hold.
func fromCodeFlare(s *testenv.Env, edits ...fixture.Edit) (*rayv1.RayCluster, []client.Object) {
	s.T.Helper()
	cluster := s.Cluster("demo", append(edits, fixture.CodeFlare{}.Inject)...)
	free, held := fixture.CodeFlare{}.Objects(cluster, nil)
	s.Create(slices.Concat(free, held)...)
	return cluster, held
}

func TestMigrationEndsAQueuedClustersJobsOnlyWhenAsked(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy()
	cluster, held := fromCodeFlare(s, func(c *rayv1.RayCluster) { c.Labels = map[string]string{"kueue.x-k8s.io/queue-name": "team"} })
	head := newPod(s, cluster, names.NodeHead, "head")
	s.Access(cluster)
	user := p.pluginAs(t, s, "cluster-admin")
	user.gets(1, "Kueue stops it.*add --restart", "migrate", "demo", "--yes")
	assert.Equal(t, testenv.Get[rayv1.RayCluster](s, "demo").ResourceVersion, cluster.ResourceVersion)

	user.gets(1, "Kueue stops the cluster.*waiting for the cluster's pods", "migrate", "demo", "--yes", "--restart", "--timeout=1s")
	assert.Assert(t, !rayspec.Suspended(&testenv.Get[rayv1.RayCluster](s, "demo").Spec), "spec.suspend is Kueue's to set")
	s.Delete(head)
	user.gets(0, "Step 1 is done", "migrate", "demo", "--yes")
	s.Gone(held[0])
}

func TestMigrationReplacesTheAutoscalersBindingOrChangesNothing(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	cluster, held := fromCodeFlare(s, fixture.Autoscaling(""))
	s.Policy()
	binding := harness.Binding(s.Namespace, "autoscaler", rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: s.Namespace, Name: rayspec.AutoscalerAccount(&cluster.Spec)})
	binding.OwnerReferences = held[0].GetOwnerReferences()
	s.Create(binding, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "no-bindings"}, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"", "ray.io", "rayguard.io", "networking.k8s.io"}, Resources: []string{"*"}, Verbs: []string{"*"}},
	}})
	s.Access(cluster)
	p.pluginAs(t, s, "no-bindings").gets(1, "autoscaler's RoleBinding.*ask an admin", "migrate", "demo", "--yes")
	assert.Equal(t, testenv.Get[rayv1.RayCluster](s, "demo").ResourceVersion, cluster.ResourceVersion)
	p.pluginAs(t, s, "cluster-admin").gets(0, "RoleBinding "+binding.Name, "migrate", "demo", "--yes")
	s.Gone(binding)
}

func TestMigrationFreesAClusterThatIsStuckOnTheFinalizer(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	cluster, held := fromCodeFlare(s)
	s.Delete(cluster)
	admin := pluginUser{harness.Plugin{Kubeconfig: p.Kubeconfig, Namespace: s.Namespace, Dir: t.TempDir()}, t}
	admin.gets(0, "ClusterRoleBinding.*Let its deletion go on.*Step 3 is done", "migrate", "demo", "--yes")
	s.Gone(cluster)
	s.Gone(held[len(held)-1])
}

func TestSignalEndsAPluginThatIsWaitingForInput(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		plugin := harness.Plugin{Dir: t.TempDir()}
		pipe := filepath.Join(plugin.Dir, "pipe")
		assert.NilError(t, syscall.Mkfifo(pipe, 0o600))
		process, err := plugin.Start("migrate", "-f", pipe)
		assert.NilError(t, err)
		defer process.Kill()
		writer, err := os.OpenFile(pipe, os.O_WRONLY, 0) // This returns once the plugin reads.
		assert.NilError(t, err)
		defer writer.Close()
		assert.NilError(t, syscall.Kill(process.PID(), signal))
		assert.Check(t, harness.Wait(t.Context(), 30*time.Second, func() error { return testenv.Expect("it has ended", process.Ended(), true) }), signal)
	}
}
