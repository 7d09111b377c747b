package proxyconfig

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
)

// AnnotationBackend holds a BackendSpec on a route in the operator's namespace, where no tenant can write.
const AnnotationBackend = "rayguard.io/cluster"

// BackendSpec tells a Shared proxy about one cluster. It leaves out the head's
// address: that comes from the pod, so that a reused IP is never followed.
type BackendSpec struct {
	Host      string    `json:"host"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	Port      int32     `json:"port"`
	// TLS is set if Port demands the certificate in Client.
	TLS bool `json:"tls,omitempty"`
	// Parent is rayjobs/NAME or rayservices/NAME, once the operator has confirmed it.
	Parent    string `json:"owner,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
	// Elsewhere is set, beside Suspended, for a cluster that another controller runs.
	Elsewhere bool            `json:"elsewhere,omitempty"`
	Trouble   rayspec.Trouble `json:"trouble,omitzero"`
	// RayToken is Ray's own token, sealed for TokenPurpose. It was read for the head pod TokenFor.
	RayToken string    `json:"rayToken,omitempty"`
	TokenFor types.UID `json:"tokenFor,omitempty"`

	Client ClientSpec `json:"client,omitzero"`
	// Apps are the only other ports that the proxy may forward to.
	Apps []rayspec.Published `json:"apps,omitempty"`
	// Origins are the web pages that may call those ports.
	Origins []string `json:"origins,omitempty"`
}

// ClientSpec tells how to serve ray://.
type ClientSpec struct {
	// Port is 0 for a head with certificates of its own, which the proxy cannot talk to.
	Port int32 `json:"port,omitempty"`
	TLS  bool  `json:"tls,omitempty"`
	// RelayHost is empty for a cluster without a passthrough route.
	RelayHost string `json:"relayHost,omitempty"`
	pki.Identity
}

// TokenPurpose ties a sealed token to its cluster.
func (r BackendSpec) TokenPurpose() string { return "ray-token " + string(r.UID) }

// Encode returns the annotation's value.
func (r BackendSpec) Encode() string {
	encoded, _ := json.Marshal(r) //nolint:errchkjson // Plain fields only.
	return string(encoded)
}

// BackendOn reads a route's record.
func BackendOn(route metav1.Object) (BackendSpec, bool) {
	var record BackendSpec
	err := json.Unmarshal([]byte(route.GetAnnotations()[AnnotationBackend]), &record)
	return record, err == nil && record.Host != ""
}
