package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// RayKeyUsageSpec names a key.
type RayKeyUsageSpec struct {
	// The UID of the RayAccessKey of the same name.
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	KeyUID types.UID `json:"keyUID"`
}

// RayKeyUsageStatus is added up over all replicas of the Shared proxy.
type RayKeyUsageStatus struct {
	// When a request with the key last ended.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	LastUsed metav1.Time `json:"lastUsed,omitzero"`

	// The last 100 days with requests, the oldest first.
	// +optional
	// +listType=atomic
	// +operator-sdk:csv:customresourcedefinitions:type=status
	Days []DayOfUse `json:"days,omitempty"`
}

// DayOfUse counts the requests that ended on one day.
type DayOfUse struct {
	// The day in UTC, such as 2030-01-31.
	Day string `json:"day"`
	// All requests.
	Requests int64 `json:"requests"`
	// Those that were refused, or that failed.
	Errors int64 `json:"errors"`
	// The bytes in their bodies.
	BytesReceived int64 `json:"bytesReceived"`
	// The bytes in their answers.
	BytesSent int64 `json:"bytesSent"`
}

// Add adds the counts of more.
func (d *DayOfUse) Add(more DayOfUse) {
	d.Requests += more.Requests
	d.Errors += more.Errors
	d.BytesReceived += more.BytesReceived
	d.BytesSent += more.BytesSent
}

// RayKeyUsage counts the requests of one key, and is deleted with it. Only the Shared proxy can write it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=raykeyusages
// +kubebuilder:printcolumn:name="Last used",type=date,JSONPath=`.status.lastUsed`
// +operator-sdk:csv:customresourcedefinitions:displayName="Ray Key Usage",resources={{Deployment,v1,""}}
type RayKeyUsage struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RayKeyUsageSpec `json:"spec"`
	// +optional
	Status RayKeyUsageStatus `json:"status,omitzero"`
}

// RayKeyUsageList is a list of RayKeyUsage objects.
// +kubebuilder:object:root=true
type RayKeyUsageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RayKeyUsage `json:"items"`
}
