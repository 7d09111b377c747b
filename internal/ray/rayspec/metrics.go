package rayspec

import (
	"regexp"
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
)

const (
	annotationScrape  = "prometheus.io/scrape"
	envPrometheusHost = "RAY_PROMETHEUS_HOST"
)

var dropsMetrics = regexp.MustCompile(`^2\.5[23](\.|$)`)

// TLSDropsMetrics reports whether the cluster runs a version of Ray that exports few of its metrics under TLS (Ray's issue 59968).
func TLSDropsMetrics(spec *rayv1.RayClusterSpec) bool { return dropsMetrics.MatchString(Version(spec)) }

// NamesPrometheus reports whether the spec itself shows that someone reads its metrics.
func NamesPrometheus(spec *rayv1.RayClusterSpec) bool {
	return slices.ContainsFunc(Groups(spec), func(g Group) bool {
		isPrometheusHost := func(e corev1.EnvVar) bool { return e.Name == envPrometheusHost }
		return g.Meta.Annotations[annotationScrape] == "true" || slices.ContainsFunc(g.Ray().Env, isPrometheusHost)
	})
}

// LooksMonitored is NamesPrometheus, but also counts a spec that only sets or declares a metrics port.
func LooksMonitored(spec *rayv1.RayClusterSpec) bool {
	return NamesPrometheus(spec) || slices.ContainsFunc(Groups(spec), func(g Group) bool {
		isMetrics := func(p corev1.ContainerPort) bool { return p.Name == "metrics" }
		return g.Params["metrics-export-port"] != "" || slices.ContainsFunc(g.Ray().Ports, isMetrics)
	})
}
