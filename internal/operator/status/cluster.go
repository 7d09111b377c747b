package status

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/secrets/pki"
)

// ClusterStatus is all that is reported about a cluster.
type ClusterStatus struct {
	// Access has no transition times.
	Access v1alpha1.RayAccessStatus
	// Unmanaged is set when nothing of rayguard's is left, so that the RayAccess goes too.
	Unmanaged bool
	// Expiry is that of the first certificate to expire, or zero.
	Expiry time.Time
	// RecheckAt is when something falls due that no watch will show, or zero.
	RecheckAt time.Time
}

// No watch shows a ServiceAccount, Secret or ConfigMap that a user creates, since it lacks our label.
const missingObjectRecheck = 30 * time.Second

// cluster is read-only once Cluster has built it.
type cluster struct {
	plan.ClusterInput
	plan.ClusterPlan
	plan.Outcome
	ca    *pki.Authority
	reach isolation.Model
}

// Cluster works out a cluster's status from what was observed, what was planned and what came of that.
// network is plan.Network, and is empty without a policy.
func Cluster(in plan.ClusterInput, planned plan.ClusterPlan, outcome plan.Outcome, network isolation.Model) ClusterStatus {
	if in.Held {
		return held(in)
	}
	if in.Settings == nil || !in.Settings.Network || in.WhyNoIsolationTest(network) != "" {
		in.IsolationTest = ""
	}
	ca := planned.CA.After(outcome, plan.StepCA)
	proxyKeys := planned.ProxyKeys.After(outcome, plan.StepProxy)
	c := &cluster{ClusterInput: in, ClusterPlan: planned, Outcome: outcome, ca: ca.CA, reach: network}
	result := ClusterStatus{
		Access:    c.access(),
		Unmanaged: in.Settings == nil && ca.CA == nil && outcome.Failure() == nil,
		Expiry:    Earliest(ca.Expiry, proxyKeys.Expiry),
		RecheckAt: Earliest(ca.RenewAt, proxyKeys.RenewAt, planned.RecheckAt),
	}
	for _, pod := range in.Pods {
		if receipt, issued := receiptOf(pod); issued && ca.CA != nil {
			result.Expiry = Earliest(result.Expiry, receipt.NotAfter)
		}
		if due, issued := c.restartDue(pod); issued && due.After(in.Now) {
			result.RecheckAt = Earliest(result.RecheckAt, due)
		}
	}
	if planned.MissingAccount != "" || in.TooManyRoutes {
		result.RecheckAt = Earliest(result.RecheckAt, in.Now.Add(missingObjectRecheck))
	}
	return result
}

// held returns the status of a cluster whose policy has just gone. All that it does not touch stays as it was reported.
func held(in plan.ClusterInput) ClusterStatus {
	const message = "The cluster's RayGuardPolicy was deleted, or no longer selects this namespace. " +
		"The cluster stays protected for a grace period, in case the policy returns. Its proxy and routes stay meanwhile, but are not checked."
	access := *in.Reported.DeepCopy()
	access.TLSTest = in.TLSTest
	meta.SetStatusCondition(&access.Conditions, withType(v1alpha1.ConditionReady, conditionFalse(v1alpha1.ReasonPolicyRemoved, message)))
	for _, conditionType := range []string{v1alpha1.ConditionDashboardAvailable, v1alpha1.ConditionClientAvailable} {
		if meta.IsStatusConditionTrue(access.Conditions, conditionType) {
			meta.SetStatusCondition(&access.Conditions, withType(conditionType, conditionUnknown(v1alpha1.ReasonPolicyRemoved, message)))
		}
	}
	return ClusterStatus{Access: access}
}

func (c *cluster) access() v1alpha1.RayAccessStatus {
	access := v1alpha1.RayAccessStatus{CreatedServiceAccount: c.CreatedAccount, TLSTest: c.TLSTest}
	access.TokenTest = c.TokenTest
	if c.OptionalErr != nil || !c.Completed(plan.StepAccounts) {
		access.CreatedServiceAccount = c.Reported.CreatedServiceAccount
	}
	if c.ca != nil {
		access.CAExpiry = new(metav1.NewTime(c.ca.Cert.NotAfter))
	}
	access.Conditions = c.conditions()
	if c.Settings == nil {
		return access
	}
	access.Policy = c.Settings.Name
	access.WeakerSettings = c.Settings.Weaker()
	access.IsolationTest = c.IsolationTest
	access.Findings = findings.ForStatus(findings.Subject{
		Object:    rayobject.OfCluster(c.Ray),
		Cluster:   c.Cluster,
		Settings:  c.Settings,
		Namespace: c.Namespace,
		Network:   c.reach,
		Bindings:  c.Rights.Bindings,
	})
	if c.IsActiveCluster {
		access.ActiveFor = c.Parent
	}
	return c.withAddresses(c.withURLs(access))
}

