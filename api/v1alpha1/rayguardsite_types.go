package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// RayGuardSiteSpec is all that a Shared proxy knows of one host.
type RayGuardSiteSpec struct {
	// The host name.
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	Host string `json:"host"`

	// The Ray object that the host belongs to.
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:advanced"
	Target SiteTarget `json:"target"`

	// The published port that the host serves. Absent, it serves the dashboard.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	App string `json:"app,omitempty"`

	// The cluster to which the host leads now.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:advanced"
	Destination SiteDestination `json:"destination,omitzero"`

	// How to reach that cluster. Only the site of a cluster's own dashboard has this,
	// once the cluster is isolated. Nothing is forwarded to a cluster before that.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:advanced"
	Cluster *SiteCluster `json:"cluster,omitempty"`
}

// SiteTarget names a RayCluster, RayJob or RayService.
type SiteTarget struct {
	// Its namespace.
	Namespace string `json:"namespace"`
	// rayclusters, rayjobs or rayservices.
	Resource string `json:"resource"`
	// Its name.
	Name string `json:"name"`
	// Its UID, by which a session does not outlast it.
	UID types.UID `json:"uid"`
}

// SiteDestination is the state of a site's target.
type SiteDestination struct {
	// The active cluster, if there is one.
	Cluster string `json:"cluster,omitempty"`
	// Whether a right on the target counts for that cluster.
	Owned bool `json:"owned,omitempty"`
	// The next cluster, during a RayService's incremental upgrade.
	Next string `json:"next,omitempty"`
	// Its share of the requests to a published port.
	NextPercent int32 `json:"nextPercent,omitempty"`
	// The web pages that may call its published ports while it has no cluster. Absent, none.
	// +listType=atomic
	Origins []string `json:"origins,omitempty"`
	// Whether the RayJob or RayService is suspended.
	Suspended bool `json:"suspended,omitempty"`
	// Why it has failed.
	Trouble Trouble `json:"trouble,omitzero"`
	// How the RayJob has ended.
	Outcome string `json:"outcome,omitempty"`
	// Who created it.
	CreatedBy string `json:"createdBy,omitempty"`
	// The end of Ray's message for its failure.
	LastWords string `json:"lastWords,omitempty"`
	// Whether it ended before it was submitted to Ray.
	NeverRan bool `json:"neverRan,omitempty"`
	// Whether a pod outside its cluster submits it.
	HasSubmitter bool `json:"hasSubmitter,omitempty"`
	// The policy's dashboard.logsURL.
	LogsURL string `json:"logsURL,omitempty"`
}

// SiteCluster describes a cluster. The proxy takes addresses from its pods, so that it never follows a reused one.
type SiteCluster struct {
	// rayjobs/NAME or rayservices/NAME, once that object has confirmed that the cluster is its own.
	Parent string `json:"parent,omitempty"`
	// Whether no pods are expected.
	Suspended bool `json:"suspended,omitempty"`
	// Whether that is because another controller runs the cluster.
	Elsewhere bool `json:"elsewhere,omitempty"`
	// Why its head does not come up.
	Trouble Trouble `json:"trouble,omitzero"`
	// The head's port for the dashboard.
	Dashboard HeadPort `json:"dashboard,omitzero"`
	// The head's port for ray://. It is absent for a head with certificates of its own.
	Client HeadPort `json:"client,omitzero"`
	// The host name of the relay, if the cluster has one.
	RelayHost string `json:"relayHost,omitempty"`
	// The proxy's certificate for this cluster, in PEM form.
	Certificate string `json:"certificate,omitempty"`
	// The cluster's CA certificate, in PEM form.
	CA string `json:"ca,omitempty"`
	// Ray's token, encrypted with the proxy's key.
	RayToken string `json:"rayToken,omitempty"`
	// The head pod for which that token was read.
	TokenFor types.UID `json:"tokenFor,omitempty"`
	// Whether viewers see runtime_env, which is the opposite of the policy's dashboard.hideSecrets.
	ShowsSecrets bool `json:"showsSecrets,omitempty"`
	// Whether no RayRuns are made, because the policy's history.keepFor is 0s.
	Unrecorded bool `json:"unrecorded,omitempty"`
	// The only other ports that the proxy may forward to. Absent, none.
	// +listType=atomic
	Apps []PublishedPort `json:"apps,omitempty"`
	// The web pages that may call those ports. Absent, none.
	// +listType=atomic
	Origins []string `json:"origins,omitempty"`
}

// HeadPort is a port that the proxy connects to.
type HeadPort struct {
	// Its number.
	Port int32 `json:"port"`
	// Whether it demands a certificate from the cluster's CA.
	// +optional
	TLS bool `json:"tls,omitempty"`
}

// PublishedPort is a port that is served behind sign-in.
type PublishedPort struct {
	// The name under which it is published.
	Name string `json:"name"`
	// Its number.
	Port int32 `json:"port"`
}

// Trouble is why KubeRay or Kubernetes has given up on something, in their own words.
type Trouble struct {
	// The reason, which is absent if there is no trouble.
	Reason string `json:"reason,omitempty"`
	// The details.
	Message string `json:"message,omitempty"`
}

// String returns the reason and the message, or is empty if there is no trouble.
func (t Trouble) String() string {
	if t.Message == "" {
		return t.Reason
	}
	return t.Reason + ": " + t.Message
}

// RayGuardSiteStatus is for admins to read.
type RayGuardSiteStatus struct {
	// Where users reach the site.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:org.w3:link"
	URL string `json:"url,omitempty"`
}

// RayGuardSite is one host that a Shared proxy serves. The operator keeps these in its own
// namespace, where tenants can neither read nor write them. Their spec may change in any release.
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Tenant",type=string,JSONPath=`.spec.target.namespace`
// +kubebuilder:printcolumn:name="Resource",type=string,JSONPath=`.spec.target.resource`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.target.name`
// +kubebuilder:printcolumn:name="App",type=string,JSONPath=`.spec.app`
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.status.url`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +operator-sdk:csv:customresourcedefinitions:displayName="RayGuard Site",resources={{Deployment,v1,""}}
type RayGuardSite struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RayGuardSiteSpec `json:"spec"`
	// +optional
	Status RayGuardSiteStatus `json:"status,omitzero"`
}

// RayGuardSiteList is a list of RayGuardSite objects.
// +kubebuilder:object:root=true
type RayGuardSiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RayGuardSite `json:"items"`
}
