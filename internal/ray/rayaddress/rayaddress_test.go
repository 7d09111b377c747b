package rayaddress

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestAddressesThatOurVariablesWouldReplace(t *testing.T) {
	inShell := func(script string) []string { return []string{"bash", "-c", script} }
	for name, c := range map[string]struct {
		command []string
		want    string
	}{
		"a flag":                 {strings.Fields("ray job submit --address http://staging-head-svc:8265 -- true"), "staging-head-svc"},
		"with an equals sign":    {strings.Fields("/opt/bin/ray list nodes --address=https://Ray.Example/"), "ray.example"},
		"on the next line":       {inShell("ray job submit \\\n --address 'http://10.0.0.7:8265' -- true"), "10.0.0.7"},
		"in a second command":    {inShell("ray job submit -- true && ray job list --address http://b"), "b"},
		"in Python":              {[]string{"python", "-c", `JobSubmissionClient(address='http://b:8265')`}, "b"},
		"before the command":     {inShell("RAY_ADDRESS=http://b:8265 ray job list"), "b"},
		"any head's job API":     {strings.Fields("train --cluster http://b-head-svc.team.svc:8265"), "b-head-svc.team.svc"},
		"in an entrypoint":       {strings.Fields("ray job submit -- python call.py http://b-head-svc:8265"), ""},
		"the same in a shell":    {inShell("ray job submit -- python call.py http://b-head-svc:8265"), ""},
		"this machine":           {strings.Fields("ray job list --address http://127.0.0.1:8265 --address http://localhost:8265"), ""},
		"a variable":             {inShell("ray job list --address http://${NAME}-head-svc:8265; ray job list --address $URL"), ""},
		"another program's flag": {strings.Fields("vault status --address https://vault.example"), ""},
		"ray.init, which obeys":  {[]string{"python", "-c", `ray.init("ray://b-head-svc:10001")`}, ""},
	} {
		assert.Check(t, is.Equal(strings.Join(InCommand(c.command), " "), c.want), name)
	}
}

func FuzzInCommand(f *testing.F) {
	f.Add(`JobSubmissionClient("http://a:8265")`)
	f.Add("ray job submit --address=ray://b -- c-head-svc:8265")
	f.Fuzz(func(t *testing.T, script string) {
		hosts := InCommand([]string{"ray job list --address http://first:1\n", script})
		assert.Assert(t, is.Contains(hosts, "first"))
		for _, host := range hosts[1:] {
			assert.Assert(t, !strings.ContainsAny(host, " /:$"), host)
		}
	})
}
