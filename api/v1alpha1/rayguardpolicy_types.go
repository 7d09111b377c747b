package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RayGuardPolicySpec says which namespaces are protected, and how. Every field
// is optional. Where Ray already runs, preview a policy with kubectl rayguard check.
// +kubebuilder:validation:XValidation:rule="!has(self.dashboard) || !has(self.dashboard.oidc) || !has(self.exposure) || self.exposure.type != 'None'",message="dashboard.oidc needs an address that browsers can reach: choose an exposure.type other than None"
type RayGuardPolicySpec struct {
	// The namespaces to protect. Absent or empty, all of them.
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, has(e.values) && size(e.values) > 0 ? e.operator in ['In', 'NotIn'] : e.operator in ['Exists', 'DoesNotExist'])",message="each expression needs the operator In or NotIn with values, or Exists or DoesNotExist without"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=1,displayName="Namespaces",xDescriptors="urn:alm:descriptor:com.tectonic.ui:selector:core:v1:Namespace"
	NamespaceSelector metav1.LabelSelector `json:"namespaceSelector,omitzero"`

	// Among the policies that select a namespace, the highest priority wins, then
	// the name that sorts first. Policies are never merged.
	// +optional
	// +kubebuilder:default=0
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=2,xDescriptors="urn:alm:descriptor:com.tectonic.ui:number"
	Priority int32 `json:"priority,omitempty"`

	// Another policy, whose Shared proxy, exposure and sign-in this one uses. Absent, it has its own.
	// This one may then not set exposure, network.peers.proxy, history.archive, or in dashboard the sign-in, drainSeconds,
	// apiOutageGrace and the settings of the proxy's pods. All else is its own, with the usual defaults.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=2,displayName="Proxy from",xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	ProxyFrom string `json:"proxyFrom,omitempty"`

	// How users reach the proxy from outside Kubernetes.
	// +optional
	// +kubebuilder:default={}
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=3
	Exposure Exposure `json:"exposure,omitzero"`

	// The proxy, which serves the dashboard, the job API, ray:// and published ports.
	// +optional
	// +kubebuilder:default={}
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=4
	Dashboard Dashboard `json:"dashboard,omitzero"`

	// The port behind ray.init("ray://...").
	// +optional
	// +kubebuilder:default={}
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=5
	Client Client `json:"client,omitzero"`

	// Mutual TLS between Ray's processes, from one CA per RayCluster.
	// +optional
	// +kubebuilder:default={}
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=6,displayName="TLS"
	TLS TLS `json:"tls,omitzero"`

	// The NetworkPolicies that limit who can connect to Ray's pods.
	// +optional
	// +kubebuilder:default={}
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=7
	Network Network `json:"network,omitzero"`

	// Help for clusters that run Ray's autoscaler.
	// +optional
	// +kubebuilder:default={}
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=8
	Autoscaler Autoscaler `json:"autoscaler,omitzero"`

	// What to do about Ray objects that weaken their own protection.
	// +optional
	// +kubebuilder:default={}
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=9
	Admission Admission `json:"admission,omitzero"`

	// Limits on RayAccessKeys.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=10
	Keys Keys `json:"keys,omitzero"`

	// Ray's own token, which is the second barrier behind the NetworkPolicies.
	// +optional
	// +kubebuilder:default={}
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=11
	RayToken RayToken `json:"rayToken,omitzero"`

	// The record of who ran what.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=12
	History History `json:"history,omitzero"`
}

// RayToken says whether new clusters get Ray's token mode.
type RayToken struct {
	// Gives each new RayCluster authOptions with the mode token. No token is added under
	// network.trustNamespace or network.peers.dashboard, because those callers have none.
	// +optional
	// +kubebuilder:default=true
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:booleanSwitch"
	Enabled *bool `json:"enabled,omitempty"`
}

// Keys limits the RayAccessKeys in the policy's namespaces.
type Keys struct {
	// How long a key may last, counted from its creation. This also holds for
	// the keys that exist. 0s turns keys off. Unset, it is 2160h.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}[hms]){1,3}$') && (duration(self) == duration('0s') || duration(self) >= duration('1h'))",message="write a number of hours, such as 720h, or 0s to turn keys off"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	MaxLifetime *metav1.Duration `json:"maxLifetime,omitempty"`
}

// ProxyPlacement says where the dashboard proxy runs.
// +kubebuilder:validation:Enum=Dedicated;Shared
type ProxyPlacement string

// The placements.
const (
	ProxyDedicated ProxyPlacement = "Dedicated"
	ProxyShared    ProxyPlacement = "Shared"
)

