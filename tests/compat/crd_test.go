//go:build e2e

// Package compat compares this checkout's interfaces with those of the last release. It is part of make e2e, which builds that release.
package compat

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/crdify/pkg/config"
	"sigs.k8s.io/crdify/pkg/runner"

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

// unsafeChanges runs the check of OLM v1. Like that, it refuses every change that it does not know to be safe, apart from descriptions.
func unsafeChanges(t *testing.T, old, next *crd) string {
	t.Helper()
	assert.Assert(t, next != nil, "%s is gone", old.Name)
	check, err := runner.New(&config.Config{
		UnhandledEnforcement: config.EnforcementPolicyError,
		Conversion:           config.ConversionPolicyIgnore,
		Validations: []config.ValidationConfig{
			{Name: "description", Enforcement: config.EnforcementPolicyNone},
			{Name: "enum", Enforcement: config.EnforcementPolicyError, Configuration: map[string]any{"additionPolicy": "Allow"}},
		},
	}, runner.DefaultRegistry())
	assert.NilError(t, err)
	if results := check.Run(old, next); results.HasFailures() {
		return results.RenderPlainText()
	}
	return ""
}

// changedDefaults are the fields of a policy for which CHANGELOG.md gives OLM v1's step.
var changedDefaults = []string{
	"admission.noRayToken", "client.expose", "dashboard.hideSecrets", "dashboard.proxy", "tls.dashboard",
	"dashboard.oidc.groupsClaim", "dashboard.oidc.scopes", "dashboard.oidc.usernameClaim",
}

// beside returns the fields of the block that holds the field at path, and that field's name.
func beside(definition *crd, path string) (map[string]schema, string) {
	fields := definition.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
	steps := strings.Split(path, ".")
	for _, block := range steps[:len(steps)-1] {
		fields = fields[block].Properties
	}
	return fields, steps[len(steps)-1]
}

func TestCRDsAreASafeUpgradeApartFromTheAnnouncedChanges(t *testing.T) {
	const policies = "rayguardpolicies.rayguard.io"
	released, next := crds(t, harness.Released()), crds(t, harness.Root())
	for _, path := range changedDefaults {
		before, name := beside(released[policies], "spec."+path)
		after, _ := beside(next[policies], "spec."+path)
		if old, existed := before[name]; existed {
			old.Default = after[name].Default
			before[name] = old
		}
	}
	for name, old := range released {
		status, removed := beside(old, "status.admittedChanges")
		delete(status, removed)
		assert.Check(t, is.Equal(unsafeChanges(t, old, next[name]), ""), name)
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
		assert.Check(t, unsafeChanges(t, old, next) != "", name)
	}
}
