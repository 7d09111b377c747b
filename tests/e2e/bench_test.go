//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// comparison runs the same cluster in three namespaces, which take turns. The first has no policy.
type comparison struct {
	stages []stage
	// values holds, for each figure, each stage's rounds.
	values map[string][][]float64
}

var compared = []string{"no policy", "default", "strict"}

func (c comparison) each(b *testing.B, rounds int, measure func(s stage, round int, record func(figure string, value float64))) {
	for round := range rounds {
		for i, outer := range c.stages {
			inner := *outer.Env
			inner.T = b
			measure(stage{&inner, outer.editor}, round, func(figure string, value float64) {
				if c.values[figure] == nil {
					c.values[figure] = make([][]float64, len(c.stages))
				}
				c.values[figure][i] = append(c.values[figure][i], value)
			})
		}
	}
	for _, figure := range slices.Sorted(maps.Keys(c.values)) {
		for i, values := range c.values[figure] {
			if values != nil {
				fmt.Printf("%s, %s: %s\n", figure, compared[i], harness.Spread(values))
			}
		}
	}
	clear(c.values)
}

// loggedAt is when a container wrote its first line, which is more exact than any time in a pod's status.
func (s stage) loggedAt(pod *corev1.Pod, container string) (first time.Time) {
	s.Must(harness.Wait(ctx, patience, func() error {
		log, err := kubectl("logs", "-n", pod.Namespace, pod.Name, "-c", container, "--timestamps")
		stamp, _, _ := strings.Cut(log, " ")
		if err == nil {
			first, err = time.Parse(time.RFC3339Nano, stamp)
		}
		if err != nil {
			time.Sleep(time.Second) // Asking more often would take CPU from what is measured.
		}
		return err
	}))
	return first
}

// remove waits until the pods and the proxy are gone, so that they take no CPU from the next turn.
func (s stage) remove(obj client.Object) {
	s.Must(admin.Delete(ctx, obj, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	s.Eventually(func() error {
		var pods corev1.PodList
		return errors.Join(admin.List(ctx, &pods, client.InNamespace(s.Namespace)), testenv.Expect("pods", len(pods.Items), 0))
	})
}

func BenchmarkPods(b *testing.B) {
	c := comparison{[]stage{newStage(b), newStage(b), newStage(b)}, map[string][][]float64{}}
	c.stages[1].Policy(fixture.Ingress)
	strict := c.stages[2].Policy(fixture.Ingress, c.stages[2].Strict)
	c.stages[2].PolicyIs(strict, ready, "True")
	// A policy adds Ray's token mode, so the first stage gets it too.
	headOnly := []fixture.Edit{fixture.Groups(0), runnable, fixture.TokenMode}

	b.Run("Start", func(b *testing.B) {
		c.each(b, 7, func(s stage, round int, record func(string, float64)) {
			created := time.Now()
			cluster := s.Cluster(fmt.Sprint("start-", round), append(headOnly, fixture.Head(func(pod *corev1.PodSpec) { pod.Containers[0].Command = []string{"echo started"} }))...)
			head := s.Pods(cluster, 1).Head()
			record("seconds until the head's container has started", s.loggedAt(head, "ray").Sub(created).Seconds())
			if rayspec.HasCertificate(head) {
				record("seconds until its certificate is issued", s.loggedAt(head, names.IssuerContainer).Sub(created).Seconds())
			}
			s.remove(cluster)
		})
	})

	b.Run("RayJob", func(b *testing.B) {
		c.each(b, 3, func(s stage, _ int, record func(string, float64)) {
			created := time.Now()
			job := s.succeeds(rayv1.RayJobSpec{RayClusterSpec: &fixture.Cluster("", "", headOnly...).Spec, SubmitterPodTemplate: submitter()})
			record("seconds until a RayJob has succeeded", time.Since(created).Seconds())
			for _, condition := range s.Pods(testenv.Get[rayv1.RayCluster](s.Env, job.Status.RayClusterName), 1).Head().Status.Conditions {
				if condition.Type == corev1.PodReady {
					record("seconds until its head is ready", condition.LastTransitionTime.Sub(created).Seconds())
				}
			}
			if started := job.Status.RayJobStatusInfo.StartTime; started != nil {
				record("seconds until Ray has its job", started.Sub(created).Seconds())
			}
			s.remove(job)
			s.Gone(job)
		})
	})

	b.Run("Rates", func(b *testing.B) {
		c.each(b, 1, func(s stage, _ int, record func(string, float64)) {
			cluster := s.Cluster("rates", runnable, fixture.TokenMode)
			script, err := os.ReadFile(testdata("work", "rates.py"))
			head := s.up(cluster, 2).Head()
			s.Must(errors.Join(err, put(head, "/tmp/rates.py", string(script))))
			for range 3 {
				var tasks, mebibytes float64
				_, rates, _ := strings.Cut(s.sh(head, "python /tmp/rates.py"), "rates:")
				_, err := fmt.Sscan(rates, &tasks, &mebibytes)
				s.Must(err)
				record("tasks a second", tasks)
				record("MiB a second in objects of 20 MiB", mebibytes)
			}
			s.remove(cluster)
		})
	})
}
