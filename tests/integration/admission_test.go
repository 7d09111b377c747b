package integration

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func duplicateGroup(c *rayv1.RayCluster) {
	c.Spec.WorkerGroupSpecs = append(c.Spec.WorkerGroupSpecs, c.Spec.WorkerGroupSpecs[0])
}

func enableIngress(c *rayv1.RayCluster) { c.Spec.HeadGroupSpec.EnableIngress = new(true) }

func TestDuplicateGroupIsRefusedOnKubeRay14(t *testing.T) {
	p := ownPlatform(t, harness.KubeRay.At("v1.4.0").ClustersOnly())
	s := p.env(t)
	old := s.Cluster("from-before", duplicateGroup) // The CRD lets it through.
	p.start(t)
	s.Eventually(func() error {
		err := s.Client.Create(s.Ctx(), fixture.Cluster(s.Namespace, "demo", duplicateGroup), client.DryRunAll)
		if err == nil || !strings.Contains(err.Error(), `spec.workerGroupSpecs[1].groupName: Invalid value: "workers": worker group names must be unique`) {
			return errors.Join(errors.New("not refused as expected"), err)
		}
		return nil
	})
	s.Edit(old, func() { fixture.Suspended(old) })
	assert.ErrorContains(t, harness.Edit(s.Ctx(), s.Client, old, func() { duplicateGroup(old) }), "spec.workerGroupSpecs[2].groupName")

	// During an outage nothing new starts, but what runs can be changed and deleted.
	p.operator.Stop()
	assert.ErrorContains(t, s.Client.Create(s.Ctx(), fixture.Cluster(s.Namespace, "new")), "failed calling webhook")
	assert.ErrorContains(t, s.Client.Create(s.Ctx(), fixture.Pod(old, names.NodeWorker, "worker")), "pods.rayguard.io")
	s.Create(fixture.Pod(old, string(rayv1.RedisCleanupNode), "cleanup"))
	s.Edit(old, func() { old.Spec.Suspend = new(false) })
	s.Delete(old)
}

type warningList []string

func (w *warningList) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

func TestEveryProblemComesAtOnceForEachKind(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy(onAnyKubeRay)
	var warnings warningList
	config := rest.CopyConfig(p.Config)
	config.WarningHandler = &warnings
	user, err := harness.NewClient(config)
	s.Must(err)

	bad := fixture.Cluster(s.Namespace, "", enableIngress, fixture.Head(func(pod *corev1.PodSpec) { pod.HostNetwork = true }),
		func(c *rayv1.RayCluster) {
			c.GenerateName, c.Spec.WorkerGroupSpecs[0].MinReplicas = "demo-", new(int32(9))
		})
	for prefix, obj := range map[string]client.Object{
		"spec":                  bad,
		"spec.rayClusterSpec":   &rayv1.RayJob{ObjectMeta: bad.ObjectMeta, Spec: rayv1.RayJobSpec{Entrypoint: "true", RayClusterSpec: &bad.Spec}},
		"spec.rayClusterConfig": &rayv1.RayService{ObjectMeta: bad.ObjectMeta, Spec: rayv1.RayServiceSpec{RayClusterSpec: bad.Spec}},
	} {
		warnings = nil
		err := user.Create(s.Ctx(), obj)
		assert.ErrorContains(t, err, prefix+".workerGroupSpecs[0].minReplicas")
		assert.ErrorContains(t, err, prefix+".headGroupSpec.enableIngress")
		assert.Assert(t, len(err.Error()) < 600, err)
		assert.Assert(t, is.Contains(strings.Join(warnings, "\n"), prefix+".headGroupSpec.template.spec.hostNetwork"))
	}
	assert.ErrorContains(t, user.Create(s.Ctx(), &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: strings.Repeat("a", 48)}}), "at most 47")

	generated := s.Cluster("", func(c *rayv1.RayCluster) { c.GenerateName, c.Finalizers = "demo-", []string{"example.com/hold"} })
	s.Is(generated, isolated, "True")
	s.Delete(generated)
	s.Edit(generated, func() { enableIngress(generated); generated.Finalizers = nil })
	s.Gone(generated)
}

