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
	"k8s.io/apimachinery/pkg/types"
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

	// TLSTest is the newest result, and Encryption what DecideEncryption makes of it.
	TLSTest    *v1alpha1.HeadTest
	Encryption encryption.State

	// TokenTest is the result for the head that runs now, or nil.
	TokenTest   *v1alpha1.HeadTest
	SharedToken SharedToken
	Rights      Rights

	KubeRay       KubeRay
	System        isolation.System
	Handover      Handover
	IsolationTest v1alpha1.IsolationTest
	CA, ProxyKeys Keys
	Accounts      Accounts
	// SharedProxy holds the Deployment and Service of the policy's Shared proxy, and its BackendTLSPolicy under a Gateway.
	// It is empty until that Deployment exists.
	SharedProxy []client.Object
	// PreviousRoute is the route that serves the dashboard while the front door is awaited, or nil.
	PreviousRoute client.Object
	// TooManyRoutes is set if the cluster has no route to the Shared proxy, and its namespace may have no more.
	TooManyRoutes bool
	RayToken      RayToken
	// Addresses are the routes of AddressTarget.
	Addresses []client.Object
	// IdentityKey is the proxy's key for all heads.
	IdentityKey []byte
	// ProxyCA verifies the proxy's serving certificate.
	ProxyCA string
}

// Handover is the change from one proxy to another.
type Handover struct {
	// From is the Deployment of a proxy that still serves the cluster and is no longer wanted, or nil.
	From *appsv1.Deployment
	// Pending is set while the wanted proxy or its front door is not available, so that the other must stay.
	Pending bool
}

// KubeRay is what is known of the KubeRay operators that are trusted to call the cluster. It mirrors kuberay.Trust.
type KubeRay struct {
	Namespaces    []string
	Settled       bool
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

// RayToken is the token of Ray's token mode, sealed for a Shared proxy. It was read for the head pod Head.
type RayToken struct {
	Sealed string
	Head   types.UID
	Err    error
}

// Names returns the names of the cluster's objects.
func (in ClusterInput) Names() names.Cluster { return names.Of(in.Ray) }

// DecideEncryption goes by TLSTest.
func (in ClusterInput) DecideEncryption() encryption.State {
	known := v1alpha1.RayAccessStatus{CAExpiry: in.Reported.CAExpiry, TLSTest: in.TLSTest}
	return encryption.Decide(encryption.Offer{Policy: in.Settings.OffersTLS(), Webhooks: in.Webhooks}, in.Cluster, known)
}

// Renderer returns what builds the cluster's objects. It needs a policy.
func (in ClusterInput) Renderer() render.Cluster {
	cluster := render.Cluster{
		Cluster:           in.Cluster,
		Operator:          in.Operator,
		Settings:          in.Settings,
		PolicyIsGone:      in.Held,
		Encryption:        in.Encryption,
		KubeRayNamespaces: in.KubeRay.Namespaces,
		Parent:            in.Parent,
		ClustersOfTrusted: in.ClustersOfTrusted,
	}
	if in.WithholdsKubeRay() {
		cluster.KubeRayNamespaces = nil
	}
	if in.Handover.From != nil {
		cluster.PreviousProxy = new(client.ObjectKeyFromObject(in.Handover.From))
	}
	for i := range in.Jobs {
		if rayspec.HasSubmitter(&in.Jobs[i]) && !in.WithholdsKubeRay() {
			cluster.Submitters = append(cluster.Submitters, in.Jobs[i].Name)
		}
	}
	slices.Sort(cluster.Submitters)
	return cluster
}

// NeedsCA stays true without a policy, as long as a pod has a certificate.
func (in ClusterInput) NeedsCA() bool {
	return in.Encryption.Wanted || slices.ContainsFunc(in.Pods, rayspec.HasCertificate)
}

// Validity is the life of the cluster's CA.
func (in ClusterInput) Validity() time.Duration {
	if in.Settings == nil {
		return policy.DefaultValidity
	}
	return in.Settings.Validity
}

// RestoredCA returns the content of the CA that restored pods mount, or nil. A restore
// gives the cluster a new UID, and so its CA a new name, but those pods know only the old key.
func (in ClusterInput) RestoredCA() map[string][]byte {
	for _, obj := range in.Ownerless {
		if in.isMountedCA(obj) && len(obj.GetOwnerReferences()) == 0 { // Only once, so that deleting the new CA voids the key.
			return obj.(*corev1.Secret).Data
		}
	}
	return nil
}

func (in ClusterInput) isMountedCA(obj client.Object) bool {
	_, isSecret := obj.(*corev1.Secret)
	return isSecret && in.Names().IsCASecret(obj.GetName()) &&
		slices.ContainsFunc(in.Pods, func(pod *corev1.Pod) bool { return rayspec.CASecretOf(pod) == obj.GetName() })
}

// NeedsProxy reports whether the cluster has a proxy of either kind.
func (in ClusterInput) NeedsProxy() bool { return in.Settings != nil && in.Renderer().WantsProxy() }

// UsesSharedProxy reports whether that is its policy's Shared one.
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
