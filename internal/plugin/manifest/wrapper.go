package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// wrapper has the fields in which a List, an AppWrapper or an OpenShift Template holds other objects.
type wrapper struct {
	Items, Objects []json.RawMessage
	Parameters     []struct{ Name, Value string }
	Spec           struct {
		Components []struct{ Template json.RawMessage }
		Resources  struct {
			GenericItems []struct{ GenericTemplate json.RawMessage }
		}
	}
}

func isWrapper(kind string) bool {
	return strings.HasSuffix(kind, "List") || kind == "AppWrapper" || kind == "Template"
}

// wrappedIn returns the objects that a wrapper holds.
func wrappedIn(raw json.RawMessage) ([]json.RawMessage, error) {
	var w wrapper
	if err := json.Unmarshal(raw, &w); err != nil {
		return nil, err
	}
	if err := w.fillParameters(); err != nil {
		return nil, err
	}
	items := append(w.Items, w.Objects...)
	for _, component := range w.Spec.Components {
		items = append(items, component.Template)
	}
	for _, item := range w.Spec.Resources.GenericItems {
		items = append(items, item.GenericTemplate)
	}
	return items, nil
}

// parameterUse matches a Template's "${{NAME}}", which stands for any JSON, and its ${NAME}, which stands for text.
var parameterUse = regexp.MustCompile(`"\$\{\{\w+\}\}"|\$\{\w+\}`)

// fillParameters puts the default values of a Template into its objects.
func (w *wrapper) fillParameters() (err error) {
	values := map[string]string{}
	budget := maxFileSize
	for _, parameter := range w.Parameters {
		values[parameter.Name] = parameter.Value
	}
	for i, object := range w.Objects {
		w.Objects[i] = parameterUse.ReplaceAllFunc(object, func(use []byte) []byte {
			name := string(bytes.Trim(use, `"${}`))
			value, declared := values[name]
			if !declared || err != nil {
				return use
			}
			budget -= len(value)
			if value == "" || budget < 0 {
				err = fmt.Errorf("its parameter %s has no value, or too large a one: give the output of oc process instead", name)
			}
			quoted, _ := json.Marshal(value) // Text always encodes.
			switch {
			case use[0] != '"':
				return quoted[1 : len(quoted)-1]
			case json.Valid([]byte(value)):
				return []byte(value)
			default:
				return quoted
			}
		})
	}
	return err
}
