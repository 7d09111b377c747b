package names

import (
	"net/netip"
	"strings"
)

// DefaultClusterDomain is the DNS domain of most clusters, and the one that KubeRay assumes.
const DefaultClusterDomain = "cluster.local"

// ClusterDomains returns the cluster domains in the search path of a pod's resolv.conf.
func ClusterDomains(resolvConf string) []string {
	var domains []string
	for line := range strings.Lines(resolvConf) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0] != "search" {
			continue
		}
		for _, entry := range fields[1:] {
			if domain, ok := strings.CutPrefix(strings.TrimSuffix(entry, "."), "svc."); ok {
				domains = append(domains, domain)
			}
		}
	}
	return domains
}

// Nameservers returns those in a pod's resolv.conf that are outside the pod.
func Nameservers(resolvConf string) (servers []netip.Addr) {
	for line := range strings.Lines(resolvConf) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "nameserver" {
			if server, err := netip.ParseAddr(fields[1]); err == nil && !server.IsLoopback() {
				servers = append(servers, server)
			}
		}
	}
	return servers
}
