package findings

import (
	"crypto/x509"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// MetricsAdvice says what TLS costs on some versions of Ray.
const MetricsAdvice = "Ray 2.52 and 2.53 export few of their metrics under TLS; use Ray 2.54 or later"

func (s Subject) tlsWarnings(settings *policy.Settings) []finding {
	if !settings.TLS {
		return nil
	}
	if rayspec.ClusterTLS(s.Spec) != rayspec.TLSUnset {
		return because(v1alpha1.FindingTLSOff, s.perGroup(halfRemovedTLS)...)
	}
	var metrics, unknown collector
	metrics.when(rayspec.TLSDropsMetrics(s.Spec) && (s.monitored || rayspec.LooksMonitored(s.Spec)), s.path.Child("rayVersion"), MetricsAdvice)
	for _, name := range s.Extras.TLSContainers {
		unknown.when(!slices.ContainsFunc(rayspec.Groups(s.Spec), func(g rayspec.Group) bool { return rayspec.Container(g.Containers(), name) != nil }),
			s.annotationPath(rayspec.AnnotationTLSContainers),
			fmt.Sprintf("no template has the container %s; correct %s, unless a webhook adds that container", name, rayspec.AnnotationTLSContainers))
	}
	return slices.Concat(because(v1alpha1.FindingTLSDropsMetrics, metrics...), because(v1alpha1.FindingUnknownContainer, unknown...),
		because(v1alpha1.FindingNameNotCertified, s.perGroup(s.advertisedNames)...))
}

func halfRemovedTLS(g group) []finding {
	var c collector
	variables := tlsVariables(g.Ray())
	c.when(variables != "" && !slices.ContainsFunc(g.Ray().Env, func(e corev1.EnvVar) bool { return e.Name == rayspec.EnvUseTLS }),
		g.podPath().Child("containers").Index(0).Child("env"), "rayguard adds no TLS beside these variables, and RAY_USE_TLS is not among them; remove "+variables)
	return c
}

var shellExpansion = regexp.MustCompile(`\$\([^)]*\)|\$\{[^}]*\}|\$\w+|` + "`[^`]*`")

// advertisedNames takes a value that is one variable for the pod's address.
func (s Subject) advertisedNames(g group) []finding {
	var c collector
	for _, params := range g.AllParams() {
		pattern := strings.ToLower(shellExpansion.ReplaceAllString(strings.Trim(params["node-ip-address"], `"' `), "*"))
		if first, domain, _ := strings.Cut(pattern, "."); strings.Contains(first, "*") {
			pattern = strings.TrimSuffix("*."+domain, ".")
		}
		// A variable in the domain leaves nothing to compare.
		certified := (&x509.Certificate{DNSNames: s.Extras.TLSHosts}).VerifyHostname(strings.Replace(pattern, "*", "any", 1)) == nil ||
			(strings.Contains(strings.TrimPrefix(pattern, "*"), "*") && len(s.Extras.TLSHosts) > 0)
		c.when(!slices.Contains([]string{"", "*", "localhost"}, pattern) && net.ParseIP(pattern) == nil && !certified, g.path.Child("rayStartParams").Key("node-ip-address"),
			fmt.Sprintf("the nodes advertise a DNS name that their certificates may lack; add %.253q to the annotation %s", pattern, rayspec.AnnotationTLSHosts))
	}
	return c
}
