package findings

import (
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestWhatEachAdmissionRuleDoes(t *testing.T) {
	rules := func(admission v1alpha1.Admission) fixture.PolicyEdit {
		return func(spec *v1alpha1.RayGuardPolicySpec) { spec.Admission = admission }
	}
	defaults := rules(v1alpha1.Admission{})
	ingress := func(c *rayv1.RayCluster) { c.Spec.HeadGroupSpec.EnableIngress = new(true) }
	hostNetwork := fixture.EveryPod(func(pod *corev1.PodSpec) { pod.HostNetwork = true })
	openPort := fixture.Annotation(rayspec.AnnotationOpenPorts, "6006")
	for name, c := range map[string]struct {
		policy          fixture.PolicyEdit
		cluster         []fixture.Edit
		refused, warned string
	}{
		"an ordinary cluster":      {defaults, nil, "", ""},
		"KubeRay's Ingress":        {defaults, []fixture.Edit{ingress}, "EnableIngress", ""},
		"the same under Warn":      {rules(v1alpha1.Admission{EnableIngress: v1alpha1.AdmissionWarn}), []fixture.Edit{ingress}, "", "EnableIngress"},
		"TLS off":                  {defaults, []fixture.Edit{fixture.Env("RAY_USE_TLS", "0")}, "TLSOff", ""},
		"the same without TLS":     {fixture.NoTLS, []fixture.Edit{fixture.Env("RAY_USE_TLS", "0")}, "", ""},
		"hostNetwork":              {defaults, []fixture.Edit{hostNetwork}, "", "HostNetwork"},
		"no token":                 {defaults, []fixture.Edit{fixture.NoToken}, "", "NoRayToken"},
		"no token and hostNetwork": {defaults, []fixture.Edit{fixture.NoToken, hostNetwork}, "NoRayToken", "HostNetwork"},
		"an open port":             {defaults, []fixture.Edit{openPort}, "", ""},
		"the same under Refuse":    {rules(v1alpha1.Admission{OpenPorts: v1alpha1.AdmissionRefuse}), []fixture.Edit{openPort}, "OpenPorts", ""},
	} {
		object := rayobject.OfCluster(fixture.Cluster("team", "demo", append([]fixture.Edit{fixture.TokenMode}, c.cluster...)...))
		in := isolation.Input{Cluster: object.Cluster(nil), Settings: policy.Resolve(fixture.Policy("default", c.policy), platform.Facts{})}
		subject := Predict(object, in, metav1.ObjectMeta{})
		assert.Check(t, is.Equal(reasons(Refusals(subject)), c.refused), name)
		assert.Check(t, is.Equal(reasons(Warnings(subject)), c.warned), name)
	}
}

func reasons(problems Problems) string {
	var all []string
	for _, problem := range problems {
		all = append(all, problem.Reason)
	}
	return strings.Join(slices.Compact(all), " ")
}
