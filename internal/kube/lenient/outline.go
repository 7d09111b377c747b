package lenient

import (
	stdjson "encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// outline is all that is read of an object that is past the limits.
type outline struct {
	APIVersion string             `json:"apiVersion,omitempty"`
	Kind       string             `json:"kind,omitempty"`
	Metadata   stdjson.RawMessage `json:"metadata,omitempty"`
	Status     stdjson.RawMessage `json:"status,omitempty"`
}

// identity is all that is read of metadata that is itself past the limits.
type identity struct {
	Name              string `json:"name"`
	Namespace         string `json:"namespace"`
	UID               string `json:"uid"`
	ResourceVersion   string `json:"resourceVersion"`
	DeletionTimestamp string `json:"deletionTimestamp,omitempty"`
}

// unmarshalOutline does nothing for an object without a namespace, which only an admin can have written.
func unmarshalOutline(data []byte, target any) (dropped field.ErrorList, isNamespaced bool) {
	var parts outline
	if err := json.Unmarshal(data, &parts); err != nil {
		return nil, false
	}
	var id identity
	if err := json.Unmarshal(parts.Metadata, &id); err != nil || id.Namespace == "" {
		return nil, false
	}
	if IsTooLarge(parts.Metadata) {
		parts.Metadata, _ = json.Marshal(id) // It holds only strings.
	}
	if status := measure(parts.Status); status.isTooLarge() || status.costlyNumber {
		parts.Status = nil
	}
	encoded, _ := json.Marshal(parts)   // These parts were just read.
	_ = json.Unmarshal(encoded, target) // It goes on after a value that it cannot read.
	return field.ErrorList{{
		Type:     field.ErrorTypeTooMany,
		Field:    "spec",
		BadValue: field.OmitValueType{},
		Detail: fmt.Sprintf("rayguard reads at most %d items of lists and %d values in one object; split it into several",
			MaxListItems, MaxValues),
	}}, true
}

// SpecWasDropped reports whether Unmarshal has found an object to be past the limits.
func SpecWasDropped(dropped field.ErrorList) bool {
	return len(dropped) == 1 && dropped[0].Type == field.ErrorTypeTooMany
}
