package v1alpha1

// AdmissionAction is what happens to a Ray object that a rule finds.
type AdmissionAction string

// The actions.
const (
	AdmissionAllow  AdmissionAction = "Allow"
	AdmissionWarn   AdmissionAction = "Warn"
	AdmissionRefuse AdmissionAction = "Refuse"
	// AdmissionAuto is only for NoRayToken.
	AdmissionAuto AdmissionAction = "Auto"
)

// Admission says what to do about settings that weaken a cluster's protection.
// An object that already exists gets a finding instead of a refusal.
type Admission struct {
	// A head with enableIngress. The NetworkPolicies block KubeRay's Ingress in any case.
	// +optional
	// +kubebuilder:default=Refuse
	// +kubebuilder:validation:Enum=Allow;Warn;Refuse
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={"urn:alm:descriptor:com.tectonic.ui:select:Allow","urn:alm:descriptor:com.tectonic.ui:select:Warn","urn:alm:descriptor:com.tectonic.ui:select:Refuse"}
	EnableIngress AdmissionAction `json:"enableIngress,omitempty"`

	// A cluster that sets RAY_USE_TLS to 0. Unless it is refused, that cluster runs without TLS.
	// +optional
	// +kubebuilder:default=Refuse
	// +kubebuilder:validation:Enum=Allow;Warn;Refuse
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="TLS off",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:select:Allow","urn:alm:descriptor:com.tectonic.ui:select:Warn","urn:alm:descriptor:com.tectonic.ui:select:Refuse"}
	TLSOff AdmissionAction `json:"tlsOff,omitempty"`

	// A cluster with certificates or TLS variables of its own.
	// +optional
	// +kubebuilder:default=Allow
	// +kubebuilder:validation:Enum=Allow;Warn;Refuse
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Own TLS",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:select:Allow","urn:alm:descriptor:com.tectonic.ui:select:Warn","urn:alm:descriptor:com.tectonic.ui:select:Refuse"}
	OwnTLS AdmissionAction `json:"ownTLS,omitempty"`

	// A group with hostNetwork or a second network interface, to which NetworkPolicies do not apply.
	// +optional
	// +kubebuilder:default=Warn
	// +kubebuilder:validation:Enum=Allow;Warn;Refuse
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={"urn:alm:descriptor:com.tectonic.ui:select:Allow","urn:alm:descriptor:com.tectonic.ui:select:Warn","urn:alm:descriptor:com.tectonic.ui:select:Refuse"}
	HostNetwork AdmissionAction `json:"hostNetwork,omitempty"`

	// The annotations rayguard.io/open-ports and rayguard.io/trust-clusters. Refuse also closes what they have opened.
	// +optional
	// +kubebuilder:default=Allow
	// +kubebuilder:validation:Enum=Allow;Warn;Refuse
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={"urn:alm:descriptor:com.tectonic.ui:select:Allow","urn:alm:descriptor:com.tectonic.ui:select:Warn","urn:alm:descriptor:com.tectonic.ui:select:Refuse"}
	OpenPorts AdmissionAction `json:"openPorts,omitempty"`

	// A cluster that cannot have Ray's own token, or turns it off. Auto refuses it where the token would be
	// its only barrier, as for a RayJob, a RayService or hostNetwork, and otherwise warns.
	// +optional
	// +kubebuilder:default=Auto
	// +kubebuilder:validation:Enum=Allow;Warn;Refuse;Auto
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={"urn:alm:descriptor:com.tectonic.ui:select:Auto","urn:alm:descriptor:com.tectonic.ui:select:Allow","urn:alm:descriptor:com.tectonic.ui:select:Warn","urn:alm:descriptor:com.tectonic.ui:select:Refuse"}
	NoRayToken AdmissionAction `json:"noRayToken,omitempty"`
}
