package directory_test

import (
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	given "github.com/rayguard/rayguard/tests/planfixture"
)

// scene is what exists for one target, which is named demo.
type scene struct {
	parent  client.Object
	cluster fixture.Edit
	head    *corev1.PodStatus
}

// pageOf takes the objects through the operator's cache and plan, and then through the proxy's directory.
func (s scene) pageOf(t *testing.T) page.Page {
	withLogs := func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Dashboard.LogsURL = "https://logs.example/?q={kind}/{name}"
	}
	var pods []*corev1.Pod
	in := given.Cluster(t, given.Policy(fixture.Shared, withLogs), given.SharedProxy, func(in *plan.ClusterInput) {
		if s.cluster != nil {
			s.cluster(in.Ray)
		}
		if s.head != nil {
			head := fixture.Pod(in.Ray, names.NodeHead, "head")
			head.Status = *s.head
			pods = append(pods, head)
			in.Pods = rayspec.Pods{rayspec.TrimPod(head)}
		}
	}, given.Trimmed)
	var stages []plan.Stage
	if s.cluster != nil {
		stages = plan.Cluster(in).Stages
	}
	target := rayspec.TargetOf(in.Ray)
	if s.parent != nil {
		s.parent.SetNamespace(in.Ray.Namespace)
		s.parent.SetName("demo")
		target = rayspec.TargetOf(s.parent)
		addresses, _ := plan.Addresses(plan.AddressInput{Operator: in.Operator, Target: target, Object: s.parent, Settings: in.Settings})
		stages = append(stages, addresses...)
	}
	var sites []*v1alpha1.RayGuardSite
	for _, stage := range stages {
		for _, obj := range stage.Ensure {
			if site, isSite := obj.(*v1alpha1.RayGuardSite); isSite {
				sites = append(sites, site)
			}
		}
	}
	backend, found := directory.Holding(sites, pods...).LookupTarget(target)
	assert.Assert(t, found)
	return page.Down(backend)
}

func job(status rayv1.RayJobStatus, mode rayv1.JobSubmissionMode) client.Object {
	return rayspec.TrimJob(&rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Name: "demo"}, Spec: rayv1.RayJobSpec{SubmissionMode: mode}, Status: status})
}

func failedJob(reason rayv1.JobFailedReason, dashboard string) client.Object {
	return job(rayv1.RayJobStatus{JobDeploymentStatus: rayv1.JobDeploymentStatusFailed, Reason: reason, Message: "its words", DashboardURL: dashboard}, "")
}

func serviceThatIs(reason rayv1.RayServiceConditionReason) client.Object {
	ready := metav1.Condition{Type: string(rayv1.RayServiceReady), Status: metav1.ConditionFalse, Reason: string(reason), Message: "its words"}
	return rayspec.TrimService(&rayv1.RayService{Status: rayv1.RayServiceStatuses{Conditions: []metav1.Condition{ready}}})
}

func waitingFor(reason string) *corev1.PodStatus {
	return &corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}}
}

func podCondition(condition corev1.PodCondition) *corev1.PodStatus {
	return &corev1.PodStatus{PodIP: "192.0.2.1", Conditions: []corev1.PodCondition{condition}}
}

