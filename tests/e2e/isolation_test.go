//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/reachcases"
	"github.com/rayguard/rayguard/tests/testenv"
)

// openFrom returns those of ports on target that accept a connection from source. It tries them all at once.
func openFrom(source, target *corev1.Pod, ports string) (string, error) {
	open, err := in(source, "", fmt.Sprintf("for port in %s; do timeout 3 bash -c \"</dev/tcp/%s/$port\" 2>/dev/null && echo $port & done; wait", ports, target.Status.PodIP))
	found := slices.DeleteFunc(strings.Fields(ports), func(port string) bool { return !slices.Contains(strings.Fields(open), port) })
	return strings.Join(found, " "), err
}

func TestReachModelAgreesWithRealConnections(t *testing.T) {
	inParallel(t)
	s, elsewhere := newStage(t), stageOn(t)
	defer s.saveLogs()
	callers := reachcases.Callers(s.Namespace, elsewhere.Namespace)
	namespace := testenv.GetIn[corev1.Namespace](s.Env, "", elsewhere.Namespace)
	s.Edit(namespace, func() { maps.Copy(namespace.Labels, callers[2].NamespaceLabels) })
	target := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "target", Labels: reachcases.TargetLabels}, Spec: idle()}
	target.Spec.Containers[0].Ports = reachcases.TargetPorts
	target.Spec.Containers[0].Command = []string{"bash", "-c", "for port in 7001 7002 7003; do python -m http.server $port & done; wait"}
	s.Create(target)
	var pods []*corev1.Pod
	for _, caller := range callers {
		pods = append(pods, s.neighbour(caller.Namespace, caller.Labels))
	}
	s.running(append(pods, target)...)
	for i := range callers {
		callers[i].Address = netip.MustParseAddr(pods[i].Status.PodIP)
	}
	s.reaches(pods[0], target, "7001 7002 7003", "7001 7002 7003")

	for _, c := range reachcases.All {
		s.sub(c.Name, func(_ *testing.T, s stage) {
			network := reach.Network{Policies: c.Policies(callers)}
			for _, policy := range network.Policies {
				s.Create(policy)
			}
			predicted := reachcases.Describe(func(caller int, port int32) bool {
				return network.Allows(callers[caller].Source(), isolation.PodOf(target), port)
			})
			if c.Name == "a name that no port has" { // The sandbox's kube-router opens every port instead, as the security model says.
				predicted = "gateway:123 neighbour:123"
			}
			s.Eventually(func() error {
				open := make([]string, len(pods))
				var trying errgroup.Group
				for i, pod := range pods {
					trying.Go(func() (err error) {
						open[i], err = openFrom(pod, target, "7001 7002 7003")
						return err
					})
				}
				err := trying.Wait()
				seen := reachcases.Describe(func(caller int, port int32) bool { return strings.Contains(open[caller], fmt.Sprint(port)) })
				return errors.Join(err, testenv.Expect("who reaches the target", seen, predicted))
			})
		})
	}
}

// One head, whose command turns TLS off and which takes long to end, serves all these.
func TestHeadIsJudgedByWhatItDoesUntilItHasEnded(t *testing.T) {
	inParallel(t)
	s := newStage(t)
	defer s.saveLogs()
	s.Policy(fixture.Ingress, fixture.Certificates)
	cluster := s.Cluster("demo", fixture.Groups(0), runnable, fixture.Command("export RAY_USE_TLS=0"), fixture.Head(func(pod *corev1.PodSpec) {
		pod.TerminationGracePeriodSeconds = new(int64(150))
		pod.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{
			Command: []string{"bash", "-c", "until [ -e /tmp/end ]; do sleep 0.2; done"},
		}}}
	}))
	head := s.up(cluster, 1).Head()
	insider := s.neighbour(s.Namespace, map[string]string{names.LabelRayCluster: cluster.Name})
	s.running(insider)

	s.sub("CommandThatTurnsTLSOffOpensNothing", func(_ *testing.T, s stage) {
		s.Is(cluster, tlsActive, "False/TLSRefused")
		s.reaches(insider, head, headPorts, headPorts)
		s.reaches(laptop, head, headPorts, "")
		s.grant(s.Namespace, "notebook")
		s.runsATask(s.notebook("notebook", cluster.Name), "")
	})
	s.sub("IsolationOutlastsTheCluster", func(t *testing.T, s stage) {
		isolating := testenv.Get[networkingv1.NetworkPolicy](s.Env, names.Of(cluster).HeadPolicy())
		s.Delete(cluster)
		s.Gone(&v1alpha1.RayAccess{ObjectMeta: cluster.ObjectMeta})
		s.Eventually(func() error {
			now := testenv.Get[networkingv1.NetworkPolicy](s.Env, isolating.Name)
			return testenv.Expect("the garbage collector has been there", now.UID == isolating.UID && metav1.GetControllerOf(now) == nil, true)
		})
		s.reaches(insider, head, headPorts, headPorts)
		open, err := openFrom(laptop, head, headPorts)
		assert.Assert(t, err == nil && open == "", "%s is open (%v)", open, err)

		_, _ = in(head, "", "touch /tmp/end") // The pod may end before the command does.
		s.Gone(head)
		s.Gone(isolating)
	})
}
