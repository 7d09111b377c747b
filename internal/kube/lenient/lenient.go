// Package lenient reads custom resources that their schema admits and their Go
// types do not, such as one with the quantity "1e0.5". A strict reader would
// fail on the whole list, and so for every tenant.
package lenient

import (
	"bytes"
	stdjson "encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	unmarshalerType = reflect.TypeFor[stdjson.Unmarshaler]()
	quantityType    = reflect.TypeFor[resource.Quantity]()
)

// Unmarshal decodes JSON into the struct that target points to. It leaves out the values that cannot be read, and returns those.
// If a namespaced object is past the limits, it leaves out the whole spec.
func Unmarshal(data []byte, target any) (field.ErrorList, error) {
	size := measure(data)
	if size.isTooLarge() {
		if dropped, isNamespaced := unmarshalOutline(data, target); isNamespaced {
			return dropped, nil
		}
	}
	if !size.costlyNumber {
		if err := json.Unmarshal(data, target); err == nil {
			return nil, nil
		}
	}
	return unmarshalReadable(data, target)
}

// unmarshalReadable is the slow path. It tries each value by itself, and decodes those that can be read.
func unmarshalReadable(data []byte, target any) (field.ErrorList, error) {
	var content map[string]any
	decoder := stdjson.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&content); err != nil {
		return nil, err
	}
	value := reflect.ValueOf(target).Elem()
	var dropped field.ErrorList
	clean(content, value.Type(), nil, &dropped)
	slices.SortFunc(dropped, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	cleaned, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	value.SetZero()
	return dropped, json.Unmarshal(cleaned, target)
}

// clean removes from value what cannot be read, and reports whether the rest can be read as kind.
func clean(value any, kind reflect.Type, path *field.Path, dropped *field.ErrorList) bool {
	for kind.Kind() == reflect.Pointer {
		kind = kind.Elem()
	}
	members, isObject := value.(map[string]any)
	items, isArray := value.([]any)
	custom := reflect.PointerTo(kind).Implements(unmarshalerType)
	switch {
	case !custom && isObject && (kind.Kind() == reflect.Struct || kind.Kind() == reflect.Map):
		for name, member := range members {
			memberKind := memberType(kind, name)
			if memberKind == nil {
				continue
			}
			if !clean(member, memberKind, path.Child(name), dropped) {
				delete(members, name)
			}
		}
	case !custom && isArray && kind.Kind() == reflect.Slice:
		for i, item := range items {
			if !clean(item, kind.Elem(), path.Index(i), dropped) {
				items[i] = nil
			}
		}
	default:
		return readable(value, kind, path, dropped)
	}
	return true
}

func readable(value any, kind reflect.Type, path *field.Path, dropped *field.ErrorList) bool {
	if _, isText := value.(string); isText && kind.Kind() == reflect.String {
		return true
	}
	encoded, err := json.Marshal(value)
	if err == nil && decodesAs(encoded, kind) {
		return true
	}
	remedy := "it is out of range, or not in this field's format; correct it"
	if kind == quantityType {
		remedy = "write a quantity such as 500m, 2 or 1Gi"
	} else if kind.Kind() == reflect.String {
		remedy = remedyForText(encoded, path)
	}
	text := strings.Trim(string(encoded), `"`)
	excerpt := strings.ToValidUTF8(text[:min(len(text), 64)], "")
	*dropped = append(*dropped, field.Invalid(path, excerpt, remedy))
	return false
}

func remedyForText(encoded []byte, path *field.Path) string {
	switch {
	case strings.HasSuffix(path.String(), ".matchLabels"):
		return "this selector is a plain map; remove the level matchLabels, and keep what is below it"
	case strings.HasSuffix(path.String(), ".matchExpressions"):
		return "this selector is a plain map, and takes no expressions; write each label with its value"
	case bytes.HasPrefix(encoded, []byte("{")) || bytes.HasPrefix(encoded, []byte("[")):
		return "it must be one text, not a map or a list; check its indentation, or put quotes around it if it is meant as JSON"
	default:
		return "it must be text; put quotes around it"
	}
}

// decodesAs does not try a quantity that would take too long to parse.
func decodesAs(encoded []byte, kind reflect.Type) bool {
	if kind == quantityType && measure(encoded).costlyNumber {
		return false
	}
	return json.Unmarshal(encoded, reflect.New(kind).Interface()) == nil
}

// memberType returns nil for a member that kind does not have.
func memberType(kind reflect.Type, name string) reflect.Type {
	if kind.Kind() == reflect.Map {
		return kind.Elem()
	}
	return membersOf(kind)[name]
}

// knownMembers holds the result of membersOf for each type.
var knownMembers sync.Map

func membersOf(kind reflect.Type) map[string]reflect.Type {
	if known, ok := knownMembers.Load(kind); ok {
		return known.(map[string]reflect.Type)
	}
	members := map[string]reflect.Type{}
	for member := range kind.Fields() {
		tag, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		if tag == "" && member.Anonymous && member.Type.Kind() == reflect.Struct {
			maps.Copy(members, membersOf(member.Type))
		} else if tag != "" {
			members[tag] = member.Type
		}
	}
	knownMembers.Store(kind, members)
	return members
}
