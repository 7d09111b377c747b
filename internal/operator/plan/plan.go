// Package plan decides what a reconcile writes and deletes, and in which order.
// Its functions do no I/O, and change none of their inputs. The same input gives the same plan, apart from the bits of a new key.
//
// The RayCluster owns the objects in its namespace, and the policy owns the others. The policy also co-owns the NetworkPolicies, so
// that they outlast a deleted RayCluster until its last pod is gone. The guards and the Shared proxy have one of rayguard's
// ClusterRoles as a second owner. They therefore outlast a policy that is being replaced, and are still collected when rayguard is
// uninstalled.
package plan

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"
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
}

// Completed reports whether the reconcile got past step.
func (o Outcome) Completed(step Step) bool { return o.Err == nil || o.Failed > step }

// Failure joins both errors.
func (o Outcome) Failure() error { return errors.Join(o.Err, o.OptionalErr) }

// except returns the candidates that are not among keep.
func except(candidates []client.Object, keep ...[]client.Object) []client.Object {
	kept := slices.Concat(keep...)
	return slices.DeleteFunc(slices.Clone(candidates), func(candidate client.Object) bool { return slices.ContainsFunc(kept, sameAs(candidate)) })
}

// sameAs compares by kind and name.
func sameAs(a client.Object) func(client.Object) bool {
	return func(b client.Object) bool {
		return reflect.TypeOf(a) == reflect.TypeOf(b) && client.ObjectKeyFromObject(a) == client.ObjectKeyFromObject(b)
	}
}

func isA[T client.Object](obj client.Object) bool {
	_, ok := obj.(T)
	return ok
}

// listOf returns no objects for nil.
func listOf(obj client.Object) []client.Object {
	if obj == nil {
		return nil
	}
	return []client.Object{obj}
}

// proxyObjects lists all that a proxy's pod needs before its Deployment. Without keys there are none.
func proxyObjects(proxy render.Proxy, keys render.Keys) []client.Object {
	if keys.Secret == nil {
		return nil
	}
	return slices.Concat(proxy.Identity(), []client.Object{keys.Secret}, proxy.Workload(keys.Secret.Data[pki.CACertFile]))
}

// IsAvailable reports whether a proxy, which may be nil, has a pod that serves.
func IsAvailable(proxy *appsv1.Deployment) bool {
	return proxy != nil && proxy.Status.AvailableReplicas > 0
}

func namesOf(objects []client.Object, matches func(client.Object) bool) sets.Set[string] {
	found := sets.New[string]()
	for _, obj := range objects {
		if matches(obj) {
			found.Insert(obj.GetName())
		}
	}
	return found
}

// ErrNotOurs means that someone else's object has the name.
var ErrNotOurs = errors.New("it exists and is not rayguard's")

// WriteError says which object could not be written.
type WriteError struct {
	Kind, Name string
	Err        error
}

func (e *WriteError) Error() string { return fmt.Sprintf("%s %s: %v", e.Kind, e.Name, e.Err) }
func (e *WriteError) Unwrap() error { return e.Err }

// First returns the first of objects that is a T, or nil.
func First[T client.Object](objects []client.Object) (none T) {
	if i := slices.IndexFunc(objects, isA[T]); i >= 0 {
		return objects[i].(T)
	}
	return none
}
