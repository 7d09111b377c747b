//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func TestWhoRanWhatIsKnownAfterThePodsAreGone(t *testing.T) {
	inParallel(t)
	s := newStage(t)
	defer s.saveLogs()
	node, _, _ := net.SplitHostPort(os.Getenv("INTERNET_ADDRESS"))
	bucket, err := harness.StartS3(ctx, t.TempDir(), node)
	s.Must(err)
	t.Cleanup(bucket.Kill)
	s.Create(bucket.Secret())
	policy := s.Policy(fixture.Ingress, func(spec *v1alpha1.RayGuardPolicySpec) { spec.History.Archive = bucket.Archive })
	provider, _ := s.signInThrough(policy)
	proxy := names.Policy(policy.Name).Proxy()

	cluster := s.Cluster("demo", fixture.Groups(0), runnable)
	s.grant(s.Namespace, "notebook")
	notebook := s.notebook("notebook", cluster.Name)
	s.up(cluster, 1)
	s.Must(rolledOut(harness.OperatorNamespace, proxy))
	s.rayJob(s.dashboard(cluster), `submit --no-wait -- python -c 'print("epoch 1"); raise ValueError("no such dataset")'`)
	s.runsATask(notebook, "")
	failed := s.archivedRun(v1alpha1.RunJob)
	s.Delete(cluster)

	s.Create(&rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "brief"}, Spec: rayv1.RayJobSpec{
		Entrypoint: "echo all done", RayClusterSpec: &fixture.Cluster("", "", fixture.Groups(0), runnable).Spec,
		SubmitterPodTemplate: submitter(), ShutdownAfterJobFinishes: true,
	}})
	brief := s.archivedRun(v1alpha1.RunRayJob)
	s.Gone(&rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: brief.Spec.Cluster}})
	_, err = kubectl("delete", "pods", "-n", harness.OperatorNamespace, "-l", names.LabelProxy+"="+proxy, "--force")
	s.Must(errors.Join(err, rolledOut(harness.OperatorNamespace, proxy)))

	viewer, stranger := s.tokenUser("viewer", "view"), stageOn(t).tokenUser("stranger", "admin")
	caFlag := s.throughRouter(&viewer)
	table := viewer.Run(ctx, "history").Stdout
	for _, row := range []string{`:editor +demo +Failed +python -c .* ValueError: no such dataset`, `:notebook +demo +Closed +ray://`, `brief-\S+ +Succeeded +echo all done`} {
		assert.Check(t, is.Regexp(row, table))
	}
	for run, want := range map[string]string{failed.Name: "epoch 1", brief.Name: "all done"} {
		s.Eventually(func() error { // The router has to find the new proxies.
			outcome := viewer.Run(ctx, "history", "logs", run, caFlag)
			return testenv.Expect(fmt.Sprint(outcome, " has ", want), strings.Contains(outcome.Stdout, want), true)
		})
	}
	refused := stranger.Run(ctx, "history", "-n", s.Namespace)
	assert.Check(t, refused.Code == 1 && refused.Stdout == "", refused)

	tab, closeTab := s.openTab(s.router(), provider, strings.TrimSuffix(policy.Status.HomeURL, "/")+history.PagePath+"?namespace="+s.Namespace)
	defer closeTab()
	s.inPage(tab, signInAs("alice"))
	s.pageShows(tab, `(?s)echo all done.*:editor.*Failed.*ValueError: no such dataset`)
	s.inPage(tab, fmt.Sprintf(`setTimeout(() => document.querySelector('[aria-label="Log of %s"]').click()), ""`, failed.Name))
	s.pageShows(tab, `(?m)^epoch 1`)
}

// archivedRun waits for a run that has ended, and whose log is in the bucket.
func (s stage) archivedRun(runType v1alpha1.RunType) (found v1alpha1.RayRun) {
	s.T.Helper()
	s.Eventually(func() error {
		var runs v1alpha1.RayRunList
		err := admin.List(ctx, &runs, client.InNamespace(s.Namespace))
		for _, found = range runs.Items {
			if found.Spec.Type == runType && found.Status.Log != "" && !history.IsRunning(&found) {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("no %s has its log among %v", runType, runs.Items))
	})
	return found
}

func (s stage) tokenUser(name, role string) harness.Plugin {
	s.T.Helper()
	dir := s.T.TempDir()
	kubeconfig, err := harness.WriteKubeconfig(dir, config, s.User(name, role))
	s.Must(err)
	return harness.Plugin{Kubeconfig: kubeconfig, Namespace: s.Namespace, Dir: dir}
}
