package v1alpha1

import (
	authnv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KeyAccess is one way in which a key may be used.
// +kubebuilder:validation:Enum=Read;Run;App
type KeyAccess string

// The ways.
const (
	// KeyRead is for looking at the dashboard.
	KeyRead KeyAccess = "Read"
	// KeyRun is for jobs and ray://. It includes KeyRead.
	KeyRun KeyAccess = "Run"
	// KeyApp is for published ports.
	KeyApp KeyAccess = "App"
)

// KeyTarget is a Ray object in the key's namespace.
type KeyTarget struct {
	// RayCluster, RayJob or RayService. A key for a RayJob or RayService opens the clusters that it owns.
	// +kubebuilder:validation:Enum=RayCluster;RayJob;RayService
	Kind string `json:"kind"`

	// The object's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// KeyLimits hold for each replica of the proxy. A request past them gets 429.
// The two replicas of a Shared proxy thus allow up to twice the limit. A key may use a whole minute's requests at once.
type KeyLimits struct {
	// How many requests may start in a minute. Absent, there is no limit.
	// +optional
	// +kubebuilder:validation:Minimum=1
	RequestsPerMinute int32 `json:"requestsPerMinute,omitempty"`

	// How many requests may be open at once. Absent, only the proxy's memory limits them.
	// +optional
	// +kubebuilder:validation:Minimum=1
	OpenRequests int32 `json:"openRequests,omitempty"`
}

// KeyRotation gives a key another secret.
type KeyRotation struct {
	// The SHA-256 of the new secret, in the form of spec.secretHash.
	// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	SecretHash string `json:"secretHash"`

	// For how many seconds the secret that this one replaces keeps working.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:number"
	OverlapSeconds int32 `json:"overlapSeconds,omitempty"`
}

// AcceptedRotation is the last rotation that the operator has accepted.
type AcceptedRotation struct {
	// The hash of the key's current secret.
	SecretHash string `json:"secretHash"`

	// When it was accepted. The key's longest life counts from here.
	At metav1.Time `json:"at"`

	// The hash of the secret that it replaced.
	PreviousHash string `json:"previousHash"`

	// When that secret stops working.
	PreviousUntil metav1.Time `json:"previousUntil"`
}

// RayAccessKeySpec says what a key opens, and for whom.
// +kubebuilder:validation:XValidation:rule="has(self.creator) == has(oldSelf.creator)",message="creator cannot be changed: make a new key"
type RayAccessKeySpec struct {
	// The one Ray object that the key opens. It cannot be changed.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: make a new key"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=1
	Target KeyTarget `json:"target"`

	// Read is for the dashboard, Run for the dashboard, jobs and ray://, and App
	// for published ports. In a personal key, each works only while the creator has that right too.
	// The list must not be absent or empty, and cannot be changed.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=3
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: make a new key"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=2
	Access []KeyAccess `json:"access"`

	// The SHA-256 of the secret, as sha256: and 64 hexadecimal digits. The secret is
	// rayguard_, the key's name, an underscore, and 26 to 128 random letters and digits.
	// It cannot be changed.
	// +kubebuilder:validation:MaxLength=71
	// +kubebuilder:validation:XValidation:rule="self.matches('^sha256:[0-9a-f]{64}$')",message="write sha256: and the 64 lower-case hexadecimal digits of the secret's hash"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: make a new key"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=3,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	SecretHash string `json:"secretHash"`

	// When the key stops working. A personal key is then deleted, and a service key 45 days later, with the counts of its use.
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=4,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	Expires metav1.Time `json:"expires"`

	// Limits on the key's requests.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=5
	Limits KeyLimits `json:"limits,omitzero"`

	// Who stored the key. The holder of a personal key acts as this user. Leave it out: admission fills it in. It cannot be changed.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: make a new key"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:hidden"
	Creator *authnv1.UserInfo `json:"creator,omitempty"`

	// A service key belongs to its target and depends on no person. It takes only the
	// access App, and making one takes the right to update the target. It cannot be changed.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=6,xDescriptors="urn:alm:descriptor:com.tectonic.ui:booleanSwitch"
	Service bool `json:"service,omitempty"`

	// A revoked key opens nothing. This cannot be unset.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=7,xDescriptors="urn:alm:descriptor:com.tectonic.ui:booleanSwitch"
	Revoked bool `json:"revoked,omitempty"`

	// Replaces the key's secret. Removing this field does not bring the earlier secret back.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,order=8
	Rotation *KeyRotation `json:"rotation,omitempty"`
}

// RayAccessKeyStatus says whether the proxies accept the key.
type RayAccessKeyStatus struct {
	// Whether the API server compared spec.creator with the user who stored the key. Without that, the key is refused.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	CreatorVerified bool `json:"creatorVerified,omitempty"`

	// The end of the longest life that the policy allows this key. It is absent while the key is refused.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	NotAfter metav1.Time `json:"notAfter,omitzero"`

	// Whether the key was a service key when it was verified.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	Service bool `json:"service,omitempty"`

	// Until when a person's groups and extra values count. After that, only rights that are bound to their name do.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	GroupsUntil metav1.Time `json:"groupsUntil,omitzero"`

	// Set if the key will stop working before it expires. The condition Ready says why.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	StopsAt metav1.Time `json:"stopsAt,omitzero"`

	// The secrets that count in place of spec.secretHash.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status
	Rotation *AcceptedRotation `json:"rotation,omitempty"`

	// Ready says whether the proxies accept the key, and if not, why.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:io.kubernetes.conditions"
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RayAccessKey lets the holder of a secret use one Ray object, in the listed ways only.
// A personal key acts as its creator, and a service key as no one. Deleting either revokes it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=rayaccesskeys,shortName=rak
// +kubebuilder:validation:XValidation:rule="self.spec.expires <= oldSelf.spec.expires || !has(self.status) || !has(self.status.notAfter) || self.spec.expires <= self.status.notAfter",message="spec.expires is past status.notAfter, which the policy's keys.maxLifetime sets: choose an earlier time, or make a new key"
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.target.kind`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.target.name`
// +kubebuilder:printcolumn:name="Access",type=string,JSONPath=`.spec.access`
// +kubebuilder:printcolumn:name="Creator",type=string,JSONPath=`.spec.creator.username`
// +kubebuilder:printcolumn:name="Service",type=boolean,JSONPath=`.spec.service`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.spec.expires`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +operator-sdk:csv:customresourcedefinitions:displayName="Ray Access Key",resources={{RoleBinding,v1,""}}
type RayAccessKey struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RayAccessKeySpec `json:"spec"`
	// +optional
	Status RayAccessKeyStatus `json:"status,omitzero"`
}

// RayAccessKeyList is a list of RayAccessKey objects.
// +kubebuilder:object:root=true
type RayAccessKeyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RayAccessKey `json:"items"`
}
