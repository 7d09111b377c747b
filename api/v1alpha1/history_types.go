package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// History says how long the RayRuns are kept.
type History struct {
	// How long a record is kept after its run has started. 0s turns the record off. Unset, it is 720h.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}[hms]){1,3}$')",message="write a number of hours, such as 720h, or 0s to turn the record off"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	KeepFor *metav1.Duration `json:"keepFor,omitempty"`

	// How many records a namespace keeps. Past that, who ran how many and when remains. Unset, it is 1000.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:number"
	MaxPerNamespace *int32 `json:"maxPerNamespace,omitempty"`

	// An S3-compatible bucket, which gets every audit line, every record and each job's log.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec
	Archive Archive `json:"archive,omitzero"`
}

// Archive is a bucket.
// Each job's log goes to logs/NAMESPACE/DAY/RUN.log, up to 1 GiB. runs/DAY/*.jsonl has a line for each record that has
// ended, where a later line for the same record replaces an earlier one. audit/DAY/*.jsonl has the audit log. An outage of
// the bucket delays no request. Each proxy writes its lines every 10 seconds, and holds 8 MiB of each kind meanwhile. Past
// that it drops the newest, and its next file says how many.
// +kubebuilder:validation:XValidation:rule="(has(self.endpoint) && size(self.endpoint) > 0) == (has(self.bucket) && size(self.bucket) > 0)",message="set both endpoint and bucket"
type Archive struct {
	// The server's URL, such as https://s3.eu-west-1.amazonaws.com.
	// +optional
	// +kubebuilder:validation:MaxLength=300
	// +kubebuilder:validation:Pattern=`^(https?://[a-zA-Z0-9.:\[\]-]+/?)?$`
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	Endpoint string `json:"endpoint,omitempty"`

	// The bucket, which must exist.
	// +optional
	// +kubebuilder:validation:Pattern=`^([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])?$`
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	Bucket string `json:"bucket,omitempty"`

	// A folder in the bucket.
	// +optional
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9_./=-]*$`
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	Prefix string `json:"prefix,omitempty"`

	// A Secret in the operator's namespace, with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and
	// for a private CA ca.crt. Absent, the proxy uses its pod's own identity.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([a-z0-9.-]*[a-z0-9])?)?$`
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	SecretName string `json:"secretName,omitempty"`
}
