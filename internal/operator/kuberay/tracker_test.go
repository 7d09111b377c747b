package kuberay

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/jobrights"
)

var (
	operator = account{Namespace: "kuberay", Name: "operator"}
	impostor = account{Namespace: "tenant", Name: "default"}
	yes      = answer{given: true, allowed: true, due: time.Now().Add(time.Hour)}
	no       = answer{given: true, due: time.Now().Add(time.Hour)}
)

func TestWhoIsTrusted(t *testing.T) {
	for name, c := range map[string]struct {
		candidates map[account]*candidate
		namespace  namespaceState
		want       plan.KubeRay
		questions  int
	}{
		"no pod has the label": {want: plan.KubeRay{Settled: true}},
		"an account that was not asked about yet": {
			candidates: map[account]*candidate{operator: {}},
			questions:  1,
		},
		"an account with rights everywhere": {
			candidates: map[account]*candidate{operator: {everywhere: yes, usesAPIServer: true}},
			want:       plan.KubeRay{Namespaces: []string{"kuberay"}, Settled: true, UsesAPIServer: true},
		},
		"an impostor that the namespace does not bind costs no question": {
			candidates: map[account]*candidate{impostor: {everywhere: no, usesAPIServer: true}},
			want:       plan.KubeRay{Settled: true},
		},
		"an account whose whole namespace is bound is asked about": {
			candidates: map[account]*candidate{operator: {everywhere: no}},
			namespace:  namespaceState{bound: sets.New(account{Namespace: "kuberay", Name: jobrights.AnyAccount}), local: map[account]*answer{}},
			questions:  1,
		},
		"an account whose binding has gone": {
			candidates: map[account]*candidate{operator: {everywhere: no}},
			namespace:  namespaceState{local: map[account]*answer{operator: &yes}},
			want:       plan.KubeRay{Settled: true},
		},
		"an account with rights in this namespace": {
			candidates: map[account]*candidate{operator: {everywhere: no}, impostor: {everywhere: no}},
			namespace:  namespaceState{bound: sets.New(operator, impostor), local: map[account]*answer{operator: &yes, impostor: &no}},
			want:       plan.KubeRay{Namespaces: []string{"kuberay"}, Settled: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			tracker := &Tracker{synced: true, candidates: c.candidates, namespaces: map[string]*namespaceState{"team": &c.namespace}}
			tracker.evaluate(&c.namespace)
			assert.DeepEqual(t, c.namespace.KubeRay, c.want)
			assert.Check(t, is.Len(tracker.dueQuestions(time.Now()), c.questions))
			assert.Check(t, !tracker.evaluate(&c.namespace), "the same answer counts as a change")
		})
	}
}

func TestFlagThatSendsCallsThroughTheAPIServer(t *testing.T) {
	for flag, want := range map[string]bool{"--use-kubernetes-proxy": true, "-use-kubernetes-proxy=true": true, "--use-kubernetes-proxy=false": false, "--other": false} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Args: []string{flag}}}}}
		assert.Check(t, usesAPIServer(pod) == want, flag)
	}
}

func TestARefusedAccountIsAskedAboutEverLessOften(t *testing.T) {
	var s answer
	var waits []time.Duration
	for range 4 {
		s.record(false, time.Now(), 10*time.Second)
		waits = append(waits, s.wait)
	}
	assert.DeepEqual(t, waits, []time.Duration{2 * time.Second, 4 * time.Second, 8 * time.Second, 10 * time.Second})
}