// Dashboard configures the proxy.
// Changing the settings of its pods restarts it.
// +kubebuilder:validation:XValidation:rule="!has(self.oidc) || self.proxy == 'Shared'",message="oidc needs proxy: Shared, which keeps the client secret out of tenants' namespaces"
type Dashboard struct {
	// Whether to run a proxy. Without one, the dashboard is not exposed.
	// +optional
	// +kubebuilder:default=true
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:booleanSwitch"
	Enabled *bool `json:"enabled,omitempty"`

	// Shared runs in the operator's namespace, so users' tokens never enter a tenant's.
	// Dedicated runs one pod beside each RayCluster, which the CodeFlare SDK needs.
	// +optional
	// +kubebuilder:default=Shared
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={"urn:alm:descriptor:com.tectonic.ui:select:Dedicated","urn:alm:descriptor:com.tectonic.ui:select:Shared"}
	Proxy ProxyPlacement `json:"proxy,omitempty"`

	// Browser sign-in through OpenID Connect, for the Shared proxy.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="OpenID Connect",xDescriptors="urn:alm:descriptor:com.tectonic.ui:fieldDependency:dashboard.proxy:Shared"
	OIDC *OIDC `json:"oidc,omitempty"`

	// Whether to hide the values of runtime_env, and Ray's own logs, from viewers.
	// What jobs print, error messages and entrypoints stay visible.
	// +optional
	// +kubebuilder:default=true
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:booleanSwitch"
	HideSecrets *bool `json:"hideSecrets,omitempty"`

	// A link to your log store, which the page of an ended RayJob offers. The
	// proxy fills in {namespace}, {kind}, {name} and {cluster}.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self == '' || self.startsWith('https://') || self.startsWith('http://')",message="must start with https:// or http://"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Logs URL",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:text","urn:alm:descriptor:com.tectonic.ui:advanced"}
	LogsURL string `json:"logsURL,omitempty"`

	// How long a stopping proxy lets open answers, WebSockets and ray://
	// sessions go on. Unset, it is 30.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=86400
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={"urn:alm:descriptor:com.tectonic.ui:number","urn:alm:descriptor:com.tectonic.ui:advanced"}
	DrainSeconds *int32 `json:"drainSeconds,omitempty"`

	// How much longer callers stay allowed while the API server does not answer,
	// even if their right is revoked. Unset, it is 0s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(s|m|h))+$') && duration(self) <= duration('12h')",message="write a duration of at most 12h, such as 10m"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="API Outage Grace",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:text","urn:alm:descriptor:com.tectonic.ui:advanced"}
	APIOutageGrace *metav1.Duration `json:"apiOutageGrace,omitempty"`

	// How many clusters of one namespace get routes to a Shared proxy. Its RayJobs,
	// RayServices and published ports get as many again. Unset, it is 500.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={"urn:alm:descriptor:com.tectonic.ui:number","urn:alm:descriptor:com.tectonic.ui:advanced"}
	RoutesPerNamespace *int32 `json:"routesPerNamespace,omitempty"`

	// Replaces the proxy container's requests and limits. Under a ResourceQuota,
	// set both for CPU and memory.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={"urn:alm:descriptor:com.tectonic.ui:resourceRequirements","urn:alm:descriptor:com.tectonic.ui:advanced"}
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`

	// Labels for the proxy's Deployment and pods.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:advanced"
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations for the proxy's Deployment and pods.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:advanced"
	Annotations map[string]string `json:"annotations,omitempty"`

	// The PriorityClass of proxy pods.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:advanced"
	PriorityClassName string `json:"priorityClassName,omitempty"`

	// Node labels that proxy pods require.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:advanced"
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// Taints that proxy pods tolerate. Absent or empty, none.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:advanced"
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// Secrets for pulling rayguard's image, in the namespace of each proxy, Ray pod
	// and connected pod. Absent or empty, none.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:advanced"
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}

// OIDC names an OpenID Connect client and maps its claims to the users and
// groups that RBAC knows. Match the claims and prefixes to the API server's.
type OIDC struct {
	// No field here has a default in the schema. OpenShift's console would send a block made of those with every policy.

	// The provider's issuer URL, exactly as it appears in its tokens.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="isURL(self) && url(self).getScheme() == 'https'",message="must be an https:// URL"
	Issuer string `json:"issuer"`

	// The client's ID. Register the policy's status.redirectURI for it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	ClientID string `json:"clientID"`

	// A Secret in the operator's namespace whose key clientSecret holds the
	// client's secret.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	SecretName string `json:"secretName"`

	// A ConfigMap in the operator's namespace whose key ca.crt holds the CAs to
	// trust for the provider, beside the public ones.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	CAConfigMapName string `json:"caConfigMapName,omitempty"`

	// Scopes beside openid. Many providers need "groups". Absent, email and profile.
	// Empty, only openid is asked for.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Scopes []string `json:"scopes,omitzero"`

	// The claim that holds the user's name. An email address that the provider
	// marks as unverified is refused. Unset, it is email.
	// +optional
	UsernameClaim string `json:"usernameClaim,omitempty"`

	// Put before the user's name. Empty or "-" means no prefix.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('system:')",message="must not start with system:, which Kubernetes reserves"
	UsernamePrefix string `json:"usernamePrefix,omitempty"`

	// The claim that holds the user's groups. Unset, it is groups.
	// +optional
	GroupsClaim string `json:"groupsClaim,omitempty"`

	// Put before each group's name.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('system:')",message="must not start with system:, which Kubernetes reserves"
	GroupsPrefix string `json:"groupsPrefix,omitempty"`

	// More parameters for the authorization request, such as access_type:
	// offline for Google.
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="!['client_id', 'redirect_uri', 'response_type', 'response_mode', 'scope', 'state', 'nonce', 'code_challenge', 'code_challenge_method'].exists(name, name in self)",message="rayguard sets client_id, redirect_uri, response_type, response_mode, scope, state, nonce and the code_challenge itself; remove that parameter"
	AuthorizationParameters map[string]string `json:"authorizationParameters,omitempty"`

	// The user's extra values in access reviews, each with the claim that
	// holds it, such as oid: oid for Azure RBAC.
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	ExtraClaims map[string]string `json:"extraClaims,omitempty"`
}

// Client configures the Ray Client port.
type Client struct {
	// Whether callers with a client certificate may connect, to the head or through
	// the proxy's relay. Certificates are outside RBAC. The plugin and the sidecar work without this.
	// +optional
	// +kubebuilder:default=false
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:booleanSwitch"
	Expose *bool `json:"expose,omitempty"`
}

// TLS configures the certificates of Ray's pods.
type TLS struct {
	// Whether Ray's pods get certificates. A running cluster changes when it restarts.
	// +optional
	// +kubebuilder:default=true
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:booleanSwitch"
	Enabled *bool `json:"enabled,omitempty"`

	// Whether the proxy reaches the dashboard over mutual TLS, through one more
	// container on the head. A running head changes when it restarts. It applies only while TLS is enabled.
	// +optional
	// +kubebuilder:default=true
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="TLS to the dashboard",xDescriptors="urn:alm:descriptor:com.tectonic.ui:booleanSwitch"
	Dashboard *bool `json:"dashboard,omitempty"`

	// How long a cluster's CA is valid, such as 8760h. It is renewed with the same
	// private key when a third is left. A pod stops working when the CA certificate
	// that it started with expires.
	// +optional
	// +kubebuilder:default="87600h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}[hms])+$') && duration(self) >= duration('24h') && duration(self) <= duration('876000h')",message="must be a number of hours from 24h to 876000h"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={"urn:alm:descriptor:com.tectonic.ui:text","urn:alm:descriptor:com.tectonic.ui:advanced"}
	Validity *metav1.Duration `json:"validity,omitempty"`
}

// Network configures isolation.
// +kubebuilder:validation:XValidation:rule="!has(self.enabled) || self.enabled || (!self.trustNamespace && !has(self.peers))",message="trustNamespace and peers have no effect while enabled is false: remove them, or enable the network policies"
type Network struct {
	// Whether to keep NetworkPolicies. Without them, any pod can run code on Ray
	// through the dashboard and agent ports, which TLS does not cover.
	// +optional
	// +kubebuilder:default=true
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:booleanSwitch"
	Enabled *bool `json:"enabled,omitempty"`

	// Lets every pod of a cluster's namespace reach its dashboard and client
	// ports directly, without signing in.
	// +optional
	// +kubebuilder:default=false
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:booleanSwitch"
	TrustNamespace bool `json:"trustNamespace,omitempty"`

	// Replaces the default sources of traffic, port by port.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:advanced"
	Peers Peers `json:"peers,omitzero"`

	// What Ray's pods may reach, as a NetworkPolicy's egress rules. Absent, anything.
	// Empty, only what rayguard always adds: their own and trusted clusters, DNS,
	// and the API server where Ray needs it.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:advanced"
	Egress []networkingv1.NetworkPolicyEgressRule `json:"egress,omitzero"`
}

// PeerList is a list of sources, written as in a NetworkPolicy. An absent list
// keeps its default. Unlike in a NetworkPolicy, an empty one admits no one.
// +listType=atomic
// +kubebuilder:validation:MaxItems=64
type PeerList []networkingv1.NetworkPolicyPeer

// Peers lists who may connect to each kind of port. If another NetworkPolicy restricts
// Ray's pods, an absent client, serve or metrics list admits no one. Listed peers always apply.
type Peers struct {
	// Where KubeRay's calls come from. These reach every dashboard and Serve port
	// without sign-in. Absent, rayguard finds KubeRay by its label and its right to update
	// RayCluster status, and admits it only where a RayJob or RayService needs it. Empty, no one.
	// +optional
	KubeRay PeerList `json:"kuberay,omitzero"`

	// Who else reaches the dashboard, and so runs code, without sign-in, such as
	// KubeRay's history server. Absent or empty, no one.
	// +optional
	Dashboard PeerList `json:"dashboard,omitzero"`

	// Who may reach the proxy, including routers and connected pods. Absent, anyone. Empty, no one.
	// +optional
	Proxy PeerList `json:"proxy,omitzero"`

	// Who may connect with a certificate, to the head or the proxy's relay.
	// It applies only under client.expose. Absent, anyone. Empty, no one.
	// +optional
	Client PeerList `json:"client,omitzero"`

	// Who may reach Ray Serve without sign-in, unless it is published.
	// Absent, the cluster's own namespace. Empty, no one.
	// +optional
	Serve PeerList `json:"serve,omitzero"`

	// Who may reach the metrics ports. Absent, the namespaces monitoring,
	// prometheus-system, kube-prometheus-stack, gmp-system, gke-gmp-system,
	// openshift-monitoring and openshift-user-workload-monitoring. Empty, no one.
	// +optional
	Metrics PeerList `json:"metrics,omitzero"`
}

// Autoscaler configures what rayguard does for autoscaling clusters.
type Autoscaler struct {
	// Whether to create the ServiceAccount that an autoscaling head names, if it
	// is missing. KubeRay starts no pod until it exists.
	// rayguard removes it with the last cluster that uses it.
	// +optional
	// +kubebuilder:default=true
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Create ServiceAccount",xDescriptors="urn:alm:descriptor:com.tectonic.ui:booleanSwitch"
	CreateServiceAccount *bool `json:"createServiceAccount,omitempty"`
}

// RayGuardPolicyStatus says whether the policy can work on this cluster.
type RayGuardPolicyStatus struct {
	// The exposure type in force, with Auto resolved.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	Exposure ExposureType `json:"exposure,omitempty"`

	// The version of the operator that wrote this status.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	OperatorVersion string `json:"operatorVersion,omitempty"`

	// The page on which users find their clusters. It needs the Shared proxy and exposure.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Home page",xDescriptors="urn:alm:descriptor:org.w3:link"
	HomeURL string `json:"homeURL,omitempty"`

	// The host name of the Shared proxy's Service. The plugin checks a RayAccess against it.
	// It can do so only for users who may list policies.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Shared proxy",xDescriptors="urn:alm:descriptor:text"
	SharedProxyHost string `json:"sharedProxyHost,omitempty"`

	// The domain under which host names are made.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	Domain string `json:"domain,omitempty"`

	// The one redirect URI to register with the OpenID Connect provider.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Redirect URI",xDescriptors="urn:alm:descriptor:text"
	RedirectURI string `json:"redirectURI,omitempty"`

	// The values in the spec that protect less than the defaults. Absent if there are none.
	// +optional
	// +listType=atomic
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Weaker settings"
	WeakerSettings []WeakerSetting `json:"weakerSettings,omitempty"`

	// The last valid namespaceSelector, which stands in for an invalid one.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:com.tectonic.ui:hidden"
	LastValidSelector *metav1.LabelSelector `json:"lastValidSelector,omitempty"`

	// Ready and BrowserSignIn, and where they apply, WildcardRouted and LoadBalancerReady.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:io.kubernetes.conditions"
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RayGuardPolicy makes the RayClusters of the namespaces that it selects
// isolated, encrypted and reachable through sign-in.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=rgp,categories=rayguard
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`
// +kubebuilder:printcolumn:name="Exposure",type=string,JSONPath=`.status.exposure`
// +kubebuilder:printcolumn:name="Domain",type=string,JSONPath=`.status.domain`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +operator-sdk:csv:customresourcedefinitions:displayName="RayGuard Policy",resources={{Deployment,v1,""},{Service,v1,""},{Secret,v1,""},{ServiceAccount,v1,""},{NetworkPolicy,v1,""},{ClusterRoleBinding,v1,""},{PodDisruptionBudget,v1,""}}
type RayGuardPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec RayGuardPolicySpec `json:"spec"`
	// +optional
	Status RayGuardPolicyStatus `json:"status,omitzero"`
}

// RayGuardPolicyList is a list of policies.
// +kubebuilder:object:root=true
type RayGuardPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RayGuardPolicy `json:"items"`
}
