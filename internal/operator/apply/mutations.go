package apply

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/plan"
)

// Admission may change what we write: it mirrors an image, or adds a toleration.
// Writing again would get the same change, so the Applier accepts that one
// difference, by its digest. An edit by hand, or a change in the plan, makes another digest.

// mutationDigests also keeps the earlier ones after a failure, since some objects were not looked at.
func (a *Applier) mutationDigests(failed bool) []string {
	const limit = 64
	digests := slices.Clone(a.seenMutations)
	if failed {
		digests = append(digests, a.knownMutations[:min(len(a.knownMutations), limit)]...)
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}

func (a *Applier) accepts(stored, next client.Object) bool {
	digest, err := differenceDigest(stored, next)
	if err != nil || !slices.Contains(a.knownMutations, digest) {
		return false
	}
	a.seenMutations = append(a.seenMutations, digest)
	return true
}

// noteMutation takes the API server's answer to our write.
func (a *Applier) noteMutation(stored, want client.Object) error {
	next := merge(stored, want)
	if equal(next, stored) {
		return nil
	}
	digest, err := differenceDigest(stored, next)
	a.seenMutations = append(a.seenMutations, digest)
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

// annotationMutation holds the digest on an object that no status reports on.
const annotationMutation = "rayguard.io/admitted-changes"

// RunRecording is Run for objects whose owner has no status of ours. Each stage ensures at most one, which keeps its own digest.
func (a *Applier) RunRecording(ctx context.Context, stages []plan.Stage) error {
	var known []string
	for _, stage := range stages {
		for _, want := range stage.Ensure {
			if stored := EmptyLike(want); a.Get(ctx, client.ObjectKeyFromObject(want), stored) == nil {
				known = append(known, stored.GetAnnotations()[annotationMutation])
			}
		}
	}
	var failures error
	for _, stage := range stages {
		outcome := a.Run(ctx, []plan.Stage{stage}, known)
		failures = errors.Join(failures, outcome.Failure())
		if outcome.Err != nil {
			break
		}
		stored := outcome.Stored[stage.Step]
		digests := outcome.MutationDigests
		if len(stored) == 1 && len(digests) == 1 && !slices.Contains(known, digests[0]) {
			marked := stored[0].DeepCopyObject().(client.Object)
			marked.SetAnnotations(labels.Merge(marked.GetAnnotations(), labels.Set{annotationMutation: digests[0]}))
			err := a.Client.Update(ctx, marked)
			failures = errors.Join(failures, ErrorFor(marked, err))
		}
	}
	return failures
}