func (c *cluster) withURLs(access v1alpha1.RayAccessStatus) v1alpha1.RayAccessStatus {
	access.ClientURL = c.ClientURL
	if c.InternalURL == "" {
		return access
	}
	access.DashboardURL = c.DashboardURL
	access.InternalURL = c.InternalURL
	access.CABundle = c.ProxyCA
	if !c.Completed(plan.StepProxy) { // That CA may not be stored.
		access.CABundle = c.Reported.CABundle
	}
	if c.Handover.Pending {
		access.DashboardURL = c.Reported.DashboardURL
		access.InternalURL = c.Reported.InternalURL
		access.CABundle = c.Reported.CABundle
	}
	return access
}

func (c *cluster) conditions() []metav1.Condition {
	tls := c.tls()
	uncovered := conditionFalse(v1alpha1.ReasonNoPolicy,
		"No RayGuardPolicy selects this namespace any more, so rayguard no longer isolates the cluster. Ask an admin for one.")
	network := uncovered
	token := conditionUnknown(uncovered.Reason, uncovered.Message)
	dashboard := uncovered
	rayClient := uncovered
	var kubeRay metav1.Condition
	if c.Settings != nil {
		network = c.network()
		token = c.token()
		kubeRay = c.kubeRay()
		dashboard = c.dashboard()
		rayClient = c.client(tls)
	}
	if c.Settings != nil && c.Settings.Dashboard && c.Settings.ProxyProblem != "" {
		dashboard = c.exposure(c.Settings.ProxyProblem)
	}
	if c.TooManyRoutes {
		dashboard = conditionFalse(v1alpha1.ReasonTooManyRoutes, TooManyRoutes(c.Settings))
		rayClient = worstOf(rayClient, dashboard)
	}
	ready := worstOf(conditionTrue(v1alpha1.ReasonReady, "The cluster is up, and protected as its policy asks."),
		c.selector(), network, c.ignoredToken(), c.head(), tls, c.account(), c.egress(), c.workers(),
		cmp.Or(kubeRay, noProblem), c.handover(), dashboard, rayClient)
	if c.Err != nil {
		ready = Failure(c.Err)
	}
	conditions := []metav1.Condition{
		withType(v1alpha1.ConditionReady, ready),
		withType(v1alpha1.ConditionNetworkIsolated, network),
		withType(v1alpha1.ConditionRayTokenRequired, token),
		withType(v1alpha1.ConditionTLSActive, tls),
		withType(v1alpha1.ConditionDashboardAvailable, dashboard),
		withType(v1alpha1.ConditionClientAvailable, rayClient),
	}
	if kubeRay.Status != "" {
		conditions = append(conditions, withType(v1alpha1.ConditionKubeRayAdmitted, kubeRay))
	}
	return conditions
}

// withAddresses adds the addresses whose sites exist, and a finding for each route that a router refuses.
func (c *cluster) withAddresses(access v1alpha1.RayAccessStatus) v1alpha1.RayAccessStatus {
	urls := map[string]string{}
	for _, obj := range c.Addresses {
		if site, isSite := obj.(*v1alpha1.RayGuardSite); isSite {
			urls[site.Spec.App] = c.Settings.URLOf(site.Spec.Host)
		} else if state := routesState([]client.Object{obj}); state.Reason == v1alpha1.ReasonRouteRejected {
			access.Findings = append(access.Findings, v1alpha1.Finding{Reason: v1alpha1.FindingAddressUnavailable, Message: state.Message})
		}
	}
	access.StableURL = urls[""]
	for _, published := range c.OwnerOptions.Published {
		if url := urls[published.Name]; url != "" {
			access.Apps = append(access.Apps, v1alpha1.App{Name: published.Name, URL: url})
		}
	}
	return access
}

// TooManyRoutes is the message for an object that gets no route.
func TooManyRoutes(settings *policy.Settings) string {
	return fmt.Sprintf("This namespace has used up the %d routes that it may have to the Shared proxy. "+
		"Delete Ray objects that are no longer needed, or ask an admin to raise the policy's dashboard.routesPerNamespace.",
		settings.RoutesPerNamespace)
}
