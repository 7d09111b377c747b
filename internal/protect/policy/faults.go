package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Faults are the mistakes in a policy that its schema lets through, grouped by their effect.
type Faults struct {
	// Selector: the policy keeps the namespaces that it has, and gains none.
	Selector field.ErrorList
	// Peers: the peer is not admitted. Egress: the whole rule allows nothing, since without its peers or ports it would allow all.
	Peers, Egress field.ErrorList
	// Exposure, or Route where Routes are used: nothing is exposed. Without its label, a Route could land on a public router.
	Exposure, Route field.ErrorList
	// FrontDoor: nothing is exposed. Without its annotations or ranges, a load balancer could be public.
	FrontDoor field.ErrorList
	// SignIn: browsers cannot sign in.
	SignIn field.ErrorList
	// Other: the entry is left out.
	Other field.ErrorList
}

// All lists the faults in a fixed order.
func (f Faults) All() field.ErrorList {
	all := slices.Concat(f.Selector, f.Peers, f.Egress, f.Exposure, f.Route, f.FrontDoor, f.SignIn, f.Other)
	slices.SortFunc(all, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return all
}

// Check returns a copy of policy without the entries that the API server would refuse in our objects, and all its faults.
func Check(policy *v1alpha1.RayGuardPolicy) (*v1alpha1.RayGuardPolicy, Faults) {
	usable := new(*policy)
	root := field.NewPath("spec")
	spec := &usable.Spec
	faults := Faults{
		Selector: checkSelector(&spec.NamespaceSelector, root.Child("namespaceSelector")),
		Other:    append(checkProxyFrom(spec, root), lenient.Dropped(policy)...),
	}
	checkNetwork(&spec.Network, root.Child("network"), &faults)
	checkAdmission(&spec.Admission, root.Child("admission"), &faults)
	checkExposure(&spec.Exposure, root.Child("exposure"), &faults)
	faults.FrontDoor = checkFrontDoor(spec, root)
	checkDashboard(&spec.Dashboard, root.Child("dashboard"), &faults)
	return usable, faults
}

func checkNetwork(network *v1alpha1.Network, path *field.Path, faults *Faults) {
	peers := &network.Peers
	for name, list := range map[string]*v1alpha1.PeerList{
		"kuberay":   &peers.KubeRay,
		"dashboard": &peers.Dashboard,
		"proxy":     &peers.Proxy,
		"client":    &peers.Client,
		"serve":     &peers.Serve,
		"metrics":   &peers.Metrics,
	} {
		*list = validItems(*list, path.Child("peers", name), &faults.Peers, checkPeer)
	}
	network.Egress = validItems(network.Egress, path.Child("egress"), &faults.Egress, checkEgressRule)
	if network.Egress != nil && !ptr.Deref(network.Enabled, true) {
		faults.Other = append(faults.Other,
			field.Forbidden(path.Child("egress"), "it has no effect while network.enabled is false; remove one of them"))
	}
}

// checkAdmission repeats a check of the schema, because a policy that is previewed from a file has not passed that.
func checkAdmission(rules *v1alpha1.Admission, path *field.Path, faults *Faults) {

	for name, action := range map[string]*v1alpha1.AdmissionAction{
		"enableIngress": &rules.EnableIngress,
		"tlsOff":        &rules.TLSOff,
		"ownTLS":        &rules.OwnTLS,
		"hostNetwork":   &rules.HostNetwork,
		"openPorts":     &rules.OpenPorts,
		"noRayToken":    &rules.NoRayToken,
	} {
		actions := []v1alpha1.AdmissionAction{v1alpha1.AdmissionAllow, v1alpha1.AdmissionWarn, v1alpha1.AdmissionRefuse}
		if action == &rules.NoRayToken {
			actions = append(actions, v1alpha1.AdmissionAuto)
		}
		if *action != "" && !slices.Contains(actions, *action) {
			faults.Other = append(faults.Other, field.NotSupported(path.Child(name), *action, actions))
			*action = ""
		}
	}
}

// validItems returns the items that pass check. The result is nil only if items is, since a list that is left out may mean anyone.
func validItems[S ~[]T, T any](items S, path *field.Path, faults *field.ErrorList, check func(*T, *field.Path) field.ErrorList) S {
	if items == nil {
		return nil
	}
	kept := S{}
	for i, item := range items {
		found := check(&item, path.Index(i))
		*faults = append(*faults, found...)
		if len(found) == 0 {
			kept = append(kept, item)
		}
	}
	return kept
}

// mapCheck validates labels or annotations.
type mapCheck func(map[string]string, *field.Path) field.ErrorList

// validEntries returns the entries that pass check, each by itself.
func validEntries(entries map[string]string, path *field.Path, faults *field.ErrorList, check mapCheck) map[string]string {
	kept := maps.Clone(entries)
	for key, value := range entries {
		if found := check(map[string]string{key: value}, path.Key(key)); len(found) > 0 {
			*faults = append(*faults, found...)
			delete(kept, key)
		}
	}
	return kept
}

func checkSelector(selector *metav1.LabelSelector, path *field.Path) field.ErrorList {
	return metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)
}

