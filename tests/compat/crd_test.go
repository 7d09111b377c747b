//go:build e2e

// Package compat compares this checkout's interfaces with those of the last release. It is part of make e2e, which builds that release.
package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/rayguard/rayguard/tests/harness"
)

type (
	crd    = apiextensionsv1.CustomResourceDefinition
	schema = apiextensionsv1.JSONSchemaProps
)

func crds(t *testing.T, root string) map[string]*crd {
	t.Helper()
	bundle, err := harness.LoadBundle(root)
	assert.NilError(t, err)
	byName := map[string]*crd{}
	for _, definition := range bundle.V1CRDs {
		byName[definition.Name] = definition
	}
	assert.Assert(t, len(byName) > 0)
	return byName
}

// unsafeChanges applies the rules of OLM v1's preflight check. Like that check, it refuses every change that it does not know to be safe.
func unsafeChanges(old, next *crd) []string {
	if next == nil || next.Spec.Scope != old.Spec.Scope {
		return []string{old.Name + " is gone, or has another scope"}
	}
	var problems []string
	for _, version := range old.Spec.Versions {
		i := slices.IndexFunc(next.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == version.Name })
		if i < 0 {
			problems = append(problems, "version "+version.Name+" is gone")
			continue
		}
		problems = append(problems, unsafeFieldChanges(version.Name, *version.Schema.OpenAPIV3Schema, *next.Spec.Versions[i].Schema.OpenAPIV3Schema)...)
	}
	return problems
}

func unsafeFieldChanges(path string, old, next schema) []string {
	var problems []string
	for name, field := range old.Properties {
		if kept, found := next.Properties[name]; found {
			problems = append(problems, unsafeFieldChanges(path+"."+name, field, kept)...)
		} else {
			problems = append(problems, path+"."+name+" is gone")
		}
	}
	if old.Items != nil && next.Items != nil {
		problems = append(problems, unsafeFieldChanges(path+"[]", *old.Items.Schema, *next.Items.Schema)...)
		next.Items = old.Items
	}
	if !slices.ContainsFunc(next.Required, func(name string) bool { return !slices.Contains(old.Required, name) }) {
		next.Required = old.Required
	}
	if len(old.Enum) > 0 && !slices.ContainsFunc(old.Enum, func(value apiextensionsv1.JSON) bool {
		return !slices.ContainsFunc(next.Enum, func(kept apiextensionsv1.JSON) bool { return string(kept.Raw) == string(value.Raw) })
	}) {
		next.Enum = old.Enum
	}
	next.Properties, next.Description = old.Properties, old.Description
	if diff := cmp.Diff(old, next); diff != "" {
		problems = append(problems, fmt.Sprintf("%s has changed:\n%s", path, diff))
	}
	return problems
}

// changedDefaults are the fields below spec for which CHANGELOG.md gives OLM v1's step.
var changedDefaults = []string{"admission.noRayToken", "client.expose", "dashboard.hideSecrets", "dashboard.proxy", "tls.dashboard"}

func TestCRDsAreASafeUpgradeApartFromTheAnnouncedDefaults(t *testing.T) {
	const policies = "rayguardpolicies.rayguard.io"
	released, next := crds(t, harness.Released()), crds(t, harness.Root())
	for _, path := range changedDefaults {
		block, name, _ := strings.Cut(path, ".")
		fieldsOf := func(definition *crd) map[string]schema {
			return definition.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties[block].Properties
		}
		if old, existed := fieldsOf(released[policies])[name]; existed {
			old.Default = fieldsOf(next[policies])[name].Default
			fieldsOf(released[policies])[name] = old
		}
	}
	for name, old := range released {
		assert.Check(t, is.Len(unsafeChanges(old, next[name]), 0))
	}
}

func TestUnsafeChangesAreNoticed(t *testing.T) {
	old := crds(t, harness.Released())["rayguardpolicies.rayguard.io"]
	for name, change := range map[string]func(tls *schema){
		"a removed field":   func(tls *schema) { delete(tls.Properties, "enabled") },
		"a removed default": func(tls *schema) { tls.Default = nil },
		"a required field":  func(tls *schema) { tls.Required = []string{"enabled"} },
		"another type":      func(tls *schema) { tls.Type = "string" },
		"a new rule":        func(tls *schema) { tls.XValidations = apiextensionsv1.ValidationRules{{Rule: "true"}} },
	} {
		next := old.DeepCopy()
		fields := next.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties
		tls := fields["tls"]
		change(&tls)
		fields["tls"] = tls
		assert.Check(t, is.Len(unsafeChanges(old, next), 1), name)
	}
}
