package names

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// MaxTargets is how many clusters one pod can be connected to.
const MaxTargets = 16

// Targets are the clusters that a pod is connected to.
type Targets []Target

// ParseTargets reads AnnotationTarget: what ParseTarget reads, separated by commas.
func ParseTargets(text, defaultNamespace string) (Targets, error) {
	var targets Targets
	for entry := range strings.SplitSeq(strings.Trim(text, ", \t\r\n"), ",") {
		target, err := ParseTarget(entry, defaultNamespace)
		sameService := slices.IndexFunc(targets, func(other Target) bool {
			return other.Namespace == target.Namespace && other.Name == target.Name
		})
		switch {
		case err != nil:
			return nil, err
		case slices.Contains(targets, target):
		case sameService >= 0:
			return nil, fmt.Errorf("%s and %s would both be called as %s-head-svc: remove one", targets[sameService], target, target.Name)
		case len(targets) == MaxTargets:
			return nil, fmt.Errorf("a pod can be connected to %d clusters: name fewer", MaxTargets)
		default:
			targets = append(targets, target)
		}
	}
	hasNoHost := slices.IndexFunc(targets, func(target Target) bool { return target.HeadServiceHosts("") == nil })
	if len(targets) > 1 && hasNoHost >= 0 {
		return nil, fmt.Errorf("%s has no host name by which a pod could tell it from the others: connect it alone", targets[hasNoHost])
	}
	return targets, nil
}

// String returns text that ParseTargets reads back.
func (t Targets) String() string {
	var texts []string
	for _, target := range t {
		texts = append(texts, target.String())
	}
	return strings.Join(texts, ",")
}

// Hosts lists the names that lead to the target at index, in a pod of podNamespace.
// A short name that several targets share means the one in the pod's own namespace, as in DNS.
func (t Targets) Hosts(index int, podNamespace, clusterDomain string) []string {
	target := t[index]
	hosts := target.HeadServiceHosts(clusterDomain)
	sharesName := slices.ContainsFunc(t, func(other Target) bool { return other != target && other.Name == target.Name })
	if sharesName && target.Namespace != podNamespace {
		return hosts[1:]
	}
	return hosts
}

// SidecarProxyToken names the file with the token for the target at index.
func SidecarProxyToken(index int) string { return fmt.Sprint("proxy-token-", index) }

// AddressOfTarget returns the local address for the target at index, given that of the first.
func AddressOfTarget(first netip.Addr, index int) netip.Addr {
	for range index {
		first = first.Next()
	}
	return first
}
