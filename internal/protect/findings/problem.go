package findings

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/internal/ray/rayobject"
)

// Problem is a reason to refuse or to warn. Its detail ends with the remedy, and is short enough for kubectl to show whole.
type Problem struct {
	Err *field.Error
	// ID stays the same when groups are reordered, so that an update is not blamed for an old problem.
	ID     string
	Reason string
	// IsNote is set where nothing stops working, so that it may be intended.
	IsNote bool
}

// Invalid returns a problem that quotes a value.
func Invalid[T string | int32](path *field.Path, value T, detail string) Problem {
	return Problem{Err: field.Invalid(path, value, detail), ID: fmt.Sprint(value, detail)}
}

// Problems is a list to which checks add.
type Problems []Problem

// Add adds a problem with the field at a path.
func (p *Problems) Add(at *field.Path, detail string) {
	*p = append(*p, Problem{Err: field.Forbidden(at, detail), ID: detail})
}

// AddIf calls Add if the condition holds.
func (p *Problems) AddIf(holds bool, at *field.Path, detail string) {
	if holds {
		p.Add(at, detail)
	}
}

// WithReason gives a reason to those that have none.
func (p Problems) WithReason(reason string) Problems {
	for i := range p {
		p[i].Reason = cmp.Or(p[i].Reason, reason)
	}
	return p
}

// AsNotes marks all as notes.
func (p Problems) AsNotes() Problems {
	for i := range p {
		p[i].IsNote = true
	}
	return p
}

// PerGroup runs check on each group, and ties its problems to the group's name.
func PerGroup(object rayobject.Object, check func(rayobject.Group) Problems) Problems {
	var all Problems
	for _, group := range object.Groups() {
		name := "head"
		if group.Worker != nil {
			name = "worker " + group.Worker.GroupName
		}
		for _, problem := range check(group) {
			problem.ID = name + ": " + problem.ID
			all = append(all, problem)
		}
	}
	return all
}
