//go:build e2e && matrix

package e2e

// Each method here prepares what one page assumes, and returns the notes on its commands.

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/tests/harness"
)

func (r reader) troubleshooting() []note {
	return []note{{at: "doctor", prints: "PASS  sign-in-redirect", after: func(output string) {
		assert.Check(r.T, !strings.Contains(output, "Warning:") && strings.Contains(output, "PASS  plugin-version"), output)
	}}}
}

func (r reader) connect() []note {
	r.do("export TOKEN=%s", r.User("scientist", "edit"))
	return []note{
		{at: "rayguard dashboard", prints: "http://", staysOpen: true},
		{at: "ray job submit --working-dir", prints: resources},
		{at: "exec demo -- python", prints: resources},
		{at: "ray job submit", prints: resources},
	}
}

func (r reader) publish() []note {
	examples := filepath.Join(harness.Root(), "examples")
	r.do("kubectl apply -f %s/rayjob.yaml", examples)
	r.do("kubectl wait rayjob/hello --for jsonpath={.status.jobStatus}=SUCCEEDED --timeout 5m")
	r.do("kubectl delete -f %s/rayjob.yaml", examples)
	r.do("kubectl apply -f %s/rayservice.yaml", examples)
	r.do("kubectl wait rayservice/hello --for condition=Ready --timeout 5m")
	r.do("export TOKEN=%s", r.User("caller", "edit"))
	address := regexp.MustCompile(`https://ray-app-serve-hello-\S+`)
	return []note{
		{at: "rayguard status", prints: address.String(), repeats: true, after: func(output string) {
			r.do("export ADDRESS=%s", address.FindString(output))
		}},
		{at: "curl", fillIn: []string{"https://ray-app-serve-hello-…", "$ADDRESS"}, prints: "hello$", repeats: true},
	}
}

func (r reader) keys() []note {
	secret := regexp.MustCompile(`rayguard_nightly_\w+`)
	return []note{
		{at: "key create acme", prints: "rayguard_acme_"},
		{at: "key list", prints: "acme"},
		{at: "key usage", prints: "No such key has been used"},
		{at: "key rotate", prints: "rayguard_acme_"},
		{at: "key revoke", after: func(string) { r.do("kubectl delete rayservice hello") }},
		{at: "key create nightly", after: func(output string) { r.do("export RAYGUARD_KEY=%s", secret.FindString(output)) }},
		{at: "ray job submit", prints: resources},
	}
}

func (r reader) operations() []note {
	return []note{
		{at: "config/observability", skip: "it needs the Prometheus operator"},
		{at: "jq", prints: "nightly\t/api/jobs/"},
	}
}

func (r reader) signIn() []note {
	return []note{
		{at: "session list", prints: "alice@example.com"},
		{at: "session end", fillIn: []string{"someone", "alice"}, after: func(string) {
			assert.Check(r.T, !strings.Contains(r.do("kubectl rayguard session list"), "alice"))
		}},
	}
}

func (r reader) access() []note {
	return []note{
		{at: "who-can", prints: `alice .* until \d`},
		{at: "revoke --user", prints: "Ended: Grant"},
	}
}

// TestCodeFlareClusterMigratesAndRunsAJob has a cluster with something to migrate.
func (r reader) migrate() []note {
	samples := filepath.Join(harness.Root(), "internal", "plugin", "migrate", "testdata")
	r.do("cp %s/injected.yaml cluster.yaml", samples)
	return []note{{at: "cleaned.yaml", after: func(string) { r.do("diff cleaned.yaml %s/stripped.yaml", samples) }}}
}

// losesItsURL is for the preview of a policy that lacks the tutorial's load balancer.
func losesItsURL() note { return note{at: "check -A", prints: "URLChanged", exits: 3} }

func (r reader) rollOut() []note {
	r.write(filepath.Join(r.dir, "policy.yaml"), r.blocks("docs/how-to/roll-out.md", "yaml")[0])
	r.do("mkdir manifests && cp %s/examples/ray*.yaml manifests", harness.Root())
	return []note{losesItsURL(), {at: "rayguard status", prints: "demo"}}
}

func (r reader) dedicated() []note {
	const patch = `kubectl patch rayguardpolicies --type merge -p '{"spec": {"client": {"expose": %t}}}' default`
	r.do(patch, true)
	return []note{
		{at: "config/observability", skip: "it needs OpenShift's monitoring"},
		{at: "credentials demo", prints: resources, repeats: true, after: func(string) { r.do(patch, false) }},
	}
}

func (r reader) history() []note {
	return []note{
		{at: "rayguard history", prints: `nightly\) +demo +Succeeded +python train.py`, repeats: true},
		{at: "--outcome Failed", prints: `"runs": \[\]`},
		{at: "get rayruns", prints: "RayJob.* Succeeded"},
	}
}

func (r reader) readme() []note {
	return []note{
		{at: "make demo", skip: "CI runs it"},
		{at: "make test", skip: "CI runs it"},
		{at: "make sandbox", skip: "it is the first part of this test"},
		{at: "browse", skip: "it needs a display"},
		{at: "make sandbox-down", skip: "it would end this test"},
		losesItsURL(),
		{at: "ray job submit", prints: resources},
	}
}

func (r reader) upgrade() []note {
	return []note{{at: "helm upgrade", fillIn: []string{"NEW_IMAGE", os.Getenv("IMG")}}}
}

func (r reader) strict() []note {
	return []note{{at: "rayguard check", prints: "demo"}}
}

func (r reader) install() []note {
	const underOLM = "make e2e-olm runs it"
	return []note{
		ownRegistry(),
		{at: "make bundle", skip: underOLM},
		{at: "make publish-bundle", skip: underOLM},
		{at: "helm install", after: func(string) {
			r.typeIn("kubectl get rayguardpolicies", note{prints: "default +True", repeats: true})
		}},
		{at: "create namespace", skip: underOLM},
		{at: "operator-sdk run bundle", skip: underOLM},
		{at: "make deploy-with-webhooks", skip: "make e2e-cert-manager runs it"},
	}
}
