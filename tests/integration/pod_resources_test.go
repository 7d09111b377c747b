package integration

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/testenv"
)

func oneOf[T any](draw *rand.Rand, choices ...T) T { return choices[draw.IntN(len(choices))] }

func cpuAndMemory(draw *rand.Rand, choices ...string) corev1.ResourceList {
	cpu, memory, _ := strings.Cut(oneOf(draw, choices...), " ")
	if cpu == "" {
		return nil
	}
	return corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory)}
}

// drawLimitRange leaves a pod's maximum room for one more container. Without that, nothing can be added to it.
func drawLimitRange(draw *rand.Rand) []corev1.LimitRangeItem {
	return []corev1.LimitRangeItem{{
		Type:                 corev1.LimitTypeContainer,
		Min:                  cpuAndMemory(draw, "", "100m 90Mi", "300m 200Mi"),
		Max:                  cpuAndMemory(draw, "", "", "300m 256Mi", "2 4Gi"),
		MaxLimitRequestRatio: cpuAndMemory(draw, "", "", "1 1", "3 1500m"),
	}, {
		Type: corev1.LimitTypePod,
		Max:  cpuAndMemory(draw, "", "", "2300m 2300Mi"),
	}}
}

func drawResources(draw *rand.Rand, pod *corev1.PodSpec) {
	limits := cpuAndMemory(draw, "", "300m 256Mi", "300m 256Mi", "2 2Gi")
	pod.Containers[0].Resources = corev1.ResourceRequirements{Limits: limits, Requests: oneOf(draw, limits, cpuAndMemory(draw, "", "300m 200Mi"))}
	if ofPod := cpuAndMemory(draw, "", "", "300m 256Mi", "2 2Gi"); ofPod != nil {
		pod.Resources = oneOf(draw, &corev1.ResourceRequirements{Limits: ofPod}, &corev1.ResourceRequirements{Requests: ofPod, Limits: ofPod})
	}
	pod.Containers[0].SecurityContext = oneOf(draw, nil, &corev1.SecurityContext{RunAsUser: new(int64(1000))})
	if pod.Containers[0].SecurityContext != nil {
		security := pod.Containers[0].SecurityContext
		security.RunAsNonRoot, security.AllowPrivilegeEscalation = new(true), new(false)
		security.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
		security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
}

func TestPodThatIsAdmittedWithoutOurPatchIsAdmittedWithIt(t *testing.T) {
	p := plain(t)
	draw := rand.New(rand.NewPCG(40, 0))
	policy := p.env(t).Policy(func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.NamespaceSelector = metav1.LabelSelector{MatchLabels: map[string]string{"limited": "true"}}
	})
	admitted := 0
	for range 20 {
		s := p.env(t)
		ranges := &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "drawn"}, Spec: corev1.LimitRangeSpec{Limits: drawLimitRange(draw)}}
		s.Create(ranges)
		namespace := testenv.GetIn[corev1.Namespace](s, "", s.Namespace)
		level := oneOf(draw, "privileged", "baseline", "restricted")
		s.Edit(namespace, func() {
			namespace.Labels = map[string]string{"limited": "true", "pod-security.kubernetes.io/enforce": level}
		})
		cluster := s.Cluster("demo")
		s.KeepToken(cluster, "token")
		s.Eventually(func() error { return testenv.Expect("the policy", s.Access(cluster).Status.Policy, policy.Name) })
		for range 25 {
			pod := oneOf(draw, fixture.Pod(cluster, names.NodeHead, "pod"), fixture.Pod(cluster, names.NodeWorker, "pod"), fixture.Connected(s.Namespace, "default", "demo"))
			drawResources(draw, &pod.Spec)
			without := pod.DeepCopy()
			without.Labels, without.Annotations = nil, nil
			if s.Client.Create(t.Context(), without, client.DryRunAll) != nil {
				continue
			}
			admitted++
			err := s.Client.Create(t.Context(), pod, client.DryRunAll)
			assert.Check(t, err, "%s\n%s", must(json.Marshal(ranges.Spec)), must(json.Marshal(without.Spec)))
			assert.Check(t, err != nil || len(pod.Spec.InitContainers) == 1)
		}
	}
	assert.Check(t, admitted > 100, "only %d pods were valid", admitted)
}
