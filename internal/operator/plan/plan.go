// Package plan decides what a reconcile writes and deletes, and in which order.
// Its functions are pure: they do no I/O, and change none of their inputs.
package plan

import (
	"errors"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/secrets/pki"
)

// Step names a stage. They run in this order, so that a cluster is never exposed while it is unprotected.
type Step int

// The steps.
const (
	StepNetwork Step = iota + 1
	StepCA
	StepAccounts
	StepProxy
	StepDashboardRoute
	StepClientRoute
	StepCleanup
)

// Stage is a group of writes. Its lists are applied in the order of these fields.
type Stage struct {
	Step Step
	// Err means that an input of the stage could not be read. The stage fails with it.
	Err error
	// Optional lets later stages run when this one fails.
	Optional bool

	// Ensure holds the objects that rayguard controls.
	Ensure []client.Object
	// Write holds objects that have other owners too. They are written as they are, and created if they have no resource version.
	Write []client.Object
	// Delete names the objects that go if they exist and are rayguard's.
	Delete []client.Object
	// RoutesToService are deleted if someone else's Service has the name of one in Ensure.
	RoutesToService []client.Object
}

// Outcome is what came of applying stages.
type Outcome struct {
	// Stored holds the API server's version of each step's Ensure.
	Stored map[Step][]client.Object
	// Deleted are the objects that are gone now.
	Deleted []client.Object
	// Err stopped the reconcile at Failed.
	Failed Step
	Err    error
	// OptionalErr is the first failure of an optional stage.
	OptionalErr error
	// MutationDigests holds digests of the changes that admission made to the objects.
	MutationDigests []string
}

// Completed reports whether the reconcile got past step.
func (o Outcome) Completed(step Step) bool { return o.Err == nil || o.Failed > step }

// Failure joins both errors.
func (o Outcome) Failure() error { return errors.Join(o.Err, o.OptionalErr) }

// Keys is the key material in one Secret. Making keys takes randomness, so it is part of observing and not of planning.
type Keys struct {
	// Stored is nil if there is no such Secret.
	Stored *corev1.Secret
	// Next is Stored with what is missing or due made anew. It is empty where no keys are needed.
	Next render.Keys
}

// After returns the keys that are in force, given the step that writes them. What could not be renewed still expires.
func (k Keys) After(outcome Outcome, step Step) render.Keys {
	switch {
	case outcome.Err == nil || (outcome.Completed(step) && k.Next.Secret != nil):
		return k.Next
	case k.Stored != nil:
		return render.KeysIn(k.Stored)
	default:
		return render.Keys{}
	}
}

// except returns the candidates that are not among keep, by kind and name.
func except(candidates []client.Object, keep ...[]client.Object) []client.Object {
	kept := slices.Concat(keep...)
	return slices.DeleteFunc(candidates, func(candidate client.Object) bool {
		return slices.ContainsFunc(kept, func(obj client.Object) bool {
			return reflect.TypeOf(obj) == reflect.TypeOf(candidate) && client.ObjectKeyFromObject(obj) == client.ObjectKeyFromObject(candidate)
		})
	})
}

// listOf returns no objects for nil.
func listOf(obj client.Object) []client.Object {
	if obj == nil {
		return nil
	}
	return []client.Object{obj}
}

// proxyObjects lists all that a proxy's pod needs before its Deployment.
func proxyObjects(proxy render.Proxy, keys render.Keys) []client.Object {
	return slices.Concat(proxy.Identity(), []client.Object{keys.Secret}, proxy.Workload(keys.Secret.Data[pki.CACertFile]))
}
