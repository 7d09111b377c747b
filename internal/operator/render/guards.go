package render

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// guard is a ValidatingAdmissionPolicy. The API server enforces it, so it holds while the operator is down.
type guard struct {
	name      string
	rules     []admissionv1.NamedRuleWithOperations
	objects   *metav1.LabelSelector
	variables []admissionv1.Variable
	// bindings selects RoleBindings in a request's namespace. The guard runs once for each, with that as params, if conditions hold.
	bindings   *metav1.LabelSelector
	conditions []admissionv1.MatchCondition
	// refuse is a CEL expression, or is empty. Its requests are refused, unless an admin or the operator makes them.
	refuse, message string
	// forEveryone holds further rules, from which no admin is exempt.
	forEveryone []admissionv1.Validation
	// isAdvice is set for a guard that only catches mistakes, and so admits what it cannot evaluate.
	isAdvice bool
}

// Parts of the guards' expressions.
const (
	// Only the operator and cluster admins have this right.
	isAdmin      = `authorizer.group('rayguard.io').resource('rayguardpolicies').subresource('status').check('update').allowed()`
	isController = `(request.userInfo.username == 'system:kube-controller-manager' || request.userInfo.username.startsWith('system:serviceaccount:kube-system:'))`
	isUpdate     = `request.operation == 'UPDATE'`
)

// unchanged returns a CEL expression that is true in an update that leaves the fields at paths as they were.
func unchanged(paths ...string) string {
	terms := []string{isUpdate}
	for _, path := range paths {
		terms = append(terms, fmt.Sprintf("object.%s == oldObject.%[1]s", path))
	}
	return "(" + strings.Join(terms, " && ") + ")"
}

func labelPath(key string) string { return "metadata.?labels[?'" + key + "']" }

func hasLabel(key string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpExists}}}
}

func requests(group, resources string, operations ...admissionv1.OperationType) admissionv1.NamedRuleWithOperations {
	return admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
		Operations: operations,
		Rule: admissionv1.Rule{
			APIGroups:   []string{group},
			APIVersions: []string{"*"},
			Resources:   strings.Fields(resources),
			Scope:       new(admissionv1.NamespacedScope),
		},
	}}
}

// headServicesGuard keeps KubeRay, which heads admit, from being sent to another tenant's head. KubeRay
// finds the address by the port's name, but then keeps using it, so the Service's name counts too.
func headServicesGuard() guard {
	const hasDashboard = `.spec.?ports.orValue([]).exists(p, p.?name.orValue('') == 'dashboard')`
	return guard{
		name:  names.HeadServicesGuard,
		rules: []admissionv1.NamedRuleWithOperations{requests("", "services", admissionv1.Create, admissionv1.Update)},
		refuse: `object.spec.?type.orValue('') == 'ExternalName' && !` + unchanged("spec") + ` &&
(object.metadata.name.endsWith('-head-svc') || object` + hasDashboard + ` || (` + isUpdate + ` && oldObject` + hasDashboard + `))`,
		message: "an ExternalName Service that looks like a Ray head's could send KubeRay to another cluster: " +
			"create it with a name that does not end in -head-svc, and with no port named dashboard",
	}
}

