package render

import (
	"fmt"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/protect/jobrights"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// sameExcept returns a CEL expression that is true if two maps differ only in the keys for which mayDiffer, which is about key, holds.
func sameExcept(next, stored, mayDiffer string) string {
	return fmt.Sprintf("(%[1]s.all(key, %[3]s || (key in %[2]s && %[1]s[key] == %[2]s[key])) && %[2]s.all(key, %[3]s || key in %[1]s))",
		next, stored, mayDiffer)
}

// podNamePrefix returns a CEL expression for the part of a text that KubeRay puts before -head or -worker in a pod's name.
func podNamePrefix(text string) string {
	return fmt.Sprintf("(size(%[1]s) > 50 ? (%[1]s).substring(0, 50) : %[1]s).lowerAscii()", text)
}

func autoscalerVariables() []admissionv1.Variable {
	const idleFinalizer = "ray.io/idle-termination-cleanup-finalizer"
	sameMetadata := func(apartFrom string) string {
		return sameExcept("object.metadata", "oldObject.metadata", "key in ['generation', 'managedFields', 'resourceVersion', '"+apartFrom+"']")
	}
	return []admissionv1.Variable{
		{Name: "isPod", Expression: `request.resource.resource == 'pods'`},
		{Name: "cluster", Expression: `variables.isPod ? oldObject.` + labelPath(names.LabelRayCluster) + `.orValue('') : request.name`},
		{Name: "head", Expression: podNamePrefix("variables.cluster") + ` + '-head'`},
		// Several clusters may share an account, and then only the pod in the token tells them apart.
		{Name: "isOwn", Expression: `variables.cluster == params.metadata.labels['` + names.LabelRayCluster + `'] ||
request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([]).exists(pod,
pod == variables.head || (pod.startsWith(variables.head + '-') && size(pod) == size(variables.head) + 6))`},
		{Name: "onlyResizes", Expression: `request.?subResource.orValue('') == 'resize' || (object.spec == oldObject.spec && ` + sameMetadata("annotations") + ` &&
` + sameExcept("object.metadata.?annotations.orValue({})", "oldObject.metadata.?annotations.orValue({})", "key.startsWith('ray.io/ippr')") + `)`},
		{Name: "groups", Expression: `object.spec.?workerGroupSpecs.orValue([])`},
		{Name: "storedGroups", Expression: `oldObject.spec.?workerGroupSpecs.orValue([])`},
		{Name: "groupNames", Expression: `variables.groups.map(group, string(group.groupName))`},
		// KubeRay deletes whatever pod workersToDelete names.
		{Name: "onlyScales", Expression: sameMetadata("finalizers") + ` &&
[object, oldObject].map(o, o.metadata.?finalizers.orValue([]).filter(f, f != '` + idleFinalizer + `')) ==
[oldObject, object].map(o, o.metadata.?finalizers.orValue([]).filter(f, f != '` + idleFinalizer + `')) &&
` + sameExcept("object.spec", "oldObject.spec", "key in ['workerGroupSpecs', 'idleSuspend']") + ` &&
variables.groupNames == variables.storedGroups.map(group, string(group.groupName)) &&
variables.groups.all(group, [variables.storedGroups[variables.groupNames.indexOf(string(group.groupName))]].all(stored,
` + sameExcept("group", "stored", "key in ['replicas', 'scaleStrategy']") + ` &&
group.?scaleStrategy.?workersToDelete.orValue([]).all(pod,
pod.startsWith(` + podNamePrefix("request.name + '-' + string(group.groupName)") + ` + '-worker-') ||
pod in stored.?scaleStrategy.?workersToDelete.orValue([]))))`},
	}
}

// autoscalersGuard narrows the Role that KubeRay binds to an autoscaling head's account, whose token job code may get.
// It goes by KubeRay's own bindings, so it covers an account from the moment that this has the Role.
func autoscalersGuard(policies []*policy.Settings) guard {
	bindings := hasLabel(names.LabelRayCluster)
	bindings.MatchLabels = map[string]string{names.LabelCreatedBy: names.KubeRayOperator}
	return guard{
		name: names.AutoscalersGuard,
		rules: []admissionv1.NamedRuleWithOperations{
			requests("", "pods pods/resize", admissionv1.Update),
			requests("ray.io", names.RayClusters, admissionv1.Update),
		},
		bindings: bindings,
		conditions: []admissionv1.MatchCondition{{Name: "autoscalers-account", Expression: `params.?subjects.orValue([]).exists(subject,
request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':' + subject.name)`}},
		variables: append(rank(policies).variables(), autoscalerVariables()...),
		// KubeRay's Role has neither of these verbs.
		forEveryone: []admissionv1.Validation{validation(`variables.policy < 0 ||
(variables.isOwn && (variables.isPod ? variables.onlyResizes : variables.onlyScales)) ||
authorizer.requestResource.check('update').allowed() || authorizer.requestResource.check('`+names.VerbPatchAsGranted+`').allowed()`,
			"this ServiceAccount has its right from KubeRay, for Ray's autoscaler, and may only scale its own cluster and resize that cluster's pods: "+
				"to let it do more, bind a Role of your own to it")},
	}
}

// OwnRights tells that guard which patches the owner's roles allow to the autoscaler's account.
// The API server cannot say whose role allows a request.
func OwnRights(cluster *rayv1.RayCluster, allowed []rbacv1.PolicyRule) []client.Object {
	rules := jobrights.GuardedPatches(allowed)
	if rules == nil {
		return nil
	}
	for i := range rules {
		rules[i].Verbs = []string{names.VerbPatchAsGranted}
	}
	name := names.Of(cluster).OwnRights()
	return []client.Object{
		&rbacv1.Role{ObjectMeta: ClusterMeta(cluster, name), Rules: rules},
		&rbacv1.RoleBinding{
			ObjectMeta: ClusterMeta(cluster, name),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: cluster.Namespace, Name: rayspec.HeadAccount(cluster)}},
		},
	}
}
