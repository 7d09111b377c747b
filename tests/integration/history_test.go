package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// lab is a cluster with a job API, behind a Shared proxy whose way to the API server the test can break.
type lab struct {
	caller
	platform *platform
	cluster  *rayv1.RayCluster
	ray      *fixture.JobAPI
	front    *harness.APIProxy
	user     string
}

func newLab(t *testing.T, p *platform, edits ...fixture.PolicyEdit) *lab {
	s := p.env(t)
	s.Policy(append(edits, fixture.Ingress)...)
	l := &lab{platform: p, ray: fixture.NewJobAPI(), front: must(p.NewAPIProxy()), user: s.User("alice", userRole)}
	server, port := harness.ServeApp(l.ray)
	t.Cleanup(server.Close)
	l.cluster = s.Cluster("demo", fixture.Param("dashboard-port", fmt.Sprint(port)))
	runningHead(s, p, l.cluster)
	l.caller = caller{s: s, url: s.Access(l.cluster).Status.DashboardURL}
	l.startProxy()
	return l
}

func (l *lab) startProxy() {
	l.proxy = must(l.platform.RunProxy(l.s.Ctx(), l.front.Config, sharedProxyOf(l.s)))
	l.s.T.Cleanup(l.proxy.Stop)
	l.gets(200, "GET", "/api/version", l.user)
}

func (l *lab) submits(status int, credential, job string) string {
	l.s.T.Helper()
	answer := must(harness.Fetch(l.s.Ctx(), l.proxy.HTTP, "POST", l.url+"/api/jobs/", credential, job))
	assert.Equal(l.s.T, answer.Status, status, answer.Body)
	return answer.Body
}

func storedRuns(s *testenv.Env) []v1alpha1.RayRun {
	s.T.Helper()
	var runs v1alpha1.RayRunList
	s.Must(s.Client.List(s.Ctx(), &runs, client.InNamespace(s.Namespace)))
	return runs.Items
}

// runOf waits for the record of a job or RayJob to match pattern, as JSON.
func runOf(s *testenv.Env, name, pattern string) (found v1alpha1.RayRun) {
	s.T.Helper()
	eventuallyMatches(s, pattern, func() string {
		for _, found = range storedRuns(s) {
			if found.Spec.SubmissionID == name || found.Spec.RayJob == name {
				found.ManagedFields = nil
				return string(must(json.Marshal(found)))
			}
		}
		return ""
	})
	return found
}