func hostsGuard(domains []string) guard {
	for i, domain := range domains {
		domains[i] = regexp.QuoteMeta(domain)
	}
	const underDomains = `matches(r'(?i)^(%s)\.(%s)\.?$')`
	host := fmt.Sprintf(underDomains, names.HostLabelPattern+`|\*`, strings.Join(domains, "|"))
	// Anyone may use a wildcard certificate.
	certificateHost := fmt.Sprintf(underDomains, names.HostLabelPattern, strings.Join(domains, "|"))
	// cert-manager proves that it holds a host by a route for this one path, and it may create routes in every namespace.
	const challenge = `.startsWith('/.well-known/acme-challenge/')`
	const isACMESolver = `(!has(object.spec.tls) && !has(object.spec.defaultBackend) && object.spec.?rules.orValue([]).size() == 1 &&
(request.resource.resource == 'ingresses' ?
object.spec.rules[0].?http.?paths.orValue([{}]).all(p, p.?path.orValue('')` + challenge + `) :
object.spec.rules[0].?matches.orValue([{}]).all(m, m.?path.?value.orValue('')` + challenge + `)) &&
authorizer.group(request.resource.group).resource(request.resource.resource).check('create').allowed())`
	write := []admissionv1.OperationType{admissionv1.Create, admissionv1.Update}
	return guard{
		name: names.HostsGuard,
		rules: []admissionv1.NamedRuleWithOperations{
			requests("networking.k8s.io", "ingresses", write...),
			requests("route.openshift.io", "routes", write...),
			requests("gateway.networking.k8s.io", "grpcroutes httproutes tlsroutes", write...),
		},
		// OpenShift makes a Route of each Ingress, ours too. Anyone who may edit a Route may give it a certificate.
		refuse: `request.resource.resource == 'routes' ?
(object.spec.?host.orValue('').` + host + ` || object.spec.?subdomain.orValue('').matches(r'(?i)^` + names.HostLabelPattern + `(\.|$)')) &&
request.userInfo.username != 'system:serviceaccount:openshift-infra:ingress-to-route-controller' &&
!` + unchanged("spec.?host", "spec.?subdomain", "spec.?path", "spec.to", "spec.?alternateBackends", "spec.?port", "spec.?httpHeaders",
			"spec.?tls.?termination", "spec.?tls.?destinationCACertificate", "spec.?tls.?insecureEdgeTerminationPolicy") + ` :
(request.resource.resource == 'ingresses' ?
object.spec.?rules.orValue([]).exists(r, r.?host.orValue('').` + host + `) || object.spec.?tls.orValue([]).exists(t, t.?hosts.orValue([]).exists(h, h.` + certificateHost + `)) :
object.spec.?hostnames.orValue([]).exists(h, h.` + host + `)) && !` + unchanged("spec") + ` && !` + isACMESolver,
		message: "this host name is reserved for a Ray cluster that rayguard protects: " +
			"choose another, or change the RayGuardPolicy instead of its routes",
		forEveryone: []admissionv1.Validation{
			validation(`request.name != '`+names.TestRoute+`'`, "this name is reserved for a test of rayguard's guards: choose another"),
		},
	}
}

// networkGuard also covers our Services, since routes lead to whatever has their names.
func networkGuard() guard {
	change := []admissionv1.OperationType{admissionv1.Update, admissionv1.Delete}
	return guard{
		name: names.NetworkGuard,
		rules: []admissionv1.NamedRuleWithOperations{
			requests("networking.k8s.io", "networkpolicies", change...),
			requests("", "services", change...),
		},
		objects: selector(map[string]string{names.LabelManagedBy: names.ManagedBy}),
		refuse: `oldObject.` + labelPath(names.LabelManagedBy) + `.orValue('') == '` + names.ManagedBy + `' &&
oldObject.metadata.?ownerReferences.orValue([]).exists(o, o.kind in ['RayCluster', 'RayGuardPolicy']) &&
!` + unchanged("spec", "metadata.?ownerReferences", labelPath(names.LabelManagedBy)) + ` &&
!` + isController + ` && !has(namespaceObject.metadata.deletionTimestamp)`,
		message: "rayguard manages this object: change the RayGuardPolicy instead, or add a NetworkPolicy or Service of your own",
	}
}

// proxyWorkloadsGuard and proxyPodsGuard together let only our Deployment make pods with the label that a proxy's Service selects.
func proxyWorkloadsGuard() guard {
	template := "spec.template." + labelPath(names.LabelProxy)
	const annotations = `.spec.template.metadata.?annotations.orValue({})`
	return guard{
		name:  names.ProxyWorkloadsGuard,
		rules: []admissionv1.NamedRuleWithOperations{requests("apps", "deployments replicasets", admissionv1.Create, admissionv1.Update)},
		refuse: `(object.` + template + `.hasValue() || (` + isUpdate + ` && oldObject.` + template + `.hasValue())) && !` + isController + ` &&
!(` + unchanged("spec.template.spec", "spec.template.metadata.?labels") + ` &&
object` + annotations + `.all(key, key == 'kubectl.kubernetes.io/restartedAt' || object` + annotations + `[?key] == oldObject` + annotations + `[?key]))`,
		message: "rayguard manages the pods with the label " + names.LabelProxy + ": change the RayGuardPolicy's dashboard settings instead",
	}
}

func proxyPodsGuard() guard {
	return guard{
		name:    names.ProxyPodsGuard,
		rules:   []admissionv1.NamedRuleWithOperations{requests("", "pods pods/ephemeralcontainers", admissionv1.Create, admissionv1.Update)},
		objects: hasLabel(names.LabelProxy),
		refuse: isUpdate + ` ?
!` + unchanged(labelPath(names.LabelProxy), "spec.containers", "spec.?initContainers", "spec.?ephemeralContainers") + ` :
!(` + isController + ` && object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'ReplicaSet' && o.?controller.orValue(false)))`,
		message: "rayguard manages the pods with the label " + names.LabelProxy + ": you may delete one, but not make or change one",
	}
}

