package findings

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// admissionRule is one field of the policy's admission block.
type admissionRule struct {
	name, reason string
	action       v1alpha1.AdmissionAction
	// needsTLS is set for a rule that applies only under a policy with TLS.
	needsTLS bool
	check    func(Subject) Problems
}

func (r admissionRule) appliesTo(s Subject) bool { return !r.needsTLS || s.Settings.TLS }

// breaches checks the rules of the policy's admission block that are set to action.
func breaches(s Subject, action v1alpha1.AdmissionAction) Problems {
	admission := s.Settings.Admission
	rules := []admissionRule{
		{name: "enableIngress", reason: v1alpha1.FindingEnableIngress, action: admission.EnableIngress, check: enablesIngress},
		{name: "tlsOff", reason: v1alpha1.FindingTLSOff, action: admission.TLSOff, check: turnsTLSOff, needsTLS: true},
		{name: "ownTLS", reason: v1alpha1.FindingOwnTLS, action: admission.OwnTLS, check: bringsTLS, needsTLS: true},
		{name: "hostNetwork", reason: v1alpha1.FindingHostNetwork, action: admission.HostNetwork, check: usesHostNetwork},
		{name: "openPorts", reason: v1alpha1.FindingOpenPorts, action: admission.OpenPorts, check: opensPorts},
		{name: "noRayToken", reason: v1alpha1.FindingNoRayToken, action: tokenAction(s), check: lacksRayToken},
	}
	var found Problems
	for _, rule := range rules {
		if rule.action != action || !rule.appliesTo(s) {
			continue
		}
		for _, problem := range rule.check(s).WithReason(rule.reason) {
			if action == v1alpha1.AdmissionRefuse {
				problem.Err.Detail += fmt.Sprintf(" (the RayGuardPolicy %s forbids it in admission.%s)", s.Settings.Name, rule.name)
				problem.IsNote = false
			}
			found = append(found, problem)
		}
	}
	return found
}

func enablesIngress(s Subject) (found Problems) {
	effect := "publishes the dashboard without sign-in"
	if s.Settings.Network {
		effect = "has no sign-in, so the NetworkPolicies block it"
	}
	found.AddIf(ptr.Deref(s.Object.Spec.HeadGroupSpec.EnableIngress, false), s.Object.Path.Child("headGroupSpec", "enableIngress"),
		"KubeRay's Ingress "+effect+"; remove enableIngress, and find the URL with kubectl get rayaccess")
	if !s.Settings.Network {
		return found.AsNotes()
	}
	return found
}

// tlsVariables lists a container's TLS variables for a remedy. Removing only some would leave a cluster with no TLS from anyone.
func tlsVariables(container *corev1.Container) string {
	const shown = 8
	var variables []string
	for _, env := range container.Env {
		if rayspec.IsTLSVariable(env.Name) && len(variables) < shown && !slices.Contains(variables, env.Name) {
			variables = append(variables, env.Name)
		}
	}
	return strings.Join(variables, ", ")
}

func turnsTLSOff(s Subject) Problems {
	check := func(container *corev1.Container, at *field.Path) (found Problems) {
		if rayspec.ContainerTLS(container) == rayspec.TLSRefused {
			use := slices.IndexFunc(container.Env, func(e corev1.EnvVar) bool { return e.Name == rayspec.EnvUseTLS })
			found.Add(at.Child("env").Index(use), "a container turns Ray's TLS off; remove "+tlsVariables(container))
		}
		return found
	}
	found := PerGroup(s.Object, func(g rayobject.Group) Problems { return check(g.Ray(), g.RayPath()) })
	if options := s.Object.Spec.AutoscalerOptions; options != nil {
		found = append(found, check(&corev1.Container{Env: options.Env}, s.Object.Path.Child("autoscalerOptions"))...)
	}
	return found.AsNotes()
}

func bringsTLS(s Subject) Problems {
	const effect = "the cluster gets no certificates from rayguard, and no ray:// through the proxy; remove "
	found := PerGroup(s.Object, func(g rayobject.Group) (found Problems) {
		choice := rayspec.ContainerTLS(g.Ray())
		found.AddIf(choice == rayspec.TLSOwn || choice == rayspec.TLSOwnUnknown, g.RayPath().Child("env"), effect+tlsVariables(g.Ray()))
		return found
	})
	options := s.Object.Spec.TLSOptions
	found.AddIf(options != nil && ptr.Deref(options.Enabled, false), s.Object.Path.Child("tlsOptions"), effect+"tlsOptions")
	return found.AsNotes()
}

func usesHostNetwork(s Subject) Problems {
	found := PerGroup(s.Object, func(g rayobject.Group) (found Problems) {
		found.AddIf(g.Pod.HostNetwork, g.PodPath().Child("hostNetwork"),
			"NetworkPolicies do not apply, so "+withoutNetworkPolicies(s, "the node")+"; remove hostNetwork")
		return found
	})
	// Such a pod calls from its node's address, which the policies of the cluster's other pods do not admit.
	cutsOffOwnPods := s.Settings.Network && len(found) < len(s.Object.Groups())
	if !cutsOffOwnPods {
		found = found.AsNotes()
	}
	return append(found, PerGroup(s.Object, func(g rayobject.Group) (found Problems) {
		annotation := rayspec.SecondNetwork(g.Meta)
		found.AddIf(annotation != "", g.Path.Child("template", "metadata", "annotations").Key(annotation),
			"NetworkPolicies do not cover a second network, so "+withoutNetworkPolicies(s, "it")+"; remove that annotation")
		return found.AsNotes()
	})...)
}

func withoutNetworkPolicies(s Subject, where string) string {
	if s.Cluster.Auth.TokenMode {
		return "Ray's token is the only barrier against whoever reaches " + where
	}
	return "whoever reaches " + where + " can run code"
}

func opensPorts(s Subject) (found Problems) {
	for _, port := range s.Cluster.OwnerOptions.OpenPorts() {
		found.Add(s.Object.AnnotationPath(rayspec.AnnotationOpenPorts),
			fmt.Sprintf("port %d would be open without sign-in; remove it from %s", port, rayspec.AnnotationOpenPorts))
	}
	for _, trusted := range s.Cluster.OwnerOptions.Trusted {
		found.Add(s.Object.AnnotationPath(rayspec.AnnotationTrustClusters),
			fmt.Sprintf("%s would reach every port without sign-in; remove it from %s", trusted.Argument(), rayspec.AnnotationTrustClusters))
	}
	return found.AsNotes()
}
