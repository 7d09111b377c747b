package status

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/pki"
)

// ClusterStatus is all that is reported about a cluster.
type ClusterStatus struct {
	// Access has no transition times.
	Access v1alpha1.RayAccessStatus
	// Unmanaged is set when nothing of rayguard's is left, so that the RayAccess goes too.
	Unmanaged bool
	// Expiry is that of the first certificate to expire, and RecheckAt when something falls due that no watch will show. Either may be zero.
	Expiry, RecheckAt time.Time
}

// No watch shows a ServiceAccount, Secret or ConfigMap that a user creates, since it lacks our label.
const missingObjectRecheck = 30 * time.Second

// cluster is read-only once Cluster has built it.
type cluster struct {
	plan.ClusterInput
	plan.ClusterPlan
	plan.Outcome
	ca *pki.Authority
}

// Cluster works out a cluster's status from what was observed, what was planned and what came of that.
func Cluster(in plan.ClusterInput, planned plan.ClusterPlan, outcome plan.Outcome) ClusterStatus {
	ca, proxyKeys := in.CA.After(outcome, plan.StepCA), in.ProxyKeys.After(outcome, plan.StepProxy)
	c := &cluster{in, planned, outcome, ca.CA}
	result := ClusterStatus{
		Access:    c.access(),
		Unmanaged: in.Settings == nil && ca.CA == nil && outcome.Failure() == nil,
		Expiry:    Earliest(ca.Expiry, proxyKeys.Expiry),
		RecheckAt: Earliest(ca.RenewAt, proxyKeys.RenewAt),
	}
	for _, pod := range in.Pods {
		if receipt, issued := receiptOf(pod); issued && ca.CA != nil {
			result.Expiry = Earliest(result.Expiry, receipt.NotAfter)
		}
		if due, issued := c.restartDue(pod); issued && due.After(in.Now) {
			result.RecheckAt = Earliest(result.RecheckAt, due)
		}
	}
	if planned.MissingAccount != "" {
		result.RecheckAt = Earliest(result.RecheckAt, in.Now.Add(missingObjectRecheck))
	}
	return result
}

// caBundle publishes no CA that could not be stored.
func (c *cluster) caBundle() string {
	if !c.Completed(plan.StepProxy) {
		return c.Reported.CABundle
	}
	return c.ProxyCA
}

func (c *cluster) access() v1alpha1.RayAccessStatus {
	access := v1alpha1.RayAccessStatus{CreatedServiceAccount: c.CreatedAccount, AdmittedChanges: c.Admitted}
	if c.OptionalErr != nil || !c.Completed(plan.StepAccounts) {
		access.CreatedServiceAccount = c.Reported.CreatedServiceAccount
	}
	if c.ca != nil {
		access.CAExpiry = new(metav1.NewTime(c.ca.Cert.NotAfter))
	}
	tls := c.tls()
	uncovered := conditionFalse(v1alpha1.ReasonNoPolicy, "No RayGuardPolicy selects this namespace any more, so the cluster is open to the pod network. Ask an admin for one.")
	network, dashboard, rayClient := uncovered, uncovered, uncovered
	var kubeRay metav1.Condition
	if c.Settings != nil {
		kubeRay, access.Findings, access.IsolationTest = c.kubeRay(), c.Subject().ForStatus(c.Settings), c.IsolationTest
		network, dashboard, rayClient = c.network(), c.dashboard(), c.client(tls)
		access.Policy, access.DashboardURL, access.ClientURL = c.Settings.Name, c.DashboardURL, c.ClientURL
		if access.InternalURL = c.InternalURL; c.InternalURL != "" {
			access.CABundle = c.caBundle()
		}
		if c.OwnersCurrent {
			access.ActiveFor = c.Owner
		}
		access = c.withAddresses(access)
	}
	ready := mostSevere(conditionTrue(v1alpha1.ReasonReady, "The cluster is up, and protected as its policy asks."),
		c.selector(), network, tls, c.account(), cmp.Or(kubeRay, noProblem), dashboard, rayClient, c.head())
	if c.Err != nil {
		ready = Failure(c.Err)
	}
	access.Conditions = []metav1.Condition{
		withType(v1alpha1.ConditionReady, ready),
		withType(v1alpha1.ConditionNetworkIsolated, network),
		withType(v1alpha1.ConditionTLSActive, tls),
		withType(v1alpha1.ConditionDashboardAvailable, dashboard),
		withType(v1alpha1.ConditionClientAvailable, rayClient),
	}
	if kubeRay.Status != "" {
		access.Conditions = append(access.Conditions, withType(v1alpha1.ConditionKubeRayAdmitted, kubeRay))
	}
	return access
}
