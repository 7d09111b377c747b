package findings

import (
	"crypto/x509"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// MetricsAdvice says what TLS costs on some versions of Ray.
const MetricsAdvice = "Ray 2.52 and 2.53 export few of their metrics under TLS; use Ray 2.54 or later"

func tlsWarnings(s Subject) Problems {
	if !s.Settings.TLS {
		return nil
	}
	spec := s.Object.Spec
	if rayspec.ClusterTLS(spec) != rayspec.TLSUnset {
		return append(PerGroup(s.Object, halfRemovedTLS).AsNotes(), forgottenGroups(s)...).WithReason(v1alpha1.FindingTLSOff)
	}
	var metrics Problems
	metrics.AddIf(rayspec.TLSDropsMetrics(spec) && (s.Monitored || rayspec.LooksMonitored(spec)),
		s.Object.Path.Child("rayVersion"), MetricsAdvice)
	if !s.Monitored && !rayspec.NamesPrometheus(spec) {
		metrics = metrics.AsNotes()
	}
	advertised := PerGroup(s.Object, func(g rayobject.Group) Problems { return advertisedNames(g, s) })
	return slices.Concat(
		PerGroup(s.Object, tlsInCommand).WithReason(v1alpha1.FindingTLSOff).AsNotes(),
		metrics.WithReason(v1alpha1.FindingTLSDropsMetrics),
		unknownContainers(s).WithReason(v1alpha1.FindingUnknownContainer).AsNotes(),
		innerImage(s).WithReason(v1alpha1.FindingInnerImage),
		advertised.WithReason(v1alpha1.FindingNameNotCertified))
}

// tlsInCommand only warns, since no reading of a script can say what it does. The operator tests the head.
func tlsInCommand(g rayobject.Group) (found Problems) {
	found.AddIf(rayspec.CommandMentionsTLS(g.Ray()), g.RayPath().Child("command"),
		"a command names "+rayspec.EnvUseTLS+", and if it turns TLS off, the client port stays closed; remove that variable from the command")
	return found
}

func unknownContainers(s Subject) (found Problems) {
	unknown := sets.New(s.Cluster.OwnerOptions.TLSContainers...)
	for _, g := range s.Object.Groups() {
		for container := range rayobject.Containers(g.Pod, g.Path) {
			unknown.Delete(container.Name)
		}
	}
	for _, name := range sets.List(unknown) {
		found.Add(s.Object.AnnotationPath(rayspec.AnnotationTLSContainers),
			fmt.Sprintf("no template has the container %s; correct %s, unless a webhook adds that container", name, rayspec.AnnotationTLSContainers))
	}
	return found
}

func innerImage(s Subject) (found Problems) {
	found.AddIf(s.Object.InnerImage != nil, s.Object.InnerImage, "Ray starts a runtime_env's image with podman, and gives that container no certificate, "+
		"so it cannot join under TLS; use that image for a worker group instead, or ask an admin for a policy without TLS")
	return found
}

func forgottenGroups(s Subject) (found Problems) {
	lacking := rayspec.GroupsWithoutOwnTLS(s.Object.Spec)
	found.AddIf(len(lacking) > 0, s.Object.Path, fmt.Sprintf("the group %.200s lacks the TLS variables that another group sets, so Ray's nodes cannot talk; "+
		"set them in every group, or remove them all to get rayguard's certificates", strings.Join(lacking, ", ")))
	return found
}

func halfRemovedTLS(g rayobject.Group) Problems {
	var found Problems
	variables := tlsVariables(g.Ray())
	found.AddIf(variables != "" && !slices.ContainsFunc(g.Ray().Env, func(e corev1.EnvVar) bool { return e.Name == rayspec.EnvUseTLS }),
		g.RayPath().Child("env"), "rayguard adds no TLS beside these variables, and RAY_USE_TLS is not among them; remove "+variables)
	return found
}

var shellExpansion = regexp.MustCompile(`\$\([^)]*\)|\$\{[^}]*\}|\$\w+|` + "`[^`]*`")

// advertisedNames finds the values of node-ip-address that are DNS names which a certificate may lack.
func advertisedNames(g rayobject.Group, s Subject) Problems {
	var found Problems
	for _, params := range g.AllParams() {
		pattern := hostPattern(params["node-ip-address"])
		// A value that is one variable is taken for the pod's address.
		needsNoName := slices.Contains([]string{"", "*", "localhost"}, pattern) || net.ParseIP(pattern) != nil
		if needsNoName || isPodsOwnName(pattern, g.Pod.Subdomain, s.Object.Meta.Namespace) || mayBeCertified(pattern, s.Cluster.OwnerOptions.TLSHosts) {
			continue
		}
		found.Add(g.Path.Child("rayStartParams").Key("node-ip-address"),
			fmt.Sprintf("the nodes advertise a DNS name that their certificates may lack; add %.253q to the annotation %s",
				pattern, rayspec.AnnotationTLSHosts))
	}
	return found
}

// hostPattern replaces each shell expansion in address by a star. A first label that has one becomes a wildcard.
func hostPattern(address string) string {
	address = strings.Trim(fmt.Sprintf("%.300s", address), `"' `)
	pattern := strings.ToLower(shellExpansion.ReplaceAllString(address, "*"))
	if first, domain, _ := strings.Cut(pattern, "."); strings.Contains(first, "*") {
		return strings.TrimSuffix("*."+domain, ".")
	}
	return pattern
}

// isPodsOwnName reports whether pattern may be a name that Kubernetes derives for the pod. issue-cert includes those.
func isPodsOwnName(pattern, subdomain, namespace string) bool {
	is := func(label, want string) bool { return label == want || label == "*" }
	rest, isOfPod := strings.CutPrefix(pattern, "*.")
	labels := append(strings.Split(rest, "."), "", "")
	if !isOfPod {
		return false
	}
	if is(labels[0], namespace) && labels[1] == "pod" {
		return true
	}
	return labels[0] == subdomain && (labels[1] == "" || is(labels[1], namespace)) && (labels[2] == "" || labels[2] == "svc")
}

// mayBeCertified reports whether hosts cover pattern. A variable in its domain leaves nothing to compare, so any host counts.
func mayBeCertified(pattern string, hosts []string) bool {
	certificate := &x509.Certificate{DNSNames: hosts}
	example := strings.Replace(pattern, "*", "any", 1)
	variableInDomain := strings.Contains(strings.TrimPrefix(pattern, "*"), "*")
	return certificate.VerifyHostname(example) == nil || (variableInDomain && len(hosts) > 0)
}
