package status

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/raytoken"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// token says that the head demands Ray's token only once it has refused a call without one.
func (c *cluster) token() metav1.Condition {
	absence := raytoken.WhyAbsent(c.Cluster, c.Settings)
	onlyBarrier := raytoken.WhyOnlyBarrier(rayspec.KindRayCluster, c.Cluster, c.Settings)
	switch {
	case c.IgnoresToken():
		return conditionFalse(v1alpha1.ReasonTokenIgnored, "The head was given Ray's token mode, but answered a call without the token. "+
			"Its image has a Ray before 2.52, or its command changes "+rayspec.EnvAuthMode+". Correct that. "+c.restartAdvice())
	case c.TokenTest != nil && onlyBarrier != "":
		return conditionTrue(v1alpha1.ReasonTokenDemanded,
			"The head refused a call without Ray's token. That token is its only barrier against some strangers, because "+onlyBarrier+".")
	case c.TokenTest != nil:
		return conditionTrue(v1alpha1.ReasonTokenDemanded, "The head refused a call without Ray's token. The proxy adds it for users.")
	case absence != "" && onlyBarrier != "":
		return conditionFalse(v1alpha1.ReasonOneBarrier, fmt.Sprintf(
			"The cluster has at most one barrier, the network, and that has a gap: %s. Ray itself checks no token: %s.", onlyBarrier, absence))
	case absence != "":
		return conditionFalse(v1alpha1.ReasonOneBarrier, "The cluster has one barrier, the network. Ray itself checks no token: "+absence+".")
	case c.WhyNoTokenTest() != "":
		return conditionUnknown(v1alpha1.ReasonTokenUntested,
			"The head is given Ray's token mode. rayguard cannot test whether it demands the token, because "+c.WhyNoTokenTest()+".")
	default:
		return conditionUnknown(v1alpha1.ReasonTokenUntested, "The head is given Ray's token mode, and is tested once it is up. "+
			"If that lasts, check that nothing keeps the operator's pods from connecting to its dashboard port.")
	}
}

// ignoredToken is the only part of that condition which holds back Ready.
func (c *cluster) ignoredToken() metav1.Condition {
	if c.Settings == nil || !c.IgnoresToken() {
		return noProblem
	}
	return c.token()
}

// withoutNetworkPolicies completes a sentence about callers whom the NetworkPolicies do not stop.
func (c *cluster) withoutNetworkPolicies(callers string) string {
	if c.TokenTest != nil && !c.IgnoresToken() {
		return "Ray's token is the only barrier against " + callers
	}
	if raytoken.WhyAbsent(c.Cluster, c.Settings) == "" && !c.IgnoresToken() {
		return "Ray's token, which is not tested yet, is the only barrier against " + callers
	}
	return callers + " can run code"
}
