package findings

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// breaches checks the rules of the policy's admission block that are set to action.
func (s Subject) breaches(settings *policy.Settings, action v1alpha1.AdmissionAction) []finding {
	rules := settings.Admission
	var found []finding
	for _, rule := range []struct {
		name, reason string
		action       v1alpha1.AdmissionAction
		applies      bool
		check        func() []finding
	}{
		{"enableIngress", v1alpha1.FindingEnableIngress, rules.EnableIngress, true, func() []finding { return s.enablesIngress(settings) }},
		{"tlsOff", v1alpha1.FindingTLSOff, rules.TLSOff, settings.TLS, s.turnsTLSOff},
		{"ownTLS", v1alpha1.FindingOwnTLS, rules.OwnTLS, settings.TLS, s.bringsTLS},
		{"hostNetwork", v1alpha1.FindingHostNetwork, rules.HostNetwork, true, s.usesHostNetwork},
		{"openPorts", v1alpha1.FindingOpenPorts, rules.OpenPorts, true, s.opensPorts},
		{"noRayToken", v1alpha1.FindingNoRayToken, rules.NoRayToken, true, s.lacksRayToken},
	} {
		if rule.action != action || !rule.applies {
			continue
		}
		for _, f := range because(rule.reason, rule.check()...) {
			if action == v1alpha1.AdmissionRefuse {
				f.err.Detail += fmt.Sprintf(" (the RayGuardPolicy %s forbids it in admission.%s)", settings.Name, rule.name)
			}
			found = append(found, f)
		}
	}
	return found
}

func (s Subject) enablesIngress(settings *policy.Settings) []finding {
	effect := "publishes the dashboard without sign-in"
	if settings.Network {
		effect = "has no sign-in, so the NetworkPolicies block it"
	}
	var c collector
	c.when(ptr.Deref(s.Spec.HeadGroupSpec.EnableIngress, false), s.path.Child("headGroupSpec", "enableIngress"),
		"KubeRay's Ingress "+effect+"; remove enableIngress, and find the URL with kubectl get rayaccess")
	return c
}

// tlsVariables names all of a container's. Removing only some would leave a cluster with no TLS from anyone.
func tlsVariables(container *corev1.Container) string {
	var variables []string
	for _, env := range container.Env {
		if rayspec.IsTLSVariable(env.Name) && !slices.Contains(variables, env.Name) {
			variables = append(variables, env.Name)
		}
	}
	return strings.Join(variables, ", ")
}

func (s Subject) turnsTLSOff() []finding {
	check := func(container *corev1.Container, at *field.Path) []finding {
		var c collector
		use := slices.IndexFunc(container.Env, func(e corev1.EnvVar) bool { return e.Name == rayspec.EnvUseTLS })
		c.when(rayspec.ContainerTLS(container) == rayspec.TLSRefused, at.Child("env").Index(use), "a container turns Ray's TLS off; remove "+tlsVariables(container))
		return c
	}
	found := s.perGroup(func(g group) []finding { return check(g.Ray(), g.podPath().Child("containers").Index(0)) })
	if options := s.Spec.AutoscalerOptions; options != nil {
		found = append(found, check(&corev1.Container{Env: options.Env}, s.path.Child("autoscalerOptions"))...)
	}
	return found
}

func (s Subject) bringsTLS() []finding {
	const effect = "the cluster gets no certificates from rayguard, and no ray:// through the proxy; remove "
	c := collector(s.perGroup(func(g group) []finding {
		var c collector
		choice := rayspec.ContainerTLS(g.Ray())
		c.when(choice == rayspec.TLSOwn || choice == rayspec.TLSOwnUnknown, g.podPath().Child("containers").Index(0).Child("env"), effect+tlsVariables(g.Ray()))
		return c
	}))
	c.when(s.Spec.TLSOptions != nil && ptr.Deref(s.Spec.TLSOptions.Enabled, false), s.path.Child("tlsOptions"), effect+"tlsOptions")
	return c
}

func (s Subject) usesHostNetwork() []finding {
	return s.perGroup(func(g group) []finding {
		var c collector
		c.when(g.Pod.HostNetwork, g.podPath().Child("hostNetwork"), "NetworkPolicies do not apply, so whoever reaches the node can run code; remove hostNetwork")
		return c
	})
}

func (s Subject) opensPorts() []finding {
	var c collector
	for _, port := range slices.Concat(s.Extras.NamespacePorts, s.Extras.PublicPorts) {
		c.when(true, s.annotationPath(rayspec.AnnotationOpenPorts), fmt.Sprintf("port %d would be open without sign-in; remove it from %s", port, rayspec.AnnotationOpenPorts))
	}
	return c
}

func (s Subject) lacksRayToken() []finding {
	var c collector
	c.when(!rayspec.UsesTokenMode(s.Spec), s.path.Child("authOptions"), "Ray itself checks no token; set authOptions.mode to token, which needs Ray 2.52 or later")
	overrides := func(env corev1.EnvVar) bool { return env.Name == rayspec.EnvAuthMode && env.Value != "token" }
	c.when(rayspec.UsesTokenMode(s.Spec) && slices.ContainsFunc(rayspec.Head(s.Spec).Ray().Env, overrides), s.path.Child("headGroupSpec", "template"),
		"a variable may turn Ray's token mode off again; remove "+rayspec.EnvAuthMode)
	return c
}
