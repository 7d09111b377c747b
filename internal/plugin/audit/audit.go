// Package audit finds the Ray clusters that are open. It judges by what is in
// force, NetworkPolicies, pods and routes, whoever made them.
package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// The kinds of finding.
const (
	NotIsolated = "NotIsolated"
	NoTLS       = "NoTLS"
	Exposed     = "Exposed"
	// NotChecked is for a kind of route that the user may not list. It is never a clean result.
	NotChecked = "NotChecked"
)

// Finding is one way in which a cluster is open.
type Finding struct {
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`
	Kind      string `json:"kind"`
	Detail    string `json:"detail"`
}

// Report is the result of an audit.
type Report struct {
	Clusters int       `json:"clusters"`
	Findings []Finding `json:"findings"`
}

// namespace holds what bears on the clusters in it.
type namespace struct {
	pods       corev1.PodList
	services   corev1.ServiceList
	policies   networkingv1.NetworkPolicyList
	ingresses  networkingv1.IngressList
	routes     routev1.RouteList
	httpRoutes gatewayv1.HTTPRouteList
	accesses   v1alpha1.RayAccessList
	hidden     []string
}

// Run audits one namespace, or all for "".
func Run(ctx context.Context, c client.Reader, namespaceName string) (Report, error) {
	var clusters rayv1.RayClusterList
	if err := c.List(ctx, &clusters, client.InNamespace(namespaceName)); err != nil && !meta.IsNoMatchError(err) {
		return Report{}, err
	}
	report := Report{Clusters: len(clusters.Items), Findings: []Finding{}}
	var current *namespace
	for i := range clusters.Items { // Lists come sorted by namespace.
		cluster := &clusters.Items[i]
		if i == 0 || cluster.Namespace != clusters.Items[i-1].Namespace {
			var err error
			if current, err = read(ctx, c, cluster.Namespace); err != nil {
				return Report{}, fmt.Errorf("the audit would be incomplete: %w", err)
			}
		}
		report.Findings = append(report.Findings, current.audit(cluster)...)
	}
	return report, nil
}

func read(ctx context.Context, c client.Reader, name string) (*namespace, error) {
	n := &namespace{}
	// Kubernetes' own roles, view and edit, cover none of these.
	optional := map[client.ObjectList]string{&n.routes: "Routes", &n.httpRoutes: "HTTPRoutes"}
	for _, list := range []client.ObjectList{&n.services, &n.policies, &n.ingresses, &n.routes, &n.httpRoutes, &n.accesses} {
		err := c.List(ctx, list, client.InNamespace(name))
		if kind := optional[list]; kind != "" && apierrors.IsForbidden(err) {
			n.hidden = append(n.hidden, "you may not list "+kind+", and one of those could expose it")
		} else if err != nil && !meta.IsNoMatchError(err) {
			return nil, err
		}
	}
	return n, c.List(ctx, &n.pods, client.InNamespace(name), client.HasLabels{names.LabelRayCluster})
}

// subject is a cluster with its pods, or with those that it would get.
type subject struct {
	pods      rayspec.Pods
	encrypted bool
	// dangerous names the ports that run code for whoever reaches them.
	dangerous map[int32]string
}

func (n *namespace) audit(cluster *rayv1.RayCluster) []Finding {
	s := n.subjectOf(cluster)
	var findings []Finding
	add := func(kind string, details ...string) {
		slices.Sort(details)
		for _, detail := range slices.Compact(details) {
			findings = append(findings, Finding{cluster.Namespace, cluster.Name, kind, detail})
		}
	}
	add(NotIsolated, n.isolationGaps(s)...)
	if !s.encrypted {
		add(NoTLS, "its pods talk without TLS, and its GCS and client ports ask for no certificate")
	}
	add(Exposed, n.exposures(s)...)
	add(NotChecked, n.hidden...)
	return findings
}

func (n *namespace) subjectOf(cluster *rayv1.RayCluster) subject {
	own := slices.DeleteFunc(slices.Clone(n.pods.Items), func(pod corev1.Pod) bool { return pod.Labels[names.LabelRayCluster] != cluster.Name })
	s := subject{pods: rayspec.LivePods(cluster, own)}
	s.encrypted = !slices.ContainsFunc(s.pods, func(pod *corev1.Pod) bool {
		ray := rayspec.RayContainer(pod, &cluster.Spec)
		return ray == nil || rayspec.ContainerTLS(ray) != rayspec.TLSOwn
	})
	if len(s.pods) == 0 {
		s.encrypted = rayspec.ClusterTLS(&cluster.Spec) == rayspec.TLSOwn || slices.ContainsFunc(n.accesses.Items, func(access v1alpha1.RayAccess) bool {
			return access.Name == cluster.Name && meta.IsStatusConditionTrue(access.Status.Conditions, v1alpha1.ConditionTLSActive)
		})
	}
	// A group that has no pod now may get one at any moment.
	if s.pods.Head() == nil {
		s.pods = append(s.pods, futurePod(cluster, names.NodeHead, "headgroup", &cluster.Spec.HeadGroupSpec.Template))
	}
	for i := range cluster.Spec.WorkerGroupSpecs {
		group := &cluster.Spec.WorkerGroupSpecs[i]
		s.pods = append(s.pods, futurePod(cluster, names.NodeWorker, group.GroupName, &group.Template))
	}
	ports := rayspec.PortsOf(&cluster.Spec)
	s.dangerous = map[int32]string{ports.Dashboard: "dashboard", ports.Agent: "agent"}
	if !s.encrypted {
		s.dangerous[ports.GCS], s.dangerous[ports.Client] = "GCS", "client"
	}
	return s
}

func futurePod(cluster *rayv1.RayCluster, nodeType, group string, template *corev1.PodTemplateSpec) *corev1.Pod {
	labels := map[string]string{"app.kubernetes.io/name": "kuberay", "app.kubernetes.io/created-by": "kuberay-operator", "ray.io/is-ray-node": "yes"}
	maps.Copy(labels, template.Labels)
	maps.Copy(labels, map[string]string{
		names.LabelRayCluster: cluster.Name, names.LabelRayNodeType: nodeType, "ray.io/group": group, "ray.io/identifier": cluster.Name + "-" + nodeType,
	})
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: template.Spec}
}

func (s subject) portNames(open func(port int32) bool) string {
	var listed []string
	for _, port := range slices.Sorted(maps.Keys(s.dangerous)) {
		if open(port) {
			listed = append(listed, s.dangerous[port])
		}
	}
	return strings.Join(listed, ", ")
}
