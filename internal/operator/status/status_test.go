package status

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// conditions reads a list of "Type/Reason/message", each of them false.
func conditions(list string) (parsed []metav1.Condition) {
	for one := range strings.FieldsSeq(list) {
		parts := strings.Split(one, "/")
		parsed = append(parsed, withType(parts[0], conditionFalse(parts[1], parts[2])))
	}
	return parsed
}

func TestEachProblemIsNewOnce(t *testing.T) {
	const oldHost, oldCA = " ClientAvailable/RestartRequired/host", " TLSActive/RestartRequired/ca"
	for name, c := range map[string]struct{ previous, current, want string }{
		"one for a reason":       {"", "Ready/RestartRequired/ca" + oldCA + oldHost, "Ready/RestartRequired/ca"},
		"a wait":                 {"", "Ready/HeadNotReady/head", ""},
		"other pods, same cause": {oldCA, "TLSActive/RestartRequired/others", ""},
		"a second cause":         {"Ready/RestartRequired/host" + oldHost, "Ready/RestartRequired/ca" + oldCA + oldHost, oldCA},
		"Ready falls back to it": {"Ready/WriteFailed/quota" + oldCA, "Ready/RestartRequired/ca" + oldCA, ""},
	} {
		t.Run(name, func(t *testing.T) {
			assert.DeepEqual(t, NewProblems(conditions(c.previous), conditions(c.current)), conditions(c.want))
		})
	}
}
