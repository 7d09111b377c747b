package proxyconfig

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// AnnotationRecord holds a Record on a route in the operator's namespace, where no tenant can write.
const AnnotationRecord = "rayguard.io/cluster"

// Record tells a Shared proxy about one cluster. It leaves out the head's
// address: that comes from the pod, so that a reused IP is never followed.
type Record struct {
	Host      string    `json:"host"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	Port      int32     `json:"port"`
	// Owner is rayjobs/NAME or rayservices/NAME, once the operator has confirmed it.
	Owner     string `json:"owner,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
	// RayToken is Ray's own token, sealed for TokenPurpose. It was read for the head pod TokenFor.
	RayToken string    `json:"rayToken,omitempty"`
	TokenFor types.UID `json:"tokenFor,omitempty"`
}

// TokenPurpose ties a sealed token to its cluster.
func (r Record) TokenPurpose() string { return "ray-token " + string(r.UID) }

// Encode returns the annotation's value.
func (r Record) Encode() string {
	encoded, _ := json.Marshal(r) //nolint:errchkjson // Plain fields only.
	return string(encoded)
}

// RecordOn reads a route's record.
func RecordOn(route metav1.Object) (Record, bool) {
	var record Record
	err := json.Unmarshal([]byte(route.GetAnnotations()[AnnotationRecord]), &record)
	return record, err == nil && record.Host != ""
}
