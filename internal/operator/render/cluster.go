// Package render builds the objects that rayguard wants. It does no I/O. It
// spells out the API server's defaults, so that specs can be compared whole.
package render

import (
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Operator is what rendering needs to know of the operator itself.
type Operator struct {
	Namespace, Image, Version string
	// ClusterDomain is the DNS domain of Services.
	ClusterDomain string
	// Nameservers are those of the operator's own pod, and so of most others.
	Nameservers []netip.Addr
	// OnPodNetwork is false for an operator on a node's network, or outside the cluster.
	OnPodNetwork bool
	// ProxyEnv holds the HTTP proxy settings of the operator's own environment. They outrank OpenShift's.
	ProxyEnv []corev1.EnvVar
}

// Cluster is all that one cluster's objects depend on.
type Cluster struct {
	rayspec.Cluster
	Operator Operator
	Settings *policy.Settings
	// PolicyIsGone is set while Settings are those of a deleted policy, which can own nothing.
	PolicyIsGone bool
	Encryption   encryption.State
	// KubeRayNamespaces hold a trusted KubeRay operator. There are none unless it has to call this cluster.
	KubeRayNamespaces []string
	// Submitters are the names of the Kubernetes Jobs that submit RayJobs to the cluster.
	Submitters []string
	// ClustersOfTrusted are those of the RayJobs and RayServices that its owner trusts.
	ClustersOfTrusted []string
	// Parent is rayjobs/NAME or rayservices/NAME, once that object has confirmed it.
	Parent string
	// PreviousProxy is set while another proxy than Proxy still serves the cluster.
	PreviousProxy *appsv1.Deployment
}

func (c Cluster) names() names.Cluster { return names.Of(c.Ray) }

// ClusterMeta is the metadata of an object in the cluster's namespace. It does
// not block the owner's deletion, which would take a right to write to RayClusters.
func ClusterMeta(cluster *rayv1.RayCluster, name string) metav1.ObjectMeta {
	owner := ClusterOwner(cluster)
	owner.Controller = new(true)
	return metav1.ObjectMeta{
		Name:            name,
		Namespace:       cluster.Namespace,
		Labels:          names.Of(cluster).Labels(),
		OwnerReferences: []metav1.OwnerReference{owner},
	}
}

// ClusterOwner refers to cluster as one owner among others.
func ClusterOwner(cluster *rayv1.RayCluster) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: rayv1.GroupVersion.String(), Kind: "RayCluster", Name: cluster.Name, UID: cluster.UID}
}

// policyAsOneOwner keeps the garbage collector from deleting an object along with its other owner.
func policyAsOneOwner(settings *policy.Settings) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "RayGuardPolicy", Name: settings.Name, UID: settings.UID}
}

// installationOwner keeps an object while its policy is being replaced. The operator deletes it after the
// grace period, and the garbage collector does once both the policy and rayguard are gone.
func installationOwner(settings *policy.Settings) []metav1.OwnerReference {
	if settings.Installation == nil {
		return nil
	}
	return []metav1.OwnerReference{*settings.Installation}
}

// policyOwners are the owners of an object that is outside tenants' namespaces.
func policyOwners(settings *policy.Settings) []metav1.OwnerReference {
	controller := policyAsOneOwner(settings)
	controller.Controller = new(true)
	return append([]metav1.OwnerReference{controller}, installationOwner(settings)...)
}

func (c Cluster) meta(name string) metav1.ObjectMeta { return ClusterMeta(c.Ray, name) }

// outsideMeta is for an object outside the cluster's namespace, which the cluster cannot own.
func (c Cluster) outsideMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: namespace, Labels: c.names().Labels(), OwnerReferences: policyOwners(c.Settings)}
}

// withAdminMetadata adds an admin's labels and annotations below ours. It records the labels, so that they can be removed again.
func withAdminMetadata(meta metav1.ObjectMeta, labels, annotations map[string]string) metav1.ObjectMeta {
	meta.Labels = merged(labels, meta.Labels)
	meta.Annotations = merged(annotations, meta.Annotations)
	if len(labels) > 0 {
		meta.Annotations[names.AnnotationOwnLabels] = strings.Join(slices.Sorted(maps.Keys(labels)), ",")
	}
	return meta
}

// WantsDashboard reports whether the dashboard is to be served, and with it the tunnel.
func (c Cluster) WantsDashboard() bool {
	return c.Settings.Dashboard && !rayspec.FromCodeFlare(c.Ray) && c.DashboardBlocker == ""
}

// WantsProxy reports whether the cluster has a proxy of either kind.
func (c Cluster) WantsProxy() bool {
	return c.Settings.ProxyProblem == "" && (c.WantsDashboard() || c.WantsRelay())
}

// UsesSharedProxy is false for a cluster that needs only the relay, since a Shared proxy learns of clusters from their dashboards' sites.
func (c Cluster) UsesSharedProxy() bool { return c.Settings.HasSharedProxy() && c.WantsDashboard() }

// Idle reports whether no pods are expected here.
func (c Cluster) Idle() bool {
	return rayspec.Suspended(&c.Ray.Spec) || rayspec.ManagedElsewhere(&c.Ray.Spec)
}

// DashboardHost is the name under which the proxy knows the cluster.
func (c Cluster) DashboardHost() string {
	if c.Settings.Exposed() {
		return c.names().DashboardHost(c.Settings.Domain)
	}
	return c.Proxy().hostInside(c)
}

// InternalURL is the address for pods.
func (c Cluster) InternalURL() string {
	return "https://" + c.Proxy().serviceHost() + c.Proxy().pathOf(c)
}

// Access returns the cluster's RayAccess, without status.
func Access(cluster *rayv1.RayCluster) *v1alpha1.RayAccess {
	return &v1alpha1.RayAccess{ObjectMeta: ClusterMeta(cluster, cluster.Name), Spec: v1alpha1.RayAccessSpec{RayClusterName: cluster.Name}}
}

// AutoscalerAccount returns the ServiceAccount that KubeRay waits for. It has no
// cluster's labels, since other clusters may come to use it.
func AutoscalerAccount(cluster *rayv1.RayCluster, name string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Name:            name,
		Namespace:       cluster.Namespace,
		OwnerReferences: []metav1.OwnerReference{ClusterOwner(cluster)},
		Labels:          map[string]string{names.LabelManagedBy: names.ManagedBy, names.LabelComponent: names.ComponentAutoscaler},
	}}
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

func merged(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}
