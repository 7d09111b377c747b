package preview

import (
	"fmt"
	"path"
	"strings"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// changedURLs compares the addresses that the cluster has now with those that settings, which may be nil, would give it.
func changedURLs(cluster names.Cluster, now v1alpha1.RayAccessStatus, settings *policy.Settings) []Finding {
	remedy := "tell its users, or keep the policy's exposure"
	if settings != nil && settings.Name != now.Policy && settings.Spec.ProxyFrom == "" {
		remedy = "to keep it, set proxyFrom to the policy that serves it now"
	}
	var messages []string
	compare := func(what, before, after string) {
		switch {
		case before == "" || mayBeSame(before, after):
		case after == "":
			messages = append(messages, fmt.Sprintf("%s %s is removed; %s", what, before, remedy))
		default:
			messages = append(messages, fmt.Sprintf("%s %s becomes %s; %s", what, before, after, remedy))
		}
	}
	compare("the dashboard's URL", now.DashboardURL, dashboardURL(cluster, settings))
	compare("the lasting URL", now.StableURL, sharedURL(labelOf(now.StableURL), settings))
	for _, app := range now.Apps {
		compare("the URL of "+app.Name+",", app.URL, sharedURL(labelOf(app.URL), settings))
	}
	if labelOf(now.ClientURL) == cluster.ClientLabel() { // Any other is the head's own Service.
		compare("the relay's URL", now.ClientURL, relayURL(cluster, settings))
	}
	return findingsOf(v1alpha1.FindingURLChanged, Breaks, messages)
}

// These stand for the parts of a host that the plugin may not know.
const (
	UnknownDomain    = "ROUTERS-DOMAIN"
	unknownNamespace = "OPERATOR-NAMESPACE"
)

func mayBeSame(before, after string) bool {
	unknown := strings.NewReplacer(UnknownDomain, "*", unknownNamespace, "*")
	isSame, _ := path.Match(unknown.Replace(after), before)
	return isSame && strings.HasSuffix(before, ".svc") == strings.HasSuffix(after, ".svc")
}

// labelOf returns the first label of a URL's host.
func labelOf(address string) string {
	_, host, _ := strings.Cut(address, "://")
	label, _, _ := strings.Cut(host, ".")
	return label
}

func sharedURL(label string, settings *policy.Settings) string {
	switch {
	case !settings.HasSharedProxy():
		return ""
	case settings.Exposed():
		return settings.URLOf(label + "." + settings.Domain)
	default:
		return "https://" + names.ServiceHost(label, unknownNamespace)
	}
}

func dashboardURL(cluster names.Cluster, settings *policy.Settings) string {
	switch {
	case settings == nil || settings.Shared || !settings.Dashboard:
		return sharedURL(cluster.DashboardLabel(), settings)
	case settings.Exposed():
		return settings.URLOf(cluster.DashboardHost(settings.Domain))
	default:
		return "https://" + names.ServiceHost(cluster.Proxy(), cluster.Namespace)
	}
}

func relayURL(cluster names.Cluster, settings *policy.Settings) string {
	if settings == nil || !settings.Relays() {
		return ""
	}
	return settings.RelayURL(cluster)
}
