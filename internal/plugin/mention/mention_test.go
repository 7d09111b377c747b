package mention

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/internal/plugin/manifest"
)

func TestAddressesInText(t *testing.T) {
	for text, want := range map[string]string{
		"--address=http://a-head-svc:8265/api": "[http://a-head-svc:8265]",
		"jdbc:postgresql://db.data:5432/x":     "[postgresql://db.data:5432]",
		"${ADDRESS:-ray://a.b:10001}":          "[ray://a.b:10001]",
		"redis://:p4ss@redis":                  "[redis://redis]",
		"wait for a-head-svc.":                 "[a-head-svc]",
		"# see https://example.com":            "[]",
		"plain words":                          "[]",
	} {
		assert.Check(t, is.Equal(fmt.Sprint(addressesIn("args", text)), want), text)
	}
}

func FuzzIn(f *testing.F) {
	f.Add(`{"spec": {"env": [{"name": "A_HOST", "value": "a.$B"}], "backend": {"name": "a", "port": {"number": 1}}, "m": "kind: A\nheadGroupSpec: {}"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		found, err := In(manifest.Object{Namespace: "own", Raw: []byte(`{"spec": {"url": "http://known-head-svc:8265", "more": ` + text + `}}`)})
		if json.Valid([]byte(text)) && err == nil && !found.IsIncomplete {
			assert.Assert(t, slices.ContainsFunc(found.Addresses, func(address Address) bool { return address.Host == "known-head-svc" }))
		}
		for _, address := range found.Addresses {
			assert.Assert(t, address.Host != "" && !strings.ContainsAny(address.String(), "@ \n"), address)
		}
	})
}
