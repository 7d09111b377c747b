package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RayAccessRevocationSpec names a user.
type RayAccessRevocationSpec struct {
	// Whose sessions and streams end. This is for people to read; the proxies go by the object's name.
	// +kubebuilder:validation:MaxLength=1024
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	User string `json:"user"`
}

// RayAccessRevocationStatus is for people to read.
type RayAccessRevocationStatus struct {
	// When the operator deletes the revocation, because each session that is older has expired.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	KeptUntil metav1.Time `json:"keptUntil,omitzero"`
}

// RayAccessRevocation ends, in its namespace, the sessions and open streams of one user
// that are older than itself. It takes no right away. kubectl rayguard revoke makes it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=rayaccessrevocations
// +kubebuilder:printcolumn:name="User",type=string,JSONPath=`.spec.user`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +operator-sdk:csv:customresourcedefinitions:displayName="Ray Access Revocation",resources={{RoleBinding,v1,""}}
type RayAccessRevocation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RayAccessRevocationSpec `json:"spec"`
	// +optional
	Status RayAccessRevocationStatus `json:"status,omitzero"`
}

// RayAccessRevocationList is a list of RayAccessRevocation objects.
// +kubebuilder:object:root=true
type RayAccessRevocationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RayAccessRevocation `json:"items"`
}
