package render

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/policy"
)

// rayObjectVariables each hold two values: one for the object as it would be, and one for the stored object.
var rayObjectVariables = []admissionv1.Variable{
	{Name: "specs", Expression: `[object, oldObject].map(o, o.?spec.orValue({})).map(s, has(s.headGroupSpec) ? s :
s.?rayClusterSpec.or(s.?rayClusterConfig).or(s.?jobTemplate.?spec.?rayClusterSpec).or(s.?jobTemplate.?rayClusterSpec).orValue({}))`},
	// The head's pod comes first.
	{Name: "pods", Expression: `variables.specs.map(s,
([s.?headGroupSpec.orValue({})] + s.?workerGroupSpecs.orValue([])).map(group, group.?template.?spec.orValue({})))`},
	{Name: "rayEnvs", Expression: `variables.pods.map(pods, pods.map(pod, pod.?containers[?0].?env.orValue([])))`},
}

// turnsTLSOff is rayspec.TLSRefused for the list of variables named env. The last value of a variable counts.
const turnsTLSOff = `[env.filter(e, e.name == 'RAY_USE_TLS')].exists(all, size(all) > 0 && [all[size(all) - 1]].exists(e,
!has(e.valueFrom) && !e.?value.orValue('').contains('$(') && !(e.?value.orValue('').lowerAscii() in ['1', 'true'])))`

// keptRule is a field of the policy's admission block.
type keptRule struct {
	name      string
	isRefused func(*policy.Settings) bool
	// isBroken is a CEL expression about the values at the index i of rayObjectVariables.
	isBroken, message string
}

// keptRules leaves out openPorts, since the operator itself keeps refused ports closed.
var keptRules = []keptRule{
	{
		name:      "enableIngress",
		isRefused: func(s *policy.Settings) bool { return s.Admission.EnableIngress == v1alpha1.AdmissionRefuse },
		isBroken:  `variables.specs[i].?headGroupSpec.?enableIngress.orValue(false)`,
		message:   "KubeRay's Ingress has no sign-in; remove headGroupSpec.enableIngress, and find the URL with kubectl get rayaccess",
	},
	{
		name:      "tlsOff",
		isRefused: func(s *policy.Settings) bool { return s.TLS && s.Admission.TLSOff == v1alpha1.AdmissionRefuse },
		isBroken:  `(variables.rayEnvs[i] + [variables.specs[i].?autoscalerOptions.?env.orValue([])]).exists(env, ` + turnsTLSOff + `)`,
		message:   "a container turns Ray's TLS off; remove RAY_USE_TLS from its env",
	},
	{
		name:      "ownTLS",
		isRefused: func(s *policy.Settings) bool { return s.TLS && s.Admission.OwnTLS == v1alpha1.AdmissionRefuse },
		isBroken: `variables.specs[i].?tlsOptions.?enabled.orValue(false) || variables.rayEnvs[i].exists(env,
env.exists(e, e.name == 'RAY_USE_TLS' || e.name.startsWith('RAY_TLS_')) && !` + turnsTLSOff + `)`,
		message: "the cluster would get no certificates from rayguard; remove tlsOptions, RAY_USE_TLS and the RAY_TLS_ variables",
	},
	{
		name:      "hostNetwork",
		isRefused: func(s *policy.Settings) bool { return s.Admission.HostNetwork == v1alpha1.AdmissionRefuse },
		isBroken:  `variables.pods[i].exists(pod, pod.?hostNetwork.orValue(false))`,
		message:   "NetworkPolicies do not apply to a pod with hostNetwork; remove hostNetwork",
	},
	{
		name:      "noRayToken",
		isRefused: func(s *policy.Settings) bool { return s.Admission.NoRayToken == v1alpha1.AdmissionRefuse },
		isBroken: `[variables.rayEnvs[i][0].filter(e, e.name == 'RAY_AUTH_MODE')].exists(modes,
modes.exists(e, e.?value.orValue('') != 'token') || (size(modes) == 0 && variables.specs[i].?authOptions.?mode.orValue('') != 'token'))`,
		message: "Ray itself would check no token; keep authOptions.mode at token, and remove RAY_AUTH_MODE",
	},
}

// rulesGuard keeps a Ray object to each Refuse rule that it meets now. The webhook admits
// updates while the operator is down, so that clusters can still be scaled and suspended.
func rulesGuard(policies []*policy.Settings) guard {
	ranked := rank(policies)
	g := guard{
		name:      names.RulesGuard,
		rules:     []admissionv1.NamedRuleWithOperations{requests("ray.io", "rayclusters raycronjobs rayjobs rayservices", admissionv1.Update)},
		variables: slices.Concat(ranked.variables(), rayObjectVariables),
	}
	for _, rule := range keptRules {
		isKept := fmt.Sprintf("object.metadata.generation == oldObject.metadata.generation || !(%s) ||\n[0, 1].map(i, %s) != [true, false]",
			ranked.inForce(rule.isRefused), rule.isBroken)
		message := fmt.Sprintf("%s (the RayGuardPolicy forbids it in admission.%s)", rule.message, rule.name)
		g.forEveryone = append(g.forEveryone, validation(isKept, message))
	}
	return g
}
