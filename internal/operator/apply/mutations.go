package apply

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/cache"
)

// Admission may change what we write: it mirrors an image, or adds a toleration.
// Writing again would get the same change, so the Applier accepts that one
// difference, by its digest. An edit by hand, or a change in the plan, makes another digest.

// rememberedMutations bounds memory. An object that is forgotten costs one dry run.
const rememberedMutations = 8192

// isAdmitted reports whether stored is what admission makes of next. After a start, only a dry run can show that.
func (a *Applier) isAdmitted(ctx context.Context, stored, next, want client.Object) bool {
	id := cache.IDOf(stored)
	if _, isKnown := a.mutations.Get(id); !isKnown {
		tried := next.DeepCopyObject().(client.Object)
		a.mutations.Add(id, "")
		if a.view.Live.Update(ctx, tried, client.DryRunAll) != nil || a.noteMutation(tried, want) != nil {
			return false
		}
	}
	known, _ := a.mutations.Get(id)
	digest, err := differenceDigest(stored, next)
	return err == nil && known == digest
}

// noteMutation takes the API server's answer to our write.
func (a *Applier) noteMutation(stored, want client.Object) (err error) {
	digest := ""
	if next := merge(stored, want); !equal(next, stored) {
		digest, err = differenceDigest(stored, next)
	}
	a.mutations.Add(cache.IDOf(stored), digest)
	return err
}

// differenceDigest covers both sides of each field that differs, and no other field.
func differenceDigest(stored, next client.Object) (string, error) {
	has, hasErr := json.Marshal(stored)
	wants, wantsErr := json.Marshal(next)
	forward, forwardErr := jsonpatch.CreateMergePatch(has, wants)
	back, backErr := jsonpatch.CreateMergePatch(wants, has)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", stored.GetUID(), forward, back))
	return base64.RawURLEncoding.EncodeToString(sum[:18]), errors.Join(hasErr, wantsErr, forwardErr, backErr)
}
