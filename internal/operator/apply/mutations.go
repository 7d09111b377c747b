package apply

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/cache"
)

// Admission may change what we write: it mirrors an image, or adds a toleration.
// Writing again would get the same change, so the Applier accepts that one
// difference, by its digest. An edit by hand, or a change in the plan, makes another digest.

// rememberedMutations bounds memory. An object that is forgotten costs one dry run.
const rememberedMutations = 8192

// isAdmitted reports whether stored is what admission makes of next.
func (a *Applier) isAdmitted(ctx context.Context, stored, next, want client.Object) bool {
	known, isKnown := a.mutations.Get(cache.IDOf(stored))
	if !isKnown {
		a.mutations.Add(cache.IDOf(stored), "")
		return a.dryRunGives(ctx, stored, next, want) && a.noteMutation(stored, want) == nil
	}
	digest, err := differenceDigest(stored, next)
	return err == nil && known == digest
}

// dryRunGives is for after a start, when no digest is known. It overlooks what admission makes different each time, such as a time stamp.
func (a *Applier) dryRunGives(ctx context.Context, stored, next, want client.Object) bool {
	first := next.DeepCopyObject().(client.Object)
	if a.view.Live.Update(ctx, first, client.DryRunAll) != nil || equal(merge(first, want), first) {
		return false
	}
	second := next.DeepCopyObject().(client.Object)
	if a.view.Live.Update(ctx, second, client.DryRunAll) != nil {
		return false
	}
	stamps, stampsErr := client.MergeFrom(first).Data(second)
	has, hasErr := json.Marshal(stored)
	has, patchErr := jsonpatch.MergePatch(has, stamps)
	restamped := reflect.New(reflect.TypeOf(stored).Elem()).Interface().(client.Object)
	if errors.Join(stampsErr, hasErr, patchErr, json.Unmarshal(has, restamped)) != nil {
		return false
	}
	found, foundErr := differenceDigest(restamped, merge(restamped, want))
	admitted, admittedErr := differenceDigest(second, merge(second, want))
	return errors.Join(foundErr, admittedErr) == nil && found == admitted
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
