package render

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// podNamesGuard refuses a pod whose labels or annotations under rayguard.io would be ignored. No webhook of ours sees such a pod.
// It checks workloads in place of the pods that Kubernetes makes of them, so that one which is stored already keeps its pods.
func podNamesGuard() guard {
	const (
		metadataOfPods = `[object, oldObject].map(o, o == null ? {} :
o.spec.?jobTemplate.?spec.?template.or(o.spec.?template).orValue(o).?metadata.orValue({}))`
		connect    = `m.?labels[?'` + names.LabelConnect + `']`
		hasTarget  = `m.?annotations[?'` + names.AnnotationTarget + `'].hasValue()`
		isOurs     = `key.lowerAscii().startsWith('` + names.Prefix + `')`
		isOnParent = `[object, oldObject][i].?metadata.?labels[?'` + names.LabelConnect + `'].orValue('') == 'true'`
		remedy     = `. To connect a pod to Ray, give it the label ` + names.LabelConnect + `: "true" and the annotation ` + names.AnnotationTarget +
			`, in its own metadata or its template. The other annotations belong on a RayCluster, RayJob or RayService`
	)
	// Beside those for users, these are on the pods of the proxy and of the operator.
	knownLabels := celList(names.LabelConnect, names.LabelProxy)
	knownAnnotations := celList(names.AnnotationTarget, names.AnnotationOwnAnnotations, names.Prefix+"ca-digest")
	mistakes := `[0, 1].map(i, [variables.metadata[i]].map(m,
m.?labels.orValue({}).filter(key, ` + isOurs + ` && !(key in ` + knownLabels + `)).map(key, 'the label ' + key) +
m.?annotations.orValue({}).filter(key, ` + isOurs + ` && !(key in ` + knownAnnotations + `)).map(key, 'the annotation ' + key) +
(` + connect + `.orValue('true') in ['true', 'false'] ? [] : ['this value of the label ` + names.LabelConnect + `']) +
(` + connect + `.hasValue() || !` + hasTarget + ` ? [] : ['the annotation ` + names.AnnotationTarget + ` without its label']) +
(` + connect + `.hasValue() || [object, oldObject][i] == null || !(` + isOnParent + `) ? [] :
['the label ` + names.LabelConnect + ` outside the template']))[0])`

	// The webhook for Ray objects checks the templates of Ray's own pods.
	isRayPod := `variables.metadata[0].?labels[?'` + names.LabelRayNodeType + `'].hasValue()`
	noNewMistake := validation(isController+" || "+isRayPod+" || size(variables.introduced) == 0", "rayguard would ignore a name"+remedy)
	noNewMistake.MessageExpression = `'rayguard would ignore ' + variables.introduced[0] + '` + remedy + `'`
	write := []admissionv1.OperationType{admissionv1.Create, admissionv1.Update}
	return guard{
		name: names.PodNamesGuard,
		rules: []admissionv1.NamedRuleWithOperations{
			requests("", "pods", admissionv1.Create),
			requests("apps", "daemonsets deployments replicasets statefulsets", write...),
			requests("batch", "cronjobs jobs", write...),
		},
		variables: []admissionv1.Variable{
			{Name: "metadata", Expression: metadataOfPods},
			{Name: "mistakes", Expression: mistakes},
			{Name: "introduced", Expression: "variables.mistakes[0].filter(mistake, !(mistake in variables.mistakes[1]))"},
		},
		forEveryone: []admissionv1.Validation{noNewMistake},
		isAdvice:    true,
	}
}
