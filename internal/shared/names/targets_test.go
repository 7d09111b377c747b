package names

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestParseTargets(t *testing.T) {
	for text, want := range map[string]string{
		"prod":                              "^team/prod$",
		" prod ,\n team-b/rayjob/eval, ":    "^team/prod,team-b/rayjob/eval$",
		"prod, team/prod":                   "^team/prod$",
		"prod, rayjob/prod":                 "both be called as prod-head-svc",
		"prod, with.dot":                    "connect it alone",
		"prod,,staging":                     "names no Ray cluster",
		"":                                  "names no Ray cluster",
		"a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q": "name fewer",
	} {
		targets, err := ParseTargets(text, "team")
		got := targets.String()
		if err != nil {
			got = err.Error()
		}
		assert.Check(t, is.Regexp(want, got), text)
	}
}
