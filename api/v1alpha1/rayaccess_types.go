package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// RayAccessSpec names the cluster that is reported on.
type RayAccessSpec struct {
	// The RayCluster in this namespace. Always the RayAccess's own name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="RayCluster",xDescriptors="urn:alm:descriptor:io.kubernetes:ray.io:v1:RayCluster"
	RayClusterName string `json:"rayClusterName"`
}

// IsolationTest is the result of a test connection.
type IsolationTest string

// The results.
const (
	IsolationBlocked   IsolationTest = "Blocked"
	IsolationConnected IsolationTest = "Connected"
)

// HeadTestResult is what a head answered to a caller without a credential.
type HeadTestResult string

// The results.
const (
	HeadRefused  HeadTestResult = "Refused"
	HeadAccepted HeadTestResult = "Accepted"
)

// HeadTest is a test of whether a head demands a credential.
type HeadTest struct {
	// The UID of the head pod that was tested.
	Head types.UID `json:"head"`
	// Refused if that head demands it, and Accepted if it does not.
	Result HeadTestResult `json:"result"`
}

// App is a port that the annotation rayguard.io/publish names.
type App struct {
	// The port's name.
	Name string `json:"name"`
	// Its address. For the cluster of a RayJob or RayService, it follows that owner's active cluster.
	URL string `json:"url"`
}

// RayAccessStatus holds a cluster's addresses and the state of its protection.
type RayAccessStatus struct {
	// The RayGuardPolicy in force.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:io.kubernetes:rayguard.io:v1alpha1:RayGuardPolicy"
	Policy string `json:"policy,omitempty"`

	// The address for browsers and for "ray job submit". When nothing is exposed,
	// it works inside the cluster only.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,order=1,displayName="Dashboard",xDescriptors="urn:alm:descriptor:org.w3:link"
	DashboardURL string `json:"dashboardURL,omitempty"`

	// The dashboard of the owning RayJob or RayService, which follows its active cluster. It needs the Shared proxy.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Dashboard of the owner",xDescriptors="urn:alm:descriptor:org.w3:link"
	StableURL string `json:"stableURL,omitempty"`

	// The published ports. Absent if there are none.
	// +optional
	// +listType=atomic
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Published ports"
	Apps []App `json:"apps,omitempty"`

	// The proxy's address for pods, whatever the exposure. It takes tokens and keys.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Address inside the cluster",xDescriptors="urn:alm:descriptor:text"
	InternalURL string `json:"internalURL,omitempty"`

	// The certificates, in PEM form, that verify internalURL.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:com.tectonic.ui:hidden"
	CABundle string `json:"caBundle,omitempty"`

	// The RayJob or RayService whose current cluster this is, as rayjobs/NAME or rayservices/NAME.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Current cluster of",xDescriptors="urn:alm:descriptor:text"
	ActiveFor string `json:"activeFor,omitempty"`

	// The address for ray.init with a client certificate.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,order=2,displayName="Ray Client address",xDescriptors="urn:alm:descriptor:text"
	ClientURL string `json:"clientURL,omitempty"`

	// When the cluster's CA certificate expires. It is renewed before that.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="CA expiry",xDescriptors="urn:alm:descriptor:text"
	CAExpiry *metav1.Time `json:"caExpiry,omitempty"`

	// The autoscaler's ServiceAccount, if rayguard created it. It is created again when deleted.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Created ServiceAccount",xDescriptors="urn:alm:descriptor:io.kubernetes:ServiceAccount"
	CreatedServiceAccount string `json:"createdServiceAccount,omitempty"`

	// What the policy blocks or objects to, each with its remedy. Absent if there is nothing.
	// +optional
	// +listType=atomic
	// +operator-sdk:csv:customresourcedefinitions:type=status
	Findings []Finding `json:"findings,omitempty"`

	// The values of its policy that protect less than the defaults. Absent if there are none.
	// +optional
	// +listType=atomic
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Weaker settings"
	WeakerSettings []WeakerSetting `json:"weakerSettings,omitempty"`

	// The result of the last isolation test: Blocked or Connected. Absent if none was made.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	IsolationTest IsolationTest `json:"isolationTest,omitempty"`

	// The result of the last TLS test. It is set only for a head that runs its own command, or has failed.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="TLS test",xDescriptors="urn:alm:descriptor:com.tectonic.ui:hidden"
	TLSTest *HeadTest `json:"tlsTest,omitempty"`

	// The result of the last call to the dashboard without Ray's token. It is set only in token mode.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Token test",xDescriptors="urn:alm:descriptor:com.tectonic.ui:hidden"
	TokenTest *HeadTest `json:"tokenTest,omitempty"`

	// Ready, NetworkIsolated, RayTokenRequired, TLSActive, DashboardAvailable and ClientAvailable,
	// and KubeRayAdmitted while a RayJob or RayService uses the cluster.
	// Each message says what to do, if anything.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:io.kubernetes.conditions"
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RayAccess reports how to reach one RayCluster and how it is protected. The
// operator makes it, under the cluster's name; editing it changes nothing.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=rayaccesses,categories=rayguard
// +kubebuilder:validation:XValidation:rule="self.spec.rayClusterName == self.metadata.name",message="spec.rayClusterName must be the RayAccess's own name"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="TLS",type=string,JSONPath=`.status.conditions[?(@.type=="TLSActive")].status`
// +kubebuilder:printcolumn:name="Dashboard",type=string,JSONPath=`.status.dashboardURL`
// +kubebuilder:printcolumn:name="Client",type=string,priority=1,JSONPath=`.status.clientURL`
// +kubebuilder:printcolumn:name="Policy",type=string,priority=1,JSONPath=`.status.policy`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +operator-sdk:csv:customresourcedefinitions:displayName="Ray Access",resources={{RayCluster,v1,""},{NetworkPolicy,v1,""},{Secret,v1,""},{Deployment,v1,""},{Service,v1,""},{Route,v1,""},{Ingress,v1,""}}
type RayAccess struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RayAccessSpec `json:"spec"`
	// +optional
	Status RayAccessStatus `json:"status,omitzero"`
}

// RayAccessList is a list of RayAccess objects.
// +kubebuilder:object:root=true
type RayAccessList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RayAccess `json:"items"`
}
