package keys

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/tests/allocs"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestKeysOfAUserWithManyGroupsStayWithinTheirMemory(t *testing.T) {
	var reads atomic.Int32
	groups := slices.Repeat([]string{"a-group-with-a-long-name-from-a-directory"}, 1500)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reads.Add(1)
		parts := strings.Split(r.URL.Path, "/")
		key := fixture.Key(parts[len(parts)-3], parts[len(parts)-1])
		key.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("RayAccessKey"))
		key.ResourceVersion = "1"
		if key.Namespace == "hostile" {
			key.Spec.Creator.Groups = groups
		}
		w.Header().Set("Content-Type", "application/json")
		assert.Check(t, json.NewEncoder(w).Encode(key))
	}))
	defer api.Close()
	client, err := lenient.NewOwnKindsClient(&rest.Config{Host: api.URL})
	assert.NilError(t, err)
	keys := NewStore(client, nil, clocktesting.NewFakeClock(time.Now()), 0)
	use := func(namespace, name string) {
		key, err := keys.Find(t.Context(), namespace, name, func() bool { return true })
		assert.Assert(t, err == nil && key != nil, err)
	}

	use("quiet", "ci")
	held := allocs.Held(func() {
		for i := range 600 { // Together they take three times the limit.
			use("hostile", fmt.Sprint("key-", i))
		}
	})
	assert.Check(t, held < limits.KeyBytes*5/4, "%d MiB", held>>20)
	before := reads.Load()
	use("quiet", "ci")
	assert.Equal(t, reads.Load(), before, "another namespace's key is still remembered")
}