func TestRecordOutlivesItsProxyAndItsCluster(t *testing.T) {
	p := plain(t)
	bucket := must(harness.StartS3(t.Context(), t.TempDir(), "127.0.0.1"))
	t.Cleanup(bucket.Kill)
	p.env(t).Create(bucket.Secret())
	l := newLab(t, p, func(spec *v1alpha1.RayGuardPolicySpec) { spec.History.Archive = bucket.Archive })
	s := l.s
	keysWork(s)
	maker := p.pluginAs(t, s, userRole)
	secret := maker.createsKey("ci", "--for", "demo", "--access", "Run")
	l.gets(200, "GET", "/api/version", secret)

	l.submits(200, l.user, `{"submission_id": "fails", "entrypoint": "python \u001b[2J<b>train.py --token hf_verysecret",
		"runtime_env": {"working_dir": "https://me:password@files.example/a.zip?signature=1", "env_vars": {"HF_TOKEN": "hf_verysecret"}}}`)
	l.submits(200, secret, `{"submission_id": "stopped"}`)
	l.submits(200, l.user, `{"submission_id": "lost"}`)
	l.submits(200, l.user, `{"submission_id": "typo", "runtime_env": {"env_vars": {"N": 1}}}`)
	l.ray.End("typo", "FAILED", "env_vars must be of type Dict[str, str]")
	runOf(s, "typo", `"Failed".*must be of type`)
	l.gets(200, "POST", "/api/jobs/stopped/stop", s.User("bob", userRole))
	l.gets(200, "DELETE", "/api/jobs/stopped", l.user)
	must(harness.Fetch(t.Context(), l.proxy.HTTP, "PUT", l.url+"/api/serve/applications/", l.user, `{"applications": [{"import_path": "shop:app"}]}`))
	runOf(s, "stopped", `"key":"ci".*"outcome":"Stopped".*"stoppedBy":"\S+:bob","deletedBy":"\S+:alice"`)

	l.front.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/rayruns") {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		next.ServeHTTP(w, r)
	})
	assert.Check(t, is.Contains(l.submits(503, l.user, `{"submission_id": "unrecorded"}`), "record"))
	assert.DeepEqual(t, l.ray.IDs(), []string{"fails", "lost", "typo"})
	l.front.Intercept(nil)

	l.proxy.Stop() // It writes its counts and its lines.
	l.ray.End("fails", "FAILED", "Traceback\nValueError: hf_verysecret is not valid")
	l.startProxy()
	l.gets(200, "GET", "/api/version", secret)
	failed := runOf(s, "fails", `"workingDir":"https://files.example/a.zip","variables":\["HF_TOKEN"\].*"Failed".*ValueError: \(hidden\).*"logURL"`)
	s.Delete(l.cluster)
	runOf(s, "lost", `"outcome":"Unknown".*went before`)

	viewer, stranger := p.pluginAs(t, s, viewerRole), p.pluginAs(t, p.env(t), "cluster-admin")
	var caFlag string
	viewer.Env, caFlag = router(s, p, l.proxy)
	table := viewer.gets(0, `:alice +demo +Failed +python \^\[\[2J<b>train.py --token \(hidden\) +ValueError.*records go back to.*--direct`, "history").Stdout
	assert.Check(t, is.Regexp(`Deployed +shop:app`, table))
	viewer.gets(0, "No such run", "history", "--user", "nobody")
	viewer.gets(2, "use one of .*Failed", "history", "--outcome", "Faild")
	viewer.gets(0, `"submissionID": "lost"`, "history", "demo", "--outcome", "unknown", "--since", "7d", "-o", "json")
	viewer.gets(0, "^this is job-driver-fails.log$", "history", "logs", failed.Name, caFlag)
	stranger.gets(1, "forbidden", "history", "-n", s.Namespace)

	home := caller{s, l.proxy, strings.TrimSuffix(failed.Status.LogURL, history.LogPath(&failed))}
	page, outsider := history.PagePath+"?q=train&namespace="+s.Namespace, p.env(t).User("outsider", userRole)
	shown := home.gets(200, "GET", page, l.user).Body
	assert.Check(t, strings.Contains(shown, "&lt;b&gt;train.py") && !strings.Contains(shown, "shop:app"), shown)
	assert.Check(t, !strings.Contains(home.gets(200, "GET", page, outsider).Body, "alice"))
	assert.Equal(t, home.gets(404, "GET", history.LogPath(&failed), outsider).Body, home.gets(404, "GET", history.LogPath(&failed)+"x", outsider).Body)

	l.proxy.Stop()
	maker.gets(0, `ci +since \S+ +[3-9] `, "key", "usage")
	assert.Check(t, is.Contains(must(bucket.Read(t.Context(), "audit")), `"submission_id":"fails"`))
	archived := must(bucket.Read(t.Context(), "runs"))
	assert.Check(t, strings.Contains(archived, failed.Name) && !strings.Contains(archived, "verysecret"), archived)
}

func TestEveryJobThatReachedRayHasARecordThoughProxiesAreKilled(t *testing.T) {
	p := ownPlatform(t, rayClusters())
	p.start(t)
	l := newLab(t, p, func(spec *v1alpha1.RayGuardPolicySpec) { spec.History.MaxPerNamespace = new(int32(10_000)) })
	const submissions, callers = 2000, 8
	random := rand.New(rand.NewPCG(38, 0))
	var sent atomic.Int32
	for len(l.ray.IDs()) < submissions {
		killAt := sent.Load() + 200 + random.Int32N(400)
		var group sync.WaitGroup
		for range callers {
			group.Go(func() {
				for !l.proxy.Ended() {
					if sent.Add(1) == killAt {
						l.proxy.Kill()
					}
					_, _ = harness.Fetch(t.Context(), l.proxy.HTTP, "POST", l.url+"/api/jobs/", l.user, "{}")
				}
			})
		}
		group.Wait()
		l.startProxy()
	}
	l.proxy.Stop()

	unrecorded := sets.New(l.ray.IDs()...)
	for _, run := range storedRuns(l.s) {
		unrecorded.Delete(run.Spec.SubmissionID)
	}
	assert.Check(t, is.Len(unrecorded, 0))
}

