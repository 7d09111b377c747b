package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RayGuardSessionSpec is one sign-in.
type RayGuardSessionSpec struct {
	// Who signed in. This is for admins to read; the proxy goes by the sealed part.
	// +kubebuilder:validation:MaxLength=1024
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	User string `json:"user"`

	// When the session ends at the latest. A Shared proxy then deletes it.
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	Expires metav1.Time `json:"expires"`

	// The user's groups and the provider's token, encrypted with the proxy's key.
	// +kubebuilder:validation:MaxLength=65536
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:hidden"
	Sealed string `json:"sealed"`
}

// RayGuardSessionStatus is for admins to read.
type RayGuardSessionStatus struct {
	// When the identity provider last confirmed the user and the groups. It is
	// absent where the provider gave no refresh token.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	Confirmed metav1.Time `json:"confirmed,omitzero"`
}

// RayGuardSession is a browser's sign-in to a Shared proxy, which makes it in
// the operator's namespace. Deleting it signs that browser out of every host.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=rayguardsessions
// +kubebuilder:printcolumn:name="User",type=string,JSONPath=`.spec.user`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.spec.expires`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +operator-sdk:csv:customresourcedefinitions:displayName="RayGuard Session",resources={{Deployment,v1,""}}
type RayGuardSession struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RayGuardSessionSpec `json:"spec"`
	// +optional
	Status RayGuardSessionStatus `json:"status,omitzero"`
}

// RayGuardSessionList is a list of RayGuardSession objects.
// +kubebuilder:object:root=true
type RayGuardSessionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RayGuardSession `json:"items"`
}
