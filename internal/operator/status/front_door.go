package status

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/gateway-api/pkg/features"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/policy"
)

const noAddressNote = " No controller has given the Ingress an address. Some never do, so test it with kubectl rayguard doctor."

// classState reports an IngressClass that does not exist.
func classState(settings *policy.Settings) metav1.Condition {
	if settings.ClassProblem == "" {
		return noProblem
	}
	return conditionFalse(v1alpha1.ReasonIngressClassNotFound, settings.ClassProblem)
}

// addressNote is empty unless an Ingress among routes has no address.
func addressNote(routes []client.Object) string {
	for _, route := range routes {
		if ingress, ok := route.(*networkingv1.Ingress); ok && len(ingress.Status.LoadBalancer.Ingress) == 0 {
			return noAddressNote
		}
	}
	return ""
}

// gatewayTrust reads the verdict on the BackendTLSPolicy among a proxy's objects. A Gateway without that feature gives none.
func gatewayTrust(settings *policy.Settings, proxy []client.Object) metav1.Condition {
	if settings.GatewayClass.Lacks(features.SupportBackendTLSPolicy) {
		return noProblem
	}
	return routesState(proxy)
}

// frontDoors returns a condition for each of the policy's ways in that serves all hosts.
func (p *policyState) frontDoors() (conditions []metav1.Condition) {
	if p.Settings.Wildcard {
		conditions = append(conditions, withType(v1alpha1.ConditionWildcardRouted, p.wildcard()))
	}
	if p.Settings.LoadBalancer {
		conditions = append(conditions, withType(v1alpha1.ConditionLoadBalancerReady, p.loadBalancer()))
	}
	return conditions
}

func (p *policyState) wildcard() metav1.Condition {
	if !p.Completed(plan.StepDashboardRoute) {
		return Failure(p.Err)
	}
	routes := p.Stored[plan.StepDashboardRoute]
	note := addressNote(routes)
	address := noProblem
	if note != "" && p.RouterGivesAddresses {
		address = conditionFalse(v1alpha1.ReasonAddressPending,
			"Waiting for the controller to give the wildcard Ingress an address. The earlier Ingresses stay until then.")
	}
	return worstOf(conditionTrue(v1alpha1.ReasonAvailable, "One route leads *."+p.Settings.Domain+" to the Shared proxy."+note),
		classState(p.Settings), routesState(routes), gatewayTrust(p.Settings, p.Stored[plan.StepProxy]), address)
}

func (p *policyState) loadBalancer() metav1.Condition {
	if !p.Completed(plan.StepDashboardRoute) {
		return Failure(p.Err)
	}
	reported := meta.FindStatusCondition(p.Settings.Status.Conditions, v1alpha1.ConditionLoadBalancerReady)
	if p.ReadErr != nil && reported != nil { // The Secret could not be read, so the last verdict stands.
		return *reported
	}
	address := addressOf(p.Stored[plan.StepDashboardRoute])
	wasReady := reported != nil && reported.Status == metav1.ConditionTrue
	_, problem := p.publicCertificate()
	switch {
	case problem != "":
		secret := p.Settings.Spec.Exposure.LoadBalancer.CertificateSecretName
		return conditionFalse(v1alpha1.ReasonCertificateUnusable, fmt.Sprintf(
			"The Secret %s/%s %s. Put a certificate for *.%s and its key there, as tls.crt and tls.key.",
			p.Operator.Namespace, secret, problem, p.Settings.Domain))
	case address == "":
		return conditionFalse(v1alpha1.ReasonAddressPending, fmt.Sprintf(
			"Waiting for the load balancer to get an address. If that lasts, see: kubectl describe service %s -n %s",
			p.Name.LoadBalancer(), p.Operator.Namespace))
	case !wasReady && !hasCurrentPod(p.Stored[plan.StepProxy]):
		return conditionFalse(v1alpha1.ReasonProxyUnavailable, "Waiting for the proxy's pods that serve the certificate.")
	default:
		return conditionTrue(v1alpha1.ReasonAvailable,
			fmt.Sprintf("The load balancer has the address %s. DNS for *.%s must point there.", address, p.Settings.Domain))
	}
}

// publicCertificate returns when the load balancer's certificate expires, and what is wrong with its Secret.
func (p *policyState) publicCertificate() (expiry time.Time, problem string) {
	if p.PublicCertificate == nil {
		return time.Time{}, "does not exist"
	}
	pair, err := tls.X509KeyPair(p.PublicCertificate.Data[corev1.TLSCertKey], p.PublicCertificate.Data[corev1.TLSPrivateKeyKey])
	switch {
	case err != nil:
		return time.Time{}, "holds no certificate with its key"
	case !slices.ContainsFunc(pair.Leaf.DNSNames, func(name string) bool { return strings.EqualFold(name, "*."+p.Settings.Domain) }):
		problem = "has a certificate for other names (" + clip(strings.Join(pair.Leaf.DNSNames, ", ")) + ")"
	case p.Now.After(pair.Leaf.NotAfter):
		problem = "has a certificate that expired at " + pair.Leaf.NotAfter.UTC().Format(time.RFC3339)
	case p.Now.Before(pair.Leaf.NotBefore):
		problem = "has a certificate that is not valid before " + pair.Leaf.NotBefore.UTC().Format(time.RFC3339)
	}
	return pair.Leaf.NotAfter, problem
}

func addressOf(objects []client.Object) string {
	for _, obj := range objects {
		if service, ok := obj.(*corev1.Service); ok && len(service.Status.LoadBalancer.Ingress) > 0 {
			first := service.Status.LoadBalancer.Ingress[0]
			return cmp.Or(first.Hostname, first.IP)
		}
	}
	return ""
}

// hasCurrentPod reports whether a pod of the Deployment's newest template is available.
func hasCurrentPod(proxy []client.Object) bool {
	deployment := cmp.Or(plan.First[*appsv1.Deployment](proxy), &appsv1.Deployment{})
	oldPods := deployment.Status.Replicas - deployment.Status.UpdatedReplicas
	return deployment.Status.ObservedGeneration == deployment.Generation && deployment.Status.AvailableReplicas > oldPods
}

// frontDoor is what the policy reports of the way in that all its clusters share.
func (c *cluster) frontDoor() metav1.Condition {
	if !c.Settings.HasFrontDoor() {
		return noProblem
	}
	pending := conditionFalse(v1alpha1.ReasonRoutePending, "Waiting for the policy's wildcard route or load balancer.")
	return ptr.Deref(c.Settings.FrontDoor(), pending)
}

// wayIn judges what now leads from outside to the cluster's proxy. own are the cluster's routes.
func (c *cluster) wayIn(own []client.Object) metav1.Condition {
	switch {
	case c.Settings.AwaitsFrontDoor() && slices.ContainsFunc(c.Host, isRoute): // The old one still serves.
		return routesState(c.Host)
	case c.Handover.Pending:
		return noProblem
	default:
		return worstOf(noProblem, classState(c.Settings), c.frontDoor(), routesState(own))
	}
}

func isRoute(obj client.Object) bool {
	switch obj.(type) {
	case *v1alpha1.RayGuardSite, *corev1.Service:
		return false
	default:
		return true
	}
}
