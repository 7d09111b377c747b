package limits

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// fill opens requests until one is refused.
func fill(budget *Budget, namespace string, caller func(i int) string) (count int) {
	cost := CostOf(&http.Request{Header: http.Header{"Authorization": {strings.Repeat("x", 1200)}}, ContentLength: 1000})
	for ; ; count++ {
		if _, admitted := budget.Open(namespace, caller(count), cost); !admitted {
			return count
		}
	}
}

func always(name string) func(int) string { return func(int) string { return name } }

func TestOneCallerHoldsTwoThousandStreamsAndLeavesRoomInItsNamespace(t *testing.T) {
	budget := NewBudget(256 << 20)
	assert.Assert(t, fill(budget, "team", always("viewer")) >= 2000)
	assert.Assert(t, fill(budget, "team", always("owner")) >= 100)
}

func TestNoNamespaceTakesAllOpenRequests(t *testing.T) {
	budget := NewBudget(256 << 20)
	for namespace := range 10 {
		held := fill(budget, fmt.Sprint(namespace), func(i int) string { return fmt.Sprint(namespace, "/", i) })
		assert.Assert(t, held >= 10, "namespace %d got %d", namespace, held)
	}
}

func TestClosedTicketHoldsNothing(t *testing.T) {
	budget := NewBudget(1 << 20)
	ticket, _ := budget.Open("team", "user", 1000)
	assert.Assert(t, ticket.Grow(1000) && !ticket.GrowIfPlenty(600<<10) && !budget.IsIdle())
	ticket.Close()
	ticket.Shrink(1000)
	assert.Assert(t, !ticket.Grow(1) && budget.IsIdle())
	assert.Equal(t, len(budget.byCaller)+len(budget.byNamespace), 0)
}