func TestEveryStateHasATruePageWithANextStep(t *testing.T) {
	const (
		notStarted, starting, failing = "has not started", "is starting", "is not coming up"
		suspended, ended              = "is suspended", "has ended"
		describeHead, describeJob     = "kubectl describe pod", "kubectl describe rayjob/demo"
		submittersLog                 = "kubectl logs job/demo"
	)
	exists := func(*rayv1.RayCluster) {}
	underQuota := func(c *rayv1.RayCluster) {
		c.Status.Conditions = []metav1.Condition{{Type: string(rayv1.RayClusterReplicaFailure), Status: metav1.ConditionTrue, Reason: "FailedCreateHeadPod"}}
	}
	jobIs := func(status rayv1.JobDeploymentStatus) client.Object {
		return job(rayv1.RayJobStatus{JobDeploymentStatus: status}, "")
	}
	running := job(rayv1.RayJobStatus{JobDeploymentStatus: rayv1.JobDeploymentStatusRunning, RayClusterName: "demo"}, "")
	completed := func(status rayv1.JobStatus, mode rayv1.JobSubmissionMode) client.Object {
		return job(rayv1.RayJobStatus{JobDeploymentStatus: rayv1.JobDeploymentStatusComplete, JobStatus: status}, mode)
	}
	rejected := job(rayv1.RayJobStatus{JobDeploymentStatus: rayv1.JobDeploymentStatusValidationFailed, Reason: rayv1.ValidationFailed, Message: "its words"}, "")
	for name, c := range map[string]struct {
		scene
		title, message, step string
	}{
		"a cluster without a head":       {scene{cluster: exists}, notStarted, "check that KubeRay runs", "kubectl describe raycluster/demo"},
		"a head that a quota refuses":    {scene{cluster: underQuota}, failing, "FailedCreateHeadPod", "kubectl describe raycluster/demo"},
		"a head that is being created":   {scene{cluster: exists, head: waitingFor("ContainerCreating")}, starting, "not ready yet", describeHead},
		"a head that crashes":            {scene{cluster: exists, head: waitingFor("CrashLoopBackOff")}, failing, "CrashLoopBackOff", describeHead},
		"a head without an image":        {scene{cluster: exists, head: waitingFor("ImagePullBackOff")}, failing, "ImagePullBackOff", describeHead},
		"a head that was evicted":        {scene{cluster: exists, head: &corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted"}}, failing, "Evicted", describeHead},
		"a head that fits no node":       {scene{cluster: exists, head: podCondition(corev1.PodCondition{Type: corev1.PodScheduled, Reason: "Unschedulable"})}, failing, "Unschedulable", describeHead},
		"a ready head that is silent":    {scene{cluster: exists, head: podCondition(corev1.PodCondition{Type: corev1.PodReady, Status: "True"})}, "is not answering", "may have failed", "kubectl rayguard status"},
		"a suspended cluster":            {scene{cluster: fixture.Suspended}, suspended, "resume it", "kubectl patch raycluster/demo"},
		"a cluster that runs elsewhere":  {scene{cluster: func(c *rayv1.RayCluster) { c.Spec.ManagedBy = new("kueue.x-k8s.io/multikueue") }}, "runs elsewhere", "another controller", "kubectl describe"},
		"a new job":                      {scene{parent: jobIs(rayv1.JobDeploymentStatusNew)}, notStarted, "no head pod", describeJob},
		"a job that is retried":          {scene{parent: jobIs(rayv1.JobDeploymentStatusRetrying)}, notStarted, "no head pod", describeJob},
		"a suspended job":                {scene{parent: jobIs(rayv1.JobDeploymentStatusSuspended)}, suspended, "queue", "kubectl patch rayjob/demo"},
		"a job whose head crashes":       {scene{parent: running, cluster: exists, head: waitingFor("CrashLoopBackOff")}, failing, "CrashLoopBackOff", describeHead},
		"a job on a suspended cluster":   {scene{parent: running, cluster: fixture.Suspended}, suspended, "resume it", "kubectl patch raycluster/demo"},
		"a job that succeeded":           {scene{parent: completed(rayv1.JobStatusSucceeded, "")}, ended, "Succeeded", submittersLog},
		"a job that was stopped":         {scene{parent: completed(rayv1.JobStatusStopped, "")}, ended, "Stopped", submittersLog},
		"a job without a submitter":      {scene{parent: completed(rayv1.JobStatusSucceeded, rayv1.HTTPMode)}, ended, "No pod outside", describeJob},
		"a job whose code failed":        {scene{parent: failedJob(rayv1.AppFailed, "head:8265")}, ended, "reason is AppFailed. Its output", submittersLog},
		"a job that ran out of time":     {scene{parent: failedJob(rayv1.DeadlineExceeded, "head:8265")}, ended, "DeadlineExceeded: its words", submittersLog},
		"the same before its head began": {scene{parent: failedJob(rayv1.DeadlineExceeded, "")}, ended, "its words. It never ran", describeJob},
		"a rejected job":                 {scene{parent: rejected}, ended, "ValidationFailed: its words. It never ran", describeJob},
		"a new service":                  {scene{parent: serviceThatIs(rayv1.RayServiceInitializing)}, notStarted, "no head pod", "kubectl describe rayservice/demo"},
		"a rejected service":             {scene{parent: serviceThatIs(rayv1.RayServiceValidationFailed)}, failing, "ValidationFailed: its words", "kubectl describe rayservice/demo"},
		"a service that timed out":       {scene{parent: serviceThatIs(rayv1.RayServiceInitializingTimeout)}, failing, "InitializingTimeout", "kubectl describe rayservice/demo"},
		"a suspended service":            {scene{parent: rayspec.TrimService(&rayv1.RayService{Spec: rayv1.RayServiceSpec{Suspend: true}})}, suspended, "resume it", "kubectl patch rayservice/demo"},
	} {
		t.Run(name, func(t *testing.T) {
			shown := c.pageOf(t)
			assert.Check(t, is.Contains(shown.Title, c.title))
			assert.Check(t, is.Contains(shown.Message, c.message))
			assert.Check(t, is.Contains(shown.Detail, c.step))
			if c.title == ended && !strings.Contains(c.message, "never ran") {
				assert.DeepEqual(t, shown.Links, []page.Link{{Text: "Its logs in the log store", URL: "https://logs.example/?q=RayJob/demo"}})
			}
		})
	}
}