// checkName passes an empty name, which stands for the default.
func checkName(name string, path *field.Path, rule func(string) []string) field.ErrorList {
	if name == "" || len(rule(name)) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, name, "write the name of a Kubernetes object, in lower-case letters, digits and '-'")}
}

func checkExposure(exposure *v1alpha1.Exposure, path *field.Path, faults *Faults) {
	ingress := &exposure.Ingress
	at := path.Child("ingress")
	checkAnnotation := func(entry map[string]string, path *field.Path) field.ErrorList {
		found := apivalidation.ValidateAnnotations(entry, path)
		for key, value := range entry {
			if strings.HasPrefix(key, names.Prefix) {
				found = append(found, field.Forbidden(path, "rayguard sets the annotations under rayguard.io itself; remove it"))
			} else if key == annotationIngressClass && value != "" && value != cmp.Or(ingress.ClassName, DefaultIngressClass) {
				found = append(found, field.Invalid(path, value, "it contradicts className; set that instead"))
			}
		}
		return found
	}
	for name, annotations := range map[string]*map[string]string{
		"annotations":        &ingress.Annotations,
		"clientAnnotations":  &ingress.ClientAnnotations,
		"serviceAnnotations": &ingress.ServiceAnnotations,
	} {
		*annotations = validEntries(*annotations, at.Child(name), &faults.Other, checkAnnotation)
		if tooLarge := apivalidation.ValidateAnnotationsSize(*annotations); tooLarge != nil {
			*annotations = nil
			faults.Other = append(faults.Other, field.TooLong(at.Child(name), "", apivalidation.TotalAnnotationSizeLimitB))
		}
	}
	checkMetadata(&exposure.Route.Labels, &exposure.Route.Annotations, path.Child("route"), &faults.Route)
	gateway := exposure.Gateway
	gatewayAt := path.Child("gateway")
	faults.Exposure = slices.Concat(
		checkName(ingress.ClassName, at.Child("className"), validation.IsDNS1123Subdomain),
		checkName(ingress.TLSSecretName, at.Child("tlsSecretName"), func(name string) []string {
			return validation.IsDNS1123Subdomain(strings.ReplaceAll(name, "{name}", strings.Repeat("a", longestRouteName)))
		}),
		checkName(gateway.Name, gatewayAt.Child("name"), validation.IsDNS1123Subdomain),
		checkName(gateway.Namespace, gatewayAt.Child("namespace"), validation.IsDNS1123Label),
		checkName(gateway.DashboardListener, gatewayAt.Child("dashboardListener"), validation.IsDNS1123Subdomain),
		checkName(gateway.ClientListener, gatewayAt.Child("clientListener"), validation.IsDNS1123Subdomain))
}

// longestRouteName is ray-dashboard- and a cluster's name of 53 characters.
const longestRouteName = 67

// maxMetadata is for labels and annotations together. It keeps an object small enough for the cache.
const maxMetadata = 4 << 10

