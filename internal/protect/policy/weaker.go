package policy

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/reach"
)

// weakerSettings is a list to which checks add.
type weakerSettings []v1alpha1.WeakerSetting

func (w *weakerSettings) addIf(holds bool, field, message string) {
	if holds {
		*w = append(*w, v1alpha1.WeakerSetting{Field: field, Message: message})
	}
}

// Weaker lists each value in force that protects less than its default.
func (s *Settings) Weaker() []v1alpha1.WeakerSetting {
	return slices.Concat(s.WeakerIsolation(), s.weakerProxy(), s.weakerTLS(), s.weakerAdmission())
}

// WeakerIsolation lists those that let more callers reach Ray's pods.
func (s *Settings) WeakerIsolation() []v1alpha1.WeakerSetting {
	var found weakerSettings
	peers := s.Spec.Network.Peers
	found.addIf(!s.Network, "network.enabled", "false lets any pod connect to Ray's ports")
	found.addIf(s.Spec.Network.TrustNamespace, "network.trustNamespace", "true lets every pod of a cluster's namespace run code without sign-in")
	found.addIf(len(peers.Dashboard) > 0, "network.peers.dashboard", "its sources run code without sign-in")
	found.addIf(len(peers.KubeRay) > 0, "network.peers.kuberay", "its sources reach every dashboard, also where no RayJob or RayService needs them")
	found.addIf(slices.ContainsFunc(peers.Serve, leavesNamespace), "network.peers.serve",
		"its sources call models from outside their namespace without sign-in")
	found.addIf(slices.ContainsFunc(peers.Metrics, isEveryone), "network.peers.metrics", "every namespace can read Ray's metrics")
	found.addIf(s.Client && s.TLS, "client.expose",
		"true lets a certificate run code outside RBAC, and a job can copy its pod's, which lasts as long as the CA")
	return found
}

func (s *Settings) weakerProxy() (found weakerSettings) {
	if !s.Dashboard {
		return nil
	}
	found.addIf(!s.Shared, "dashboard.proxy", "Dedicated lets a namespace's editors capture the tokens that callers send to its proxies")
	found.addIf(!s.HideSecrets, "dashboard.hideSecrets", "false lets viewers read each job's variables")
	found.addIf(s.OutageGrace > 0, "dashboard.apiOutageGrace",
		fmt.Sprintf("%s keeps a revoked right usable for that long while the API server does not answer", s.OutageGrace))
	found.addIf(!s.Records(), "history.keepFor", "0s keeps no record of who ran what")
	found.addIf(s.KeyLifetime > defaultKeyLifetime, "keys.maxLifetime", fmt.Sprintf("%s lets keys last longer than 90 days", s.KeyLifetime))
	return found
}

func (s *Settings) weakerTLS() (found weakerSettings) {
	found.addIf(!s.TLS, "tls.enabled", "false leaves the traffic between Ray's pods unencrypted")
	found.addIf(s.TLS && s.Dashboard && !s.DashboardTLS(), "tls.dashboard", "false leaves the proxy's traffic to the dashboard unencrypted")
	return found
}

func (s *Settings) weakerAdmission() (found weakerSettings) {
	rules := s.Admission
	found.addIf(rules.EnableIngress != v1alpha1.AdmissionRefuse, "admission.enableIngress",
		string(rules.EnableIngress)+" admits a cluster that asks KubeRay for an Ingress without sign-in")
	found.addIf(s.TLS && rules.TLSOff != v1alpha1.AdmissionRefuse, "admission.tlsOff", string(rules.TLSOff)+" admits a cluster that turns TLS off")
	found.addIf(s.TokenTurnedOffBy() == "rayToken.enabled", "rayToken.enabled", "false leaves new clusters with the network as their only barrier")
	found.addIf(!s.KubeRayNeedsToken(), "admission.noRayToken",
		string(rules.NoRayToken)+" admits a cluster without Ray's token that a misdirected KubeRay, or its own node, can run code on")
	found.addIf(rules.HostNetwork == v1alpha1.AdmissionAllow, "admission.hostNetwork", "Allow admits a cluster with hostNetwork without a warning")
	return found
}

func leavesNamespace(peer networkingv1.NetworkPolicyPeer) bool {
	return peer.IPBlock != nil || peer.NamespaceSelector != nil
}

// isEveryone ignores a pod selector, since any tenant can label a pod.
func isEveryone(peer networkingv1.NetworkPolicyPeer) bool {
	if peer.IPBlock != nil {
		block, err := netip.ParsePrefix(peer.IPBlock.CIDR)
		return err == nil && block.Bits() == 0
	}
	return reach.Matches(peer.NamespaceSelector, labels.Set{corev1.LabelMetadataName: "any other"})
}