func TestFloodLeavesItsNumbersAndTheEarlierEvidence(t *testing.T) {
	p := plain(t)
	l := newLab(t, p, func(spec *v1alpha1.RayGuardPolicySpec) { spec.History.MaxPerNamespace = new(int32(5)) })
	s, flooder := l.s, l.s.User("flooder", userRole)
	l.gets(200, "GET", "/api/version", flooder)
	l.submits(200, l.user, `{"submission_id": "evidence"}`)
	for range 30 {
		l.submits(200, flooder, "{}")
	}
	s.Eventually(func() error {
		var own, counted int64
		for _, run := range storedRuns(s) {
			if run.Spec.Type != v1alpha1.RunSummary {
				own++
			}
			for _, count := range run.Status.Counts {
				counted += count.Count
			}
		}
		return testenv.Expect("the records, and the counted runs", fmt.Sprint(own, counted), "5 26")
	})
	evidence := runOf(s, "evidence", ":alice")
	p.pluginAs(t, s, viewerRole).gets(0, `:flooder +\d+ runs past the limit`, "history")

	admin := p.tenant(s, "admin")
	const refusal = "only rayguard writes and deletes its records"
	s.Eventually(func() error { return testenv.Expect("refused", admin.user.Delete(t.Context(), &evidence) != nil, true) })
	assert.Check(t, is.ErrorContains(admin.user.Delete(t.Context(), &evidence), refusal))
	assert.Check(t, is.ErrorContains(edits(admin, &evidence, func(run *v1alpha1.RayRun) { run.Spec.User = "bob" }), refusal))
	assert.Check(t, is.ErrorContains(admin.user.Create(t.Context(), history.New(s.Namespace, evidence.Spec, history.Env{})), refusal))
	assert.Check(t, is.ErrorContains(admin.user.DeleteAllOf(t.Context(), &evidence, client.InNamespace(s.Namespace)), refusal))

	l.proxy.Stop()
	s.EditPolicy(testenv.GetIn[v1alpha1.RayGuardPolicy](s, "", s.Namespace), func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.History.KeepFor = &metav1.Duration{Duration: time.Second}
	})
	s.Gone(&evidence)
}

func TestRayJobLeadsBackToItsCreator(t *testing.T) {
	p := withKubeRay(t)
	s := p.env(t)
	s.Policy()
	_, alice := p.certificateUser(s, "alice", "cluster-admin")
	_, bob := p.certificateUser(s, "bob", "cluster-admin")
	job := &rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "train", Annotations: map[string]string{names.AnnotationCreatedBy: "bob"}},
		Spec:       rayv1.RayJobSpec{Entrypoint: "python train.py", RayClusterSpec: &fixture.Cluster("", "", fixture.Groups(0)).Spec},
	}
	s.Eventually(func() error { return alice.Create(t.Context(), job) })
	assert.Equal(t, job.Annotations[names.AnnotationCreatedBy], "alice")
	for _, annotations := range []map[string]string{nil, {names.AnnotationCreatedBy: "bob"}} {
		s.Eventually(func() error { return harness.Edit(t.Context(), bob, job, func() { job.Annotations = annotations }) })
		assert.Equal(t, job.Annotations[names.AnnotationCreatedBy], "alice")
	}
	run := runOf(s, "train", `"user":"alice".*"cluster":"train-.*"entrypoint":"python train.py".*"Running"`)
	cluster := testenv.Get[rayv1.RayCluster](s, run.Spec.Cluster)
	defer s.Delete(cluster)
	assert.Equal(t, cluster.Annotations[names.AnnotationCreatedBy], "alice")

	forged := fixture.Cluster(s.Namespace, "forged", fixture.Annotation(names.AnnotationCreatedBy, "alice"))
	forged.OwnerReferences = slices.Clone(cluster.OwnerReferences)
	forged.OwnerReferences[0].BlockOwnerDeletion = nil
	_, editor := p.certificateUser(s, "editor", "making-clusters")
	s.Create(&rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "making-clusters"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{"ray.io"}, Resources: []string{"*"}, Verbs: []string{"*"}}},
	})
	eventuallyMatches(s, "must be the user who creates", func() string { return fmt.Sprint(editor.Create(t.Context(), forged.DeepCopy(), client.DryRunAll)) })

	s.Edit(job, func() { job.Spec.Entrypoint = "python other.py" })
	runOf(s, "train", `"entrypoint":"python train.py".*"editedTo":"python other.py"`)
	s.Edit(job, func() { job.Spec.ActiveDeadlineSeconds = new(int32(1)) })
	runOf(s, "train", `"outcome":"Failed".*DeadlineExceeded`)
	viewer := p.pluginAs(t, s, viewerRole)
	s.Delete(job)
	viewer.gets(3, `^\S+/rayjob/train has ended: Failed: .*Created by +alice`, "status", "rayjob/train", "--wait")
}

func TestRecordEndsWhenItsProxyIsRemoved(t *testing.T) {
	l := newLab(t, plain(t))
	l.submits(200, l.user, `{"submission_id": "long"}`)
	l.proxy.Stop()
	l.s.Delete(testenv.GetIn[v1alpha1.RayGuardPolicy](l.s, "", l.s.Namespace))
	runOf(l.s, "long", `"Unknown".*proxy was removed`)
}
