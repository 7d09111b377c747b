package status

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// maxNamedPolicies keeps a message short.
const maxNamedPolicies = 5

func (c *cluster) network() metav1.Condition {
	if !c.Settings.Network {
		return conditionFalse(v1alpha1.ReasonDisabled,
			"The policy's network.enabled is false, so "+c.withoutNetworkPolicies("any pod that other NetworkPolicies admit")+".")
	}
	var changed, local []string
	var others []isolation.Opening
	for _, nodeType := range c.reach.Unrestricted() {
		changed = append(changed, "none of them restricts the "+nodeType+" pods")
	}
	for _, opening := range c.reach.Openings() {
		switch {
		case slices.ContainsFunc(c.Stored[plan.StepNetwork], func(ours client.Object) bool { return ours.GetName() == opening.Policy }):
			changed = append(changed, opening.String())
		case opening.OwnNamespace:
			local = append(local, opening.String())
		default:
			others = append(others, opening)
		}
	}
	unchecked := c.reach.Incomplete()
	isolated := conditionTrue(v1alpha1.ReasonIsolated, c.isolationMessage(local))
	condition := worstOf(isolated,
		c.stepOutcome(plan.StepNetwork), c.uncoveredNetwork(), c.overruled(), c.enforcement(), changedByAdmission(changed), c.openedBy(others))
	if unchecked && condition.Status == metav1.ConditionTrue {
		return conditionUnknown(v1alpha1.ReasonTooLargeToCheck,
			"rayguard's NetworkPolicies are in place, but it cannot tell whether another one opens the cluster: "+
				"the cluster's spec, its pods or the namespace's NetworkPolicies are past the limits of what it reads. "+
				"Run kubectl rayguard audit, which compares more.")
	}
	return condition
}

func (c *cluster) uncoveredNetwork() metav1.Condition {
	switch {
	case c.UsesHostNetwork():
		return conditionFalse(v1alpha1.ReasonHostNetwork, "NetworkPolicies do not apply to pods with hostNetwork, so "+
			c.withoutNetworkPolicies("whoever reaches their nodes")+". Remove hostNetwork and restart those pods.")
	case c.SecondNetwork() != "":
		return conditionFalse(v1alpha1.ReasonSecondNetwork, "NetworkPolicies do not cover the pods' second network, so "+
			c.withoutNetworkPolicies("whoever reaches that network")+". Remove the annotation "+c.SecondNetwork()+" and restart those pods.")
	default:
		return noProblem
	}
}

func (c *cluster) overruled() metav1.Condition {
	if len(c.Overruling) == 0 {
		return noProblem
	}
	var descriptions []string
	for _, opening := range isolation.Verify(c.Isolation, c.Rules, c.Overruling).Openings() {
		if !opening.OwnNamespace {
			descriptions = append(descriptions, fmt.Sprintf("the %s lets callers from outside this namespace reach %s", opening.Policy, opening.Ports))
		}
	}
	if len(descriptions) == 0 {
		return noProblem
	}
	return conditionFalse(v1alpha1.ReasonOpenedByOtherPolicy, fmt.Sprintf("An admin's policy overrules rayguard's NetworkPolicies: %s. "+
		"Ask that admin to give its rule the action Pass, or to limit it to ports that are not Ray's.", listed(descriptions)))
}

func (c *cluster) enforcement() metav1.Condition {
	if c.IsolationTest != v1alpha1.IsolationConnected {
		return noProblem
	}
	return conditionFalse(v1alpha1.ReasonNotEnforced,
		"NetworkPolicies are not enforced: the operator could connect to the head's GCS port, which they block. "+
			"So "+c.withoutNetworkPolicies("any pod")+". "+
			"Ask an admin for a network plugin that enforces them, and to restart the operator, which then tests again.")
}

func changedByAdmission(effects []string) metav1.Condition {
	if len(effects) == 0 {
		return noProblem
	}
	return conditionFalse(v1alpha1.ReasonChangedByAdmission, fmt.Sprintf(
		"Another admission controller changed rayguard's NetworkPolicies as they were written, and now %s. "+
			"Ask an admin to exempt objects with the label %s=%s from it, and then to delete those NetworkPolicies, which rayguard writes again.",
		listed(effects), names.LabelManagedBy, names.ManagedBy))
}

func (c *cluster) openedBy(openings []isolation.Opening) metav1.Condition {
	if len(openings) == 0 {
		return noProblem
	}
	var descriptions []string
	for _, opening := range openings {
		descriptions = append(descriptions, opening.String())
	}
	message := fmt.Sprintf("NetworkPolicies add up, and %s. To mend that: %s.", listed(descriptions), isolation.RemedyFor(openings...))
	if rayspec.UnderOpenShiftAI(c.Ray) {
		message += " OpenShift AI restores its own; where it is installed, " +
			"give its namespaces a separate policy like the sample openshift-ai.yaml, with network.enabled false and the Dedicated proxy."
	}
	return conditionFalse(v1alpha1.ReasonOpenedByOtherPolicy, message)
}

// restrictedBy is a clause for a restriction that applies.
func restrictedBy(restriction isolation.Restriction) string {
	switch {
	case len(restriction.Policies) > 0:
		return "the NetworkPolicy " + listed(restriction.Policies) + " already restricts these pods"
	case restriction.ByKubeRay:
		return "the cluster's spec.networkPolicy already restricts these pods"
	default:
		return "it cannot tell whether another NetworkPolicy restricts these pods"
	}
}