// rayPodsGuard covers what can change after the pod webhook has seen a pod.
func rayPodsGuard() guard {
	const isCA = `.orValue('').contains('-ca-secret-')`
	return guard{
		name:    names.RayPodsGuard,
		rules:   []admissionv1.NamedRuleWithOperations{requests("", "pods pods/ephemeralcontainers", admissionv1.Update)},
		objects: hasLabel(names.LabelRayNodeType),
		// NetworkPolicies select a pod by these labels.
		refuse: `!` + unchanged(labelPath(names.LabelRayNodeType), labelPath(names.LabelRayCluster)) + ` ||
(object.` + labelPath(names.LabelTLS) + `.hasValue() && !` + unchanged(labelPath(names.LabelTLS), labelPath(names.LabelCommand)) + `) ||
!` + unchanged(`spec.?initContainers.orValue([]).filter(c, c.name == '`+names.IssuerContainer+`').map(c, c.image)`) + ` ||
(!` + unchanged("spec.?ephemeralContainers") + ` && object.spec.?ephemeralContainers.orValue([]).exists(c,
c.?volumeMounts.orValue([]).exists(m, m.name == '` + names.CAVolume + `') ||
c.?envFrom.orValue([]).exists(e, e.?secretRef.?name` + isCA + `) || c.?env.orValue([]).exists(e, e.?valueFrom.?secretKeyRef.?name` + isCA + `)))`,
		message: "a Ray pod keeps the labels by which it is isolated, and only rayguard's own container may read a CA's key: " +
			"delete the pod, and KubeRay makes a new one",
	}
}

// AllGuards names every object that Guards can return.
func AllGuards() []client.Object {
	var objects []client.Object
	for _, name := range append([]string{names.HostsGuard}, names.PermanentGuards...) {
		objects = append(objects, owned.Named("", name, owned.GuardKinds()...)...)
	}
	return objects
}

// Guards returns the guards for all policies. The departed ones have been deleted, and count for their grace period.
func Guards(policies, departed []*policy.Settings) []client.Object {
	all := slices.Concat(policies, departed)
	if len(all) == 0 {
		return nil
	}
	var owners []metav1.OwnerReference
	for _, settings := range policies {
		owners = append(owners, policyAsOneOwner(settings))
	}
	slices.SortFunc(owners, func(a, b metav1.OwnerReference) int { return strings.Compare(a.Name, b.Name) })
	owners = append(owners, installationOwner(all[0])...)
	if len(owners) == 0 { // rayguard is being uninstalled, and nothing would ever collect them.
		return nil
	}
	guards := []guard{
		headServicesGuard(), networkGuard(), proxyWorkloadsGuard(), proxyPodsGuard(), rayPodsGuard(), keysGuard(),
		rulesGuard(all), podNamesGuard(), autoscalersGuard(all), recordsGuard(), creatorsGuard(),
	}
	domains := sets.New[string]()
	for _, settings := range all {
		if settings.GuardedDomain != "" {
			domains.Insert(settings.GuardedDomain)
		}
	}
	if len(domains) > 0 {
		guards = append(guards, hostsGuard(sets.List(domains)))
	}
	var objects []client.Object
	for _, g := range guards {
		objects = append(objects, g.render(owners)...)
	}
	return objects
}

func (g guard) render(owners []metav1.OwnerReference) []client.Object {
	meta := metav1.ObjectMeta{Name: g.name, Labels: map[string]string{names.LabelManagedBy: names.ManagedBy}, OwnerReferences: owners}
	validations := g.forEveryone
	if g.refuse != "" { // The authorizer is asked only about a request that would be refused.
		validations = append([]admissionv1.Validation{validation("!("+g.refuse+") ||\n"+isAdmin, g.message)}, validations...)
	}
	onFailure := admissionv1.Fail
	if g.isAdvice {
		onFailure = admissionv1.Ignore
	}
	var paramKind *admissionv1.ParamKind
	var paramRef *admissionv1.ParamRef
	if g.bindings != nil {
		paramKind = &admissionv1.ParamKind{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "RoleBinding"}
		paramRef = &admissionv1.ParamRef{Selector: g.bindings, ParameterNotFoundAction: new(admissionv1.AllowAction)}
	}
	return []client.Object{
		&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			FailurePolicy:   &onFailure,
			ParamKind:       paramKind,
			MatchConditions: g.conditions,
			MatchConstraints: &admissionv1.MatchResources{
				ResourceRules:     g.rules,
				ObjectSelector:    cmp.Or(g.objects, selector(nil)),
				NamespaceSelector: selector(nil),
				MatchPolicy:       new(admissionv1.Equivalent),
			},
			Variables:   g.variables,
			Validations: validations,
		}},
		&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName:        g.name,
			ParamRef:          paramRef,
			ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}},
	}
}

func validation(expression, message string) admissionv1.Validation {
	return admissionv1.Validation{Expression: expression, Message: message, Reason: new(metav1.StatusReasonForbidden)}
}
