// Package lenient reads custom resources that their schema admits and their Go
// types do not, such as one with the quantity "1e0.5". A strict reader would
// fail on the whole list, and so for every tenant.
package lenient

import (
	"bytes"
	stdjson "encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// costlyNumber finds what may be a quantity that takes minutes to parse, such as "1e-999999999".
var costlyNumber = regexp.MustCompile(`"[-+0-9.]*(?:[0-9.][eE][-+]?[0-9]{3}|[0-9]{40})`)

var (
	unmarshalerType = reflect.TypeFor[stdjson.Unmarshaler]()
	quantityType    = reflect.TypeFor[resource.Quantity]()
)

// Unmarshal decodes JSON into the struct that target points to. It leaves out the values that cannot be read, and returns those.
func Unmarshal(data []byte, target any) (field.ErrorList, error) {
	if !costlyNumber.Match(data) && json.Unmarshal(data, target) == nil {
		return nil, nil
	}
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
	switch custom := reflect.PointerTo(kind).Implements(unmarshalerType); {
	case !custom && isObject && (kind.Kind() == reflect.Struct || kind.Kind() == reflect.Map):
		for name, member := range members {
			if memberKind := memberType(kind, name); memberKind != nil && !clean(member, memberKind, path.Child(name), dropped) {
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
	encoded, err := json.Marshal(value)
	if err == nil && (kind != quantityType || !costlyNumber.Match(encoded)) && json.Unmarshal(encoded, reflect.New(kind).Interface()) == nil {
		return true
	}
	remedy := "it is out of range, or not in this field's format; correct it"
	if kind == quantityType {
		remedy = "write a quantity such as 500m, 2 or 1Gi"
	} else if kind.Kind() == reflect.String {
		remedy = "it must be text; put quotes around it"
	}
	text := strings.Trim(string(encoded), `"`)
	*dropped = append(*dropped, field.Invalid(path, strings.ToValidUTF8(text[:min(len(text), 64)], ""), remedy))
	return false
}

// memberType returns nil for a member that kind does not have.
func memberType(kind reflect.Type, name string) reflect.Type {
	if kind.Kind() == reflect.Map {
		return kind.Elem()
	}
	for member := range kind.Fields() {
		switch tag, _, _ := strings.Cut(member.Tag.Get("json"), ","); {
		case tag == "" && member.Anonymous && member.Type.Kind() == reflect.Struct:
			if inlined := memberType(member.Type, name); inlined != nil {
				return inlined
			}
		case tag == name:
			return member.Type
		}
	}
	return nil
}
