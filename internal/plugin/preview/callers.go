package preview

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/mention"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// blockedCallers looks at the Services that give the pods their names. Any other is an entrance.
func (s scene) blockedCallers() (messages []string) {
	for _, service := range s.namingServices() {
		for _, call := range s.around.Calls[service] {
			if message := s.whyBlocked(call, service); message != "" {
				messages = append(messages, message)
			}
		}
	}
	slices.Sort(messages)
	return slices.Compact(messages)
}

func (s scene) namingServices() []string {
	services := sets.New(rayspec.HeadServices(s.Cluster.Ray)...)
	for _, target := range s.targets {
		services.Insert(target.Name + serveSuffix)
	}
	for _, service := range s.around.Services {
		if _, selects := selectedPod(service, s.pods); selects && service.Spec.ClusterIP == corev1.ClusterIPNone {
			services.Insert(service.Name)
		}
	}
	return sets.List(services)
}

const serveSuffix = "-serve-svc"

// portOf guesses where an address has none.
func (s scene) portOf(address mention.Address, service string) int32 {
	switch {
	case address.Port != 0:
		return address.Port
	case address.Scheme == "ray":
		return s.Cluster.Ports.Client
	case strings.HasSuffix(service, serveSuffix):
		return rayspec.DefaultServePort
	default:
		return s.Cluster.Ports.Dashboard
	}
}

// targetAt is how a connected pod would name the cluster, given the Service that it calls.
func (s scene) targetAt(service string) names.Target {
	if owner := s.targets[0]; service == owner.Name+"-head-svc" {
		return owner
	}
	return s.targets[len(s.targets)-1]
}

// whyBlocked is empty for a call that works.
func (s scene) whyBlocked(call Call, service string) string {
	caller := call.From
	ports := s.Cluster.Ports
	port := s.portOf(call.To, service)
	target := s.targetAt(service)
	isLocal := caller.Namespace == target.Namespace
	isOwn := caller.isOneOf(s.targets) || (isLocal && caller.PodLabels[names.LabelRayCluster] == s.Object.Meta.Name)
	isProxied := port == ports.Dashboard || port == ports.Client
	needsCertificate := s.rules.Encryption.Wanted && (port == ports.Client || port == ports.GCS)

	switch {
	case isOwn, isProxied && slices.Contains(caller.Connected, target):
		return ""
	case caller.isOneOf(s.trusted) && !needsCertificate, !s.blocks(caller.source(), port):
		return ""
	}

	calls := fmt.Sprintf("the %s calls port %d of %s", caller.Name, port, service)
	switch {
	case len(caller.rayNames) > 0 && needsCertificate:
		return calls + ", which demands a certificate that only this cluster's pods have; have it submit a job to the dashboard instead"
	case len(caller.rayNames) > 0 && !s.hasDefaultRule(port):
		return calls + ", which is blocked; " + s.remedyForCluster(caller)
	case isProxied && len(caller.Connected) > 0:
		return fmt.Sprintf("the %s calls %s, but is connected only to %s; set its pods' annotation %s: %q, "+
			"and bind the ClusterRole rayguard-dashboard-user to their ServiceAccount",
			caller.Name, service, names.Targets(caller.Connected), names.AnnotationTarget, slices.Concat(names.Targets(caller.Connected), names.Targets{target}))
	case isProxied:
		return fmt.Sprintf("the %s calls %s, and would be refused; give its pods the label %s: \"true\" and the annotation %s: %s, "+
			"and bind the ClusterRole rayguard-dashboard-user to their ServiceAccount",
			caller.Name, service, names.LabelConnect, names.AnnotationTarget, target)
	case ports.IsRays(port):
		return calls + ", which only the cluster's own pods may reach; use ray:// or the job API, with the label " + names.LabelConnect
	default:
		return calls + ", which is blocked; " + s.remedyFor(port, !isLocal)
	}
}

// remedyForCluster is for a caller that cannot have the sidecar.
func (s scene) remedyForCluster(caller *Caller) string {
	target := s.targets[0].Argument()
	withKey := fmt.Sprintf("have it call the proxy with a key from kubectl rayguard key create --for %s, "+
		"and publish the port if it is not the dashboard", target)
	if caller.Namespace != s.Object.Meta.Namespace {
		return withKey
	}
	if s.Settings.Admission.OpenPorts == v1alpha1.AdmissionRefuse {
		return "the policy forbids " + rayspec.AnnotationTrustClusters + ", so " + withKey
	}
	var entries []string
	for _, target := range append(slices.Clone(s.trusted), caller.rayNames[0]) {
		entries = append(entries, target.Argument())
	}
	return fmt.Sprintf("if it may run code here, set the annotation %s: %q on %s",
		rayspec.AnnotationTrustClusters, strings.Join(entries, ", "), target)
}

// unknownKubeRay returns a KubeRay operator, if all that were found lack the label by which rayguard looks for them.
func (s scene) unknownKubeRay() (unknown *Caller) {
	for _, tool := range s.around.Tools {
		if tool.PodLabels[names.LabelComponent] == names.KubeRayOperator {
			return nil
		}
		if tool.Tool() == operator {
			unknown = tool
		}
	}
	return unknown
}

func (s scene) blockedKubeRay() []string {
	unknown := s.unknownKubeRay()
	if unknown == nil || s.targets[0].Resource == names.RayClusters || s.Network.Admits(unknown.source(), s.Cluster.Ports.Dashboard) {
		return nil
	}
	return []string{fmt.Sprintf("the %s is KubeRay's operator, but lacks the label %s=%s, and could not reach the dashboard; "+
		"ask an admin to add its namespace and its pods' labels to the policy's network.peers.kuberay",
		unknown.Name, names.LabelComponent, names.KubeRayOperator)}
}

// blockedTools finds KubeRay's servers, which cannot use the sidecar because they call many clusters.
func (s scene) blockedTools() (found []Finding) {
	for _, tool := range s.around.Tools {
		if tool.Tool() == operator || !s.blocks(tool.source(), s.Cluster.Ports.Dashboard) {
			continue
		}
		message := fmt.Sprintf("the %s is KubeRay's %s, and could not reach the dashboard; "+
			"if its users need that, ask an admin to add its namespace and its pods' labels "+
			"to the policy's network.peers.dashboard, after which all who can call that server reach Ray without sign-in",
			tool.Name, tool.Tool())
		finding := Finding{Reason: v1alpha1.FindingCallerBlocked, Severity: Note, Message: message}
		if tool.Tool() == historyServer || s.Object.Meta.Labels[names.LabelManagedBy] == "kuberay-apiserver" {
			finding.Severity = Breaks
		}
		if !slices.Contains(found, finding) {
			found = append(found, finding)
		}
	}
	return found
}

// blockedScrapers names one scraper of each namespace.
func (s scene) blockedScrapers() (messages []string) {
	seen := sets.New[string]()
	for _, scraper := range s.around.Scrapers {
		isBlocked := func(port int32) bool { return s.blocks(scraper.source(), port) }
		if !seen.Has(scraper.Namespace) && slices.ContainsFunc(s.Cluster.Ports.HeadMetrics, isBlocked) {
			seen.Insert(scraper.Namespace)
			messages = append(messages, fmt.Sprintf("the %s could not read Ray's metrics; "+
				"if it should, add the namespace %s to the policy's network.peers.metrics",
				scraper.Name, scraper.Namespace))
		}
	}
	return messages
}