// leftClosed names the default rules that are left out.
func (c *cluster) leftClosed() string {
	restriction := c.Rules.HeadLeftTo
	where := "head"
	switch {
	case restriction.Applies() && c.Rules.WorkersLeftTo.Applies():
		where = "head and the workers"
	case c.Rules.WorkersLeftTo.Applies():
		restriction = c.Rules.WorkersLeftTo
		where = "workers"
	case !restriction.Applies():
		return ""
	}
	return fmt.Sprintf(" On the %s, rayguard does not open Serve, the metrics or the client port by default, because %s. "+
		"Admit their callers there, or ask an admin to list them in the policy's network.peers.", where, restrictedBy(restriction))
}

func listed(clauses []string) string {
	if len(clauses) > maxNamedPolicies {
		clauses = append(slices.Clone(clauses[:maxNamedPolicies]), fmt.Sprintf("there are %d more", len(clauses)-maxNamedPolicies))
	}
	return strings.Join(clauses, "; ")
}

func (c *cluster) isolationMessage(localOpenings []string) string {
	message := "NetworkPolicies admit only the sources that the policy allows." + weakerNote(c.Settings.WeakerIsolation()) + c.leftClosed()
	addIf := func(applies bool, sentence string) {
		if applies {
			message += " " + sentence
		}
	}
	network := c.Settings.Spec.Network
	ownerOptions := c.Settings.WithoutRefusedPorts(c.OwnerOptions)
	addIf(network.TrustNamespace, "Pods of this namespace reach the dashboard and client ports directly.")
	addIf(len(network.Peers.Dashboard) > 0, "The sources in its network.peers.dashboard reach the dashboard directly.")
	addIf(len(localOpenings) > 0, "Beside them, "+listed(localOpenings)+".")
	addIf(len(ownerOptions.OpenPorts()) > 0, "The ports in "+rayspec.AnnotationOpenPorts+" are open without sign-in.")
	addIf(len(ownerOptions.Published) > 0, "The ports in "+rayspec.AnnotationPublish+" are closed to callers who have not signed in.")
	if risky := c.Ports.AmongWorkers(); len(risky) > 0 {
		message += fmt.Sprintf(" Port %d is open for Serve or metrics, but Ray may give it to a worker, which runs code; "+
			"choose one below %d.",
			risky[0], rayspec.DefaultClientPort)
	}
	if c.Settings.LimitsEgress() {
		wideners := c.reach.EgressWideners()
		message += " Its network.egress limits what the pods can reach."
		addIf(c.Rules.HeadLeftTo.DeniesEgress || c.Rules.WorkersLeftTo.DeniesEgress,
			"Its rules are left out where another NetworkPolicy denies all egress.")
		addIf(len(wideners) > 0, "These NetworkPolicies let them reach more: "+listed(wideners)+".")
		addIf(len(c.Settings.Faults.Egress) > 0, "Some of its egress rules are invalid and allow nothing; the policy's condition Ready names them.")
	}
	addIf(len(c.Settings.Faults.Peers) > 0, "Some of its network.peers are invalid and are not admitted; the policy's condition Ready names them.")
	switch why := c.WhyNoIsolationTest(c.reach); {
	case why != "":
		return message + " rayguard cannot tell whether they are enforced, because " + why + "."
	case c.IsolationTest == v1alpha1.IsolationBlocked:
		return message + " A test connection from the operator was blocked."
	default:
		return message + " Whether they are enforced is tested once the head is up."
	}
}

// kubeRay has no status for a cluster that KubeRay need not call. Just after a start it repeats what was reported.
func (c *cluster) kubeRay() metav1.Condition {
	const remedy = " Its RayJob or RayService cannot start. Ask an admin to list where those calls come from in the policy's network.peers.kuberay."
	switch trust := c.KubeRay; {
	case !c.NeedsKubeRay():
		return metav1.Condition{}
	case c.WithholdsKubeRay():
		return conditionFalse(v1alpha1.ReasonKubeRayNeedsToken, "KubeRay, which another tenant can misdirect, may not call a head that checks no token. "+
			"The RayJob or RayService that needs it cannot start. See the condition "+v1alpha1.ConditionRayTokenRequired+
			", or ask an admin to set the policy's admission.noRayToken to Warn.")
	case !trust.Settled:
		return ptr.Deref(meta.FindStatusCondition(c.Reported.Conditions, v1alpha1.ConditionKubeRayAdmitted), metav1.Condition{})
	case len(trust.Namespaces) == 0:
		return conditionFalse(v1alpha1.ReasonKubeRayNotFound, "KubeRay must call this cluster, but no pod with its label "+
			names.LabelComponent+"="+names.KubeRayOperator+" and its rights was found."+remedy)
	case trust.UsesAPIServer:
		return conditionFalse(v1alpha1.ReasonKubeRayUsesAPIServer,
			"KubeRay runs with --use-kubernetes-proxy, so its calls to this cluster come from the API server, which is not admitted."+remedy)
	default:
		return conditionTrue(v1alpha1.ReasonAdmitted, "The KubeRay operator may call this cluster.")
	}
}

// weakerNote is a sentence to add to a message, or is empty.
func weakerNote(weaker []v1alpha1.WeakerSetting) string {
	if len(weaker) == 0 {
		return ""
	}
	var fields []string
	for _, setting := range weaker {
		fields = append(fields, setting.Field)
	}
	return " The policy protects less than the defaults in " + strings.Join(fields, ", ") + "; status.weakerSettings says how."
}
