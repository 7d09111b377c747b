package render

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// rayObjectVariables each hold two values: one for the object as it would be, and one for the stored object.
var rayObjectVariables = []admissionv1.Variable{
	{Name: "specs", Expression: `[object, oldObject].map(o, o.?spec.orValue({})).map(s, has(s.headGroupSpec) ? s :
s.?rayClusterSpec.or(s.?rayClusterConfig).or(s.?jobTemplate.?spec.?rayClusterSpec).or(s.?jobTemplate.?rayClusterSpec).orValue({}))`},
	// The head's pod comes first.
	{Name: "templates", Expression: `variables.specs.map(s,
([s.?headGroupSpec.orValue({})] + s.?workerGroupSpecs.orValue([])).map(group, group.?template.orValue({})))`},
	{Name: "rayEnvs", Expression: `variables.templates.map(pods, pods.map(pod, pod.?spec.?containers[?0].?env.orValue([])))`},
}

// turnsTLSOff is rayspec.TLSRefused for the list of variables named env. The last value of a variable counts.
const turnsTLSOff = `[env.filter(e, e.name == 'RAY_USE_TLS')].exists(all, size(all) > 0 && [all[size(all) - 1]].exists(e,
!has(e.valueFrom) && !e.?value.orValue('').contains('$(') && !(e.?value.orValue('').lowerAscii() in ['1', 'true'])))`

// keptRule is what a field of the policy demands.
type keptRule struct {
	name      string
	isRefused func(*policy.Settings) bool
	// isBroken is a CEL expression about the values at the index i of rayObjectVariables.
	isBroken, message string
}

// keptRules leaves out openPorts, since the operator itself keeps refused ports closed.
var keptRules = []keptRule{
	{
		name:      "admission.enableIngress",
		isRefused: func(s *policy.Settings) bool { return s.Admission.EnableIngress == v1alpha1.AdmissionRefuse },
		isBroken:  `variables.specs[i].?headGroupSpec.?enableIngress.orValue(false)`,
		message:   "KubeRay's Ingress has no sign-in; remove headGroupSpec.enableIngress, and find the URL with kubectl get rayaccess",
	},
	{
		name:      "admission.tlsOff",
		isRefused: func(s *policy.Settings) bool { return s.TLS && s.Admission.TLSOff == v1alpha1.AdmissionRefuse },
		isBroken:  `(variables.rayEnvs[i] + [variables.specs[i].?autoscalerOptions.?env.orValue([])]).exists(env, ` + turnsTLSOff + `)`,
		message:   "a container turns Ray's TLS off; remove RAY_USE_TLS from its env",
	},
	{
		name:      "admission.ownTLS",
		isRefused: func(s *policy.Settings) bool { return s.TLS && s.Admission.OwnTLS == v1alpha1.AdmissionRefuse },
		isBroken: `variables.specs[i].?tlsOptions.?enabled.orValue(false) || variables.rayEnvs[i].exists(env,
env.exists(e, e.name == 'RAY_USE_TLS' || e.name.startsWith('RAY_TLS_')) && !` + turnsTLSOff + `)`,
		message: "the cluster would get no certificates from rayguard; remove tlsOptions, RAY_USE_TLS and the RAY_TLS_ variables",
	},
	{
		name:      "admission.hostNetwork",
		isRefused: func(s *policy.Settings) bool { return s.Admission.HostNetwork == v1alpha1.AdmissionRefuse },
		isBroken: `variables.templates[i].exists(pod, pod.?spec.?hostNetwork.orValue(false) ||
` + celList(rayspec.NetworkAnnotations...) + `.exists(key, pod.?metadata.?annotations[?key].orValue('') != ''))`,
		message: "NetworkPolicies do not cover hostNetwork or a second network; remove it",
	},
	{
		name: "rayToken.enabled or admission.noRayToken",
		isRefused: func(s *policy.Settings) bool {
			return s.AddsRayToken() || s.Admission.NoRayToken == v1alpha1.AdmissionRefuse
		},
		// Only a RayCluster is given the mode. The other kinds get it with each cluster that they make.
		isBroken: `variables.rayEnvs[i].exists(env, env.exists(e, e.name == 'RAY_AUTH_MODE' && e.?value.orValue('') != 'token')) ||
variables.specs[i].?authOptions.?mode.orValue('') == 'disabled' || (request.resource.resource == 'rayclusters' &&
((variables.specs[i].?authOptions.?mode.orValue('') != 'token' && !variables.rayEnvs[i][0].exists(e, e.name == 'RAY_AUTH_MODE')) ||
variables.templates[i][0].?spec.?containers[?0].?image.orValue('').matches(r'` + imageBeforeTokens + `')))`,
		message: "a cluster keeps Ray's token; keep authOptions.mode at token, set no RAY_AUTH_MODE, and use Ray 2.52 or later. " +
			"If your manifest only leaves authOptions out, try again when rayguard's operator runs",
	},
}

// imageBeforeTokens matches those in which rayspec.ImageVersion finds a Ray without the token mode.
const imageBeforeTokens = `((^|/)ray(-ml|-llm)?:|:([\w.-]*[._-])?ray[_-]?v?)([01]\.\d+|2\.([1-4]?\d|5[01]))\.\d` //nolint:gosec // A pattern.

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
		isKept := fmt.Sprintf("object.metadata.generation == oldObject.metadata.generation || has(oldObject.metadata.deletionTimestamp) ||\n"+
			"!(%s) || [0, 1].map(i, %s) != [true, false]",
			ranked.inForce(rule.isRefused), rule.isBroken)
		message := fmt.Sprintf("%s (the RayGuardPolicy forbids it in %s)", rule.message, rule.name)
		g.forEveryone = append(g.forEveryone, validation(isKept, message))
	}
	return g
}
