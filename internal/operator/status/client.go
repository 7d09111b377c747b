package status

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

func (c *cluster) client(tls metav1.Condition) metav1.Condition {
	if rayspec.FromCodeFlare(c.Ray) {
		return c.migration()
	}
	if unavailable, why := c.whyNoClient(tls); why != "" {
		condition := conditionFalse(unavailable, why+" "+c.clientPort())
		return worstOf(condition, condition, c.stepOutcome(plan.StepNetwork))
	}
	if !c.Completed(plan.StepClientRoute) {
		return c.stepOutcome(plan.StepClientRoute)
	}
	message := "The head's client port admits callers with a certificate from the cluster's CA."
	relay := noProblem
	if c.Relayed {
		message = "The proxy relays callers with a user's certificate from the cluster's CA."
		if c.reach.StrangersAt(c.Ports.Client).Exist() {
			message += " Inside the cluster, the head's own port also admits a Ray pod's certificate."
		}
		relay = worstOf(noProblem, ProxyState(c.servingProxy()), c.wayIn(c.Stored[plan.StepClientRoute]))
	} else if c.Settings.NoRelay != "" {
		message += " " + c.Settings.NoRelay
	}
	return worstOf(conditionTrue(v1alpha1.ReasonAvailable, message),
		c.exposure(c.Settings.ExposureProblem), c.exposure(c.Settings.ClientProblem), c.head(), c.untested(), relay)
}

// whyNoClient says why rayguard offers no way in to callers with a certificate. It is empty if there is one.
func (c *cluster) whyNoClient(tls metav1.Condition) (reason, message string) {
	leftToOthers := c.Rules.HeadLeftTo.Applies() && c.Settings.Spec.Network.Peers.Client == nil
	switch {
	case !c.Settings.Client:
		return v1alpha1.ReasonDisabled, "The policy's client.expose is false. ray:// through the proxy works without it."
	case !c.Webhooks:
		return v1alpha1.ReasonTLSOff, "Without its webhooks, rayguard cannot make sure that a new head demands certificates."
	case !c.Encryption.Certified && (tls.Reason == v1alpha1.ReasonRestartRequired || tls.Reason == v1alpha1.ReasonEncrypted):
		return v1alpha1.ReasonRestartRequired,
			"Certificates work only once the head demands them and has rayguard's label. " + c.restartAdvice()
	case !c.Encryption.Certified:
		return v1alpha1.ReasonTLSOff,
			"The head does not check callers with a certificate from rayguard. The condition TLSActive says why."
	case leftToOthers && !c.Relayed && !c.reach.StrangersAt(c.Ports.Client).Exist():
		return v1alpha1.ReasonLeftToOtherPolicy, fmt.Sprintf(
			"rayguard does not open the client port, because %s. "+
				"Admit its callers there, or ask an admin to list them in the policy's network.peers.client.",
			restrictedBy(c.Rules.HeadLeftTo))
	default:
		return "", ""
	}
}

// clientPort says who can really connect to it.
func (c *cluster) clientPort() string {
	strangers := c.reach.StrangersAt(c.Ports.Client)
	var who string
	switch {
	case c.IsolationTest == v1alpha1.IsolationConnected:
		who = "NetworkPolicies are not enforced, so any pod can connect to the client port"
	case c.reach.Incomplete():
		return "rayguard cannot tell who reaches the client port."
	case !strangers.Exist():
		return "The client port is closed to other pods."
	case strangers.Anyone:
		who = "No NetworkPolicy applies to the head, so any pod can connect to the client port"
	case c.Settings.Spec.Network.TrustNamespace && len(strangers.Policies) == 1:
		who = "Under the policy's network.trustNamespace, every pod of this namespace can connect to the client port"
	default:
		who = "Other pods can connect to the client port, because of the NetworkPolicy " + listed(strangers.Policies)
	}
	if c.Encryption.Verdict == encryption.Plain {
		return who + ", and it asks for no certificate."
	}
	return who + "."
}
