package doctor

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/rayguard/rayguard/internal/shared/rates"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const sharedAllowance = "All callers then share one allowance for failed sign-ins, which one stranger can use up."

// callerAddress finds a load balancer that hides who is calling.
func (d *Doctor) callerAddress(ctx context.Context) Result {
	if d.policy != nil && awsHidesCallers(d.policy.Spec.Exposure.LoadBalancer.Annotations) {
		return failed("Add "+awsAttributes+": "+awsPreserve+" to the policy's loadBalancer.annotations.",
			"AWS hides callers' addresses from targets of the type ip. %s", sharedAllowance)
	}
	answer, err := fetch(ctx, d.web, d.siteURL(proxyconfig.SelfTestIdentity), nil)
	if err != nil || answer.Header.Get(proxyconfig.HeaderCallerIsPrivate) == "" {
		return skipped("The proxy does not say from where it sees you.")
	}
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", d.site.Hostname())
	switch isPrivate := answer.Header.Get(proxyconfig.HeaderCallerIsPrivate) == "true"; {
	case !isPrivate:
		return passed("The proxy sees you at a public address.")
	case len(addresses) == 0 || slices.ContainsFunc(addresses, rates.IsPrivate):
		return skipped("The proxy sees you at a private address, and nothing here shows whether that is your own.")
	default:
		return noted("You call a public address, but the proxy sees a private one. %s "+
			"Have your load balancer keep callers' addresses, or have your router add X-Forwarded-For.", sharedAllowance)
	}
}

const (
	awsTargetType = "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type"
	awsAttributes = "service.beta.kubernetes.io/aws-load-balancer-target-group-attributes"
	awsPreserve   = "preserve_client_ip.enabled=true"
)

func awsHidesCallers(annotations map[string]string) bool {
	return annotations[awsTargetType] == "ip" && !strings.Contains(annotations[awsAttributes], awsPreserve)
}
