package manager

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestWhatIsWrongWithTheEnvironmentIsNamed(t *testing.T) {
	for setting, want := range map[string]string{
		"ENABLE_WEBHOOKS=false":             "<nil>",
		"ENABLE_WEBHOOKS=no way":            "set it to true or false",
		"WEBHOOK_NAMESPACE_SELECTOR=team=a": "a label selector in JSON",
		"POD_NAMESPACE=":                    "POD_NAMESPACE is empty",
		"RELATED_IMAGE_RAYGUARD=":           "RELATED_IMAGE_RAYGUARD is empty",
		"CLUSTER_DOMAIN=Not.A.Domain.":      "set CLUSTER_DOMAIN",
	} {
		t.Run(setting, func(t *testing.T) {
			for _, variable := range []string{"POD_NAMESPACE=own", "RELATED_IMAGE_RAYGUARD=image", "CLUSTER_DOMAIN=cluster.local", setting} {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			_, err := parseOptions(nil)
			assert.Assert(t, is.Contains(fmt.Sprint(err), want))
		})
	}
}