func checkMetadata(labels, annotations *map[string]string, path *field.Path, faults *field.ErrorList) {
	*labels = validEntries(*labels, path.Child("labels"), faults, unreserved(metavalidation.ValidateLabels))
	*annotations = validEntries(*annotations, path.Child("annotations"), faults, unreserved(apivalidation.ValidateAnnotations))
	if size := len(fmt.Sprint(*labels, *annotations)); size > maxMetadata {
		*labels = nil
		*annotations = nil
		*faults = append(*faults, field.TooLong(path.Child("annotations"), "", maxMetadata))
	}
}

// unreserved extends check to refuse the entries by which rayguard or KubeRay recognises an object.
func unreserved(check mapCheck) mapCheck {
	return func(entry map[string]string, path *field.Path) field.ErrorList {
		found := check(entry, path)
		for key, value := range entry {
			if isReservedKey(key) || value == names.KubeRayOperator {
				found = append(found, field.Forbidden(path, "objects are recognised by this entry; remove it"))
			}
		}
		return found
	}
}

var (
	reservedPrefixes = []string{"rayguard.io", "ray.io", "ray.openshift.ai", "batch.kubernetes.io"}
	reservedKeys     = []string{names.LabelManagedBy, names.LabelName, "pod-template-hash"}
)

func isReservedKey(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return slices.Contains(reservedPrefixes, prefix) || slices.Contains(reservedKeys, key)
}

func checkDashboard(dashboard *v1alpha1.Dashboard, path *field.Path, faults *Faults) {
	if dashboard.Resources != nil {
		at := path.Child("resources")
		faults.Other = append(faults.Other, checkResources(dashboard.Resources, at)...)
		// What is left of them could be a request without its limit, which a quota refuses.
		if slices.ContainsFunc(faults.Other, func(fault *field.Error) bool { return strings.HasPrefix(fault.Field, at.String()) }) {
			dashboard.Resources = nil
		}
	}
	checkMetadata(&dashboard.Labels, &dashboard.Annotations, path, &faults.Other)
	if found := checkName(dashboard.PriorityClassName, path.Child("priorityClassName"), validation.IsDNS1123Subdomain); len(found) > 0 {
		dashboard.PriorityClassName = ""
		faults.Other = append(faults.Other, found...)
	}
	dashboard.NodeSelector = validEntries(dashboard.NodeSelector, path.Child("nodeSelector"), &faults.Other, metavalidation.ValidateLabels)
	dashboard.Tolerations = validItems(dashboard.Tolerations, path.Child("tolerations"), &faults.Other, checkToleration)
	dashboard.ImagePullSecrets = validItems(dashboard.ImagePullSecrets, path.Child("imagePullSecrets"), &faults.Other, checkPullSecret)
	if dashboard.OIDC != nil && dashboard.OIDC.Issuer == "" { // Only in a file. The webhook removes it from a stored policy.
		dashboard.OIDC = nil
	}
	if dashboard.OIDC != nil {
		faults.SignIn = checkOIDC(dashboard.OIDC, path.Child("oidc"))
	}
}

func checkPullSecret(secret *corev1.LocalObjectReference, path *field.Path) field.ErrorList {
	if secret.Name == "" {
		return field.ErrorList{field.Required(path.Child("name"), "name a Secret")}
	}
	return checkName(secret.Name, path.Child("name"), validation.IsDNS1123Subdomain)
}

func checkOIDC(oidc *v1alpha1.OIDC, path *field.Path) field.ErrorList {
	found := append(checkName(oidc.SecretName, path.Child("secretName"), validation.IsDNS1123Subdomain),
		checkName(oidc.CAConfigMapName, path.Child("caConfigMapName"), validation.IsDNS1123Subdomain)...)
	for name, value := range map[string]string{
		"clientID":       oidc.ClientID,
		"usernameClaim":  oidc.UsernameClaim,
		"usernamePrefix": oidc.UsernamePrefix,
		"groupsClaim":    oidc.GroupsClaim,
		"groupsPrefix":   oidc.GroupsPrefix,
		"scopes":         strings.Join(oidc.Scopes, " "),
	} {
		if strings.ContainsFunc(value, unicode.IsControl) {
			found = append(found, field.Invalid(path.Child(name), value, "remove the line break or other control character"))
		}
	}
	return found
}
