package reach

// Budget bounds the work of an analysis whose input a tenant writes. A step is about one comparison. A nil Budget has no end.
type Budget struct{ left int }

// NewBudget returns one of so many steps.
func NewBudget(steps int) *Budget { return &Budget{left: steps} }

// Spend takes steps from the budget, and reports whether it had that many left.
func (b *Budget) Spend(steps int) bool {
	if b != nil {
		b.left -= steps
	}
	return !b.Exceeded()
}

// Exceeded reports whether some work was left undone.
func (b *Budget) Exceeded() bool { return b != nil && b.left < 0 }
