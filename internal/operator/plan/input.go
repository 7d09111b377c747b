package plan

import (
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/jobrights"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// ClusterInput is all that was observed of one RayCluster. Its methods tell the observer what is worth reading.
type ClusterInput struct {
	Operator render.Operator
	APIs     platform.APIs
	Webhooks bool
	Now      time.Time

	rayspec.Cluster
	Namespace metav1.ObjectMeta
	// NetworkPolicies are all that may select its pods, ours included.
	NetworkPolicies []*networkingv1.NetworkPolicy
	// Settings is nil where no policy applies.
	Settings *policy.Settings
	// Held is set during the grace period after the cluster's policy has gone. Settings may still be that policy's.
	Held bool
	// Parent is rayjobs/NAME or rayservices/NAME, once that object has confirmed it.
	Parent string
	// IsActiveCluster is whether the parent's name stands for this cluster now.
	IsActiveCluster bool
	// Jobs are the RayJobs that use the cluster and have not ended.
	Jobs []rayv1.RayJob
	// ClustersOfTrusted are those of the RayJobs and RayServices that its owner trusts.
	ClustersOfTrusted []string
	// Reported is the status of the cluster's RayAccess.
	Reported v1alpha1.RayAccessStatus
	// Ownerless are the objects with the cluster's labels that a restore left without a controller.
	Ownerless []client.Object

	// These are the newest results. TokenTest is nil unless it is about the head that runs now.
	TLSTest, TokenTest *v1alpha1.HeadTest
	IsolationTest      v1alpha1.IsolationTest

	SharedToken SharedToken
	Rights      Rights
	KubeRay     KubeRay
	System      isolation.System
	Accounts    Accounts
	// StoredCA is nil if there is none.
	StoredCA *corev1.Secret

	// Dedicated is the cluster's own proxy, and Shared its policy's.
	Dedicated, Shared StoredProxy
	// ServiceCA verifies the certificates that OpenShift issues.
	ServiceCA string
	// Host holds the site and the routes that lead the cluster's dashboard to a Shared proxy.
	Host []client.Object
	// HostProxy is the Deployment of that proxy, or nil.
	HostProxy *appsv1.Deployment
	// Addresses are the sites and routes of AddressTarget.
	Addresses []client.Object
	// TooManyRoutes is set if the cluster has no site, and its namespace may have no more.
	TooManyRoutes bool
	RayToken      RayToken
	// Overruling stands for what AdminNetworkPolicies and ClusterNetworkPolicies admit in the namespace.
	Overruling []*networkingv1.NetworkPolicy
}

// StoredProxy is what exists of a proxy. Each part may be nil.
type StoredProxy struct {
	Deployment *appsv1.Deployment
	Keys       *corev1.Secret
	// Serving holds a Shared proxy's Deployment and Service, and its BackendTLSPolicy under a Gateway.
	Serving []client.Object
}

// KubeRay is what is known of the KubeRay operators that are trusted to call the cluster.
type KubeRay struct {
	// Namespaces is sorted.
	Namespaces []string
	// Settled is false until every account has been asked about once, so that more may follow.
	Settled bool
	// UsesAPIServer is set if one of them calls clusters through the API server.
	UsesAPIServer bool
}

// Accounts is what is known of the ServiceAccounts that the cluster's templates name.
type Accounts struct {
	// Ours are those that rayguard created for an autoscaling head.
	Ours []*corev1.ServiceAccount
	// AutoscalerMissing is set if the one that this cluster's autoscaler needs does not exist.
	AutoscalerMissing bool
	Err               error
}

// Rights is what RBAC gives to the ServiceAccounts of the cluster's namespace.
type Rights struct {
	Bindings []jobrights.Binding
	// OfAutoscaler holds the patches that the owner's roles allow to the autoscaler's account.
	OfAutoscaler []rbacv1.PolicyRule
}

// Names returns the names of the cluster's objects.
func (in ClusterInput) Names() names.Cluster { return names.Of(in.Ray) }

// renderer returns what builds the cluster's objects.
func (in ClusterInput) renderer() render.Cluster {
	known := v1alpha1.RayAccessStatus{CAExpiry: in.Reported.CAExpiry, TLSTest: in.TLSTest}
	cluster := render.Cluster{
		Cluster:           in.Cluster,
		Operator:          in.Operator,
		Settings:          in.Settings,
		PolicyIsGone:      in.Held,
		Encryption:        encryption.Decide(encryption.Offer{Policy: in.Settings.OffersTLS(), Webhooks: in.Webhooks}, in.Cluster, known),
		Parent:            in.Parent,
		ClustersOfTrusted: in.ClustersOfTrusted,
	}
	if !in.WithholdsKubeRay() {
		cluster.KubeRayNamespaces = in.kubeRayNamespaces()
		for i := range in.Jobs {
			if rayspec.HasSubmitter(&in.Jobs[i]) {
				cluster.Submitters = append(cluster.Submitters, in.Jobs[i].Name)
			}
		}
		slices.Sort(cluster.Submitters)
	}
	return cluster
}

// kubeRayNamespaces lets KubeRay keep the access that it had, until its rights are known after a start.
func (in ClusterInput) kubeRayNamespaces() []string {
	namespaces := sets.New(in.KubeRay.Namespaces...)
	for _, stored := range in.NetworkPolicies {
		isOurHead := stored.Name == in.Names().HeadPolicy() && isolation.IsManaged(in.Names(), stored)
		if isOurHead && in.NeedsKubeRay() && !in.KubeRay.Settled {
			namespaces.Insert(render.KubeRayNamespacesIn(stored)...)
		}
	}
	return sets.List(namespaces)
}

// UsesSharedProxy reports whether its policy's Shared proxy is to serve the cluster.
func (in ClusterInput) UsesSharedProxy() bool {
	return in.Settings != nil && render.Cluster{Cluster: in.Cluster, Settings: in.Settings}.UsesSharedProxy()
}

// NeedsKubeRay reports whether a discovered KubeRay must be admitted. It calls only
// the clusters of RayJobs and RayServices, and a tenant may be able to misdirect it.
func (in ClusterInput) NeedsKubeRay() bool {
	parent := rayspec.Parent(in.Ray)
	return in.Settings != nil && in.Settings.Network && in.Settings.Spec.Network.Peers.KubeRay == nil &&
		(len(in.Jobs) > 0 || (parent != nil && parent.Kind == rayspec.KindRayService))
}

// MayLackAccount reports whether the autoscaler's ServiceAccount must be looked up in the API server.
// A head that runs under it shows that it exists, which saves a request at each reconcile.
func (in ClusterInput) MayLackAccount() bool {
	name := rayspec.AutoscalerAccount(&in.Ray.Spec)
	head := in.Pods.Head()
	switch {
	case in.Settings == nil || name == "":
		return false
	case in.Reported.CreatedServiceAccount == name:
		return true
	case head != nil:
		return head.Spec.ServiceAccountName != name
	default:
		return !render.Cluster{Cluster: in.Cluster}.Idle()
	}
}