func TestKubeRaysSamplesGetNothingButTheToken(t *testing.T) {
	p := ownPlatform(t, harness.KubeRay, harness.OpenShift)
	s := p.env(t)
	dir, err := harness.ModuleDir(s.Ctx(), harness.KubeRayModule)
	s.Must(err)
	var files []string
	s.Must(filepath.WalkDir(filepath.Join(dir, "config", "samples"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".yaml" {
			files = append(files, path)
		}
		return err
	}))

	// The API server's own answer, before our webhooks exist, is what ours must not change.
	type sample struct {
		file         string
		sent, stored *unstructured.Unstructured
	}
	var samples []sample
	for _, file := range files {
		objects, err := harness.ReadObjects(file)
		s.Must(err)
		for _, obj := range objects {
			if obj.GroupVersionKind().Group != "ray.io" || !slices.Contains([]string{"RayCluster", "RayJob", "RayService"}, obj.GetKind()) {
				continue
			}
			obj.SetNamespace(s.Namespace)
			stored := obj.DeepCopy()
			s.Must(s.Client.Create(s.Ctx(), stored, client.DryRunAll))
			samples = append(samples, sample{filepath.Base(file), obj, stored})
		}
	}
	assert.Equal(t, len(samples), 90)

	p.start(t)
	s.Policy(fixture.NoTokenNeeded) // The plugin's test of these samples names those that the defaults refuse.
	testenv.GetIn[admissionv1.ValidatingWebhookConfiguration](s, "", "rayguard")
	s.Eventually(func() error {
		return testenv.Expect("validation is on", s.Client.Create(s.Ctx(), fixture.Cluster(s.Namespace, "probe", enableIngress), client.DryRunAll) != nil, true)
	})
	for _, sample := range samples {
		assert.NilError(t, s.Client.Create(s.Ctx(), sample.sent), sample.file)
		if sample.sent.GetKind() == "RayCluster" {
			s.Is(sample.sent, isolated, "")
			assert.Check(t, !strings.Contains("WriteFailed NameConflict", s.Is(sample.sent, ready, "").Reason), sample.file)
			s.Must(s.Client.Get(s.Ctx(), client.ObjectKeyFromObject(sample.sent), sample.sent))
		}
		for _, added := range []string{"authOptions", "rayVersion"} {
			if _, written := sample.stored.Object["spec"].(map[string]any)[added]; !written && sample.sent.GetKind() == "RayCluster" {
				unstructured.RemoveNestedField(sample.sent.Object, "spec", added)
			}
		}
		assert.Check(t, cmp.Diff(sample.stored.Object["spec"], sample.sent.Object["spec"]) == "", sample.file)
		s.Delete(sample.sent)
	}
}

func TestPodAdmissionAsksTheAPIServerOnlyWhenTheCacheLags(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy()
	cluster := s.Cluster("demo")
	s.Eventually(func() error {
		return testenv.Expect("the operator's last write, its event", eventsWith(s, "HeadNotReady"), 1)
	})
	p.settle(t, 0)
	requests := p.apiProxy.Mark()
	pod := fixture.Pod(cluster, names.NodeHead, "head")
	s.Must(s.Client.Create(s.Ctx(), pod, client.DryRunAll))
	assert.Assert(t, rayspec.HasCertificate(pod))
	assert.Assert(t, is.Len(about(requests()), 0))

	again := pod.DeepCopy()
	s.Must(s.Client.Create(s.Ctx(), again, client.DryRunAll))
	assert.DeepEqual(t, again.Spec, pod.Spec)

	stray := fixture.Pod(fixture.Cluster(s.Namespace, "absent"), names.NodeHead, "stray")
	stray.OwnerReferences = nil
	s.Create(stray)
	assert.Assert(t, is.Len(stray.Spec.InitContainers, 0))
}

func TestNewPodsFollowTheLiveOnes(t *testing.T) {
	p := openShift(t)
	s := p.env(t)
	cluster := s.Cluster("demo")
	head := newPod(s, cluster, names.NodeHead, "plain-head")
	policy := s.Policy(fixture.Certificates)
	assert.Assert(t, is.Contains(s.Is(cluster, tlsActive, "False/RestartRequired").Message, "plain-head"))
	s.Is(cluster, rayClient, "False/RestartRequired")
	owns(s, cluster, onRoutes)
	worker := newPod(s, cluster, names.NodeWorker, "plain-worker")
	assert.Assert(t, !rayspec.HasCertificate(worker))

	s.Delete(head)
	s.Delete(worker)
	s.Is(cluster, tlsActive, "True/Encrypted")
	assert.Assert(t, rayspec.HasCertificate(newPod(s, cluster, names.NodeHead, "head")))
	p.settle(t, 0)
	s.EditPolicy(policy, fixture.NoTLS)
	s.Is(cluster, tlsActive, "True/RestartRequired")
	assert.Assert(t, rayspec.HasCertificate(newPod(s, cluster, names.NodeWorker, "worker")))
	owns(s, cluster, sharedWithRelay)
	s.Eventually(func() error { return testenv.Expect("events", eventsWith(s, "RestartRequired"), 2) })
}
