package accesskey

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
)

func FuzzSecrets(f *testing.F) {
	for _, seed := range []string{"acme", "a.b-c", "", "..", "a/b", "a_b", NewSecret("x"), Prefix + "../x_" + strings.Repeat("A", 26)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// The name goes into a request's path.
		if name := NameIn(text); name != "" {
			assert.Assert(t, len(rest.IsValidPathSegmentName(name)) == 0 && IsIn(text))
		}
		if len(validation.IsDNS1123Subdomain(text)) > 0 {
			return
		}
		secret := NewSecret(text)
		assert.Equal(t, NameIn(secret), text)
		assert.Assert(t, Matches(secret, Hash(secret)) && !Matches(NewSecret(text), Hash(secret)) && !Matches(secret, ""))
		assert.Equal(t, Redact("/a/"+secret+"/b"), "/a/"+Prefix+text+"_.../b")
	})
}
