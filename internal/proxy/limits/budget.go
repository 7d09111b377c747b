package limits

import (
	"net/http"
	"sync"
)

// What open requests hold, in bytes. `make bench` shows that they stay within their budget.
const (
	// requestCost covers two connections with their buffers and goroutines.
	requestCost = 80 << 10
	// UsualHeaderCost is included in it for the answer, so that an ordinary one is never refused after the work is done.
	UsualHeaderCost = 6 << 10
	uploadCost      = 48 << 10
	// SmallBodyBytes is the size up to which a body is read before it is sent on, so that it leaves in one packet with its headers.
	SmallBodyBytes = 32 << 10
	// A header field is held as it arrived, and again as it is sent on.
	headerCopies  = 2
	fieldOverhead = 100

	// SubmissionGrowth is how many times its size a job's description of many tiny fields takes while it is parsed.
	SubmissionGrowth = 16

	// HistoryCost is for one page of records while it arrives. Each that is kept costs RecordGrowth times its size.
	HistoryCost  = 8 << 20
	RecordGrowth = 2
	// JobInfoCost is for what Ray says of a job, and for the start of its log.
	JobInfoCost = 6 * SubmissionBytes

	// SessionCost is that of a ray:// connection.
	SessionCost = 256 << 10
	// CallCost is that of each gRPC call that the proxy reads, as in Ray's token mode. Go holds up to 512 KiB while one is sent.
	CallCost = 640 << 10
	// In that mode a session also holds its flow-control windows. The wide one fills a link with a long round trip.
	NarrowWindow = 256 << 10
	WideWindow   = 8 << 20
)

// CostOf is what a request holds until its answer starts.
func CostOf(r *http.Request) int64 {
	cost := requestCost + int64(len(r.RequestURI)*headerCopies) + HeaderCost(r.Header)
	if r.ContentLength < 0 || r.ContentLength > SmallBodyBytes {
		return cost + uploadCost
	}
	return cost + r.ContentLength
}

// HeaderCost is what the headers of a request or an answer hold.
func HeaderCost(header http.Header) int64 {
	size := 0
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(value) + fieldOverhead
		}
	}
	return int64(size * headerCopies)
}

// Budget shares the memory for open requests and for watched objects. With requests, a caller or a namespace can grow only while four times what it holds stays free.
// That reserve is capped at a quarter of the budget for a caller, and at an eighth for a namespace.
// So one of them can use most of an idle proxy, while many busy ones still leave room for a newcomer.
type Budget struct {
	total int64

	mu                    sync.Mutex
	free                  int64
	byCaller, byNamespace map[string]int64
	// held is what watched objects take of total.
	held      int64
	byAccount map[Account]int64
}

// NewBudget takes a size in bytes.
func NewBudget(total int64) *Budget {
	return &Budget{total: total, free: total, byCaller: map[string]int64{}, byNamespace: map[string]int64{}, byAccount: map[Account]int64{}}
}

// Ticket is what one request holds of a Budget. It is safe for concurrent use.
type Ticket struct {
	budget            *Budget
	namespace, caller string
	// The budget's lock guards these.
	held   int64
	closed bool
}

// Open returns false if there is no room for this caller or this namespace.
func (b *Budget) Open(namespace, caller string, cost int64) (*Ticket, bool) {
	ticket := &Ticket{budget: b, namespace: namespace, caller: caller}
	return ticket, ticket.Grow(cost)
}

// IsIdle reports whether no request is open.
func (b *Budget) IsIdle() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.free+b.held == b.total
}

// Grow takes more, if there is room.
func (t *Ticket) Grow(cost int64) bool { return t.grow(cost, 0) }

// GrowIfPlenty is for memory that only makes a request faster.
func (t *Ticket) GrowIfPlenty(cost int64) bool { return t.grow(cost, t.budget.total/2) }

func (t *Ticket) grow(cost, keepFree int64) bool {
	const factor = 4
	b := t.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	forOtherCallers := min(factor*(b.byCaller[t.caller]+cost), b.total/4)
	forOtherNamespaces := min(factor*(b.byNamespace[t.namespace]+cost), b.total/8)
	if t.closed || b.free-cost < max(keepFree, forOtherCallers, forOtherNamespaces) {
		return false
	}
	t.add(cost)
	return true
}

// Shrink gives back what Grow took.
func (t *Ticket) Shrink(cost int64) {
	t.budget.mu.Lock()
	defer t.budget.mu.Unlock()
	t.add(-min(cost, t.held))
}

// Close gives back everything. t may be nil.
func (t *Ticket) Close() {
	if t == nil {
		return
	}
	t.budget.mu.Lock()
	defer t.budget.mu.Unlock()
	t.add(-t.held)
	t.closed = true
}

func (t *Ticket) add(cost int64) {
	t.held += cost
	t.budget.free -= cost
	adjust(t.budget.byCaller, t.caller, cost)
	adjust(t.budget.byNamespace, t.namespace, cost)
}

func adjust[K string | Account](held map[K]int64, key K, change int64) {
	held[key] += change
	if held[key] == 0 {
		delete(held, key)
	}
}

// Account is what a watched object is charged to.
type Account struct {
	// Tenant is a namespace, or the user of a session.
	Tenant string
	// IsEssential is set for sites and pods, so that a namespace's Roles and keys cannot crowd those out.
	IsEssential bool
}

// reserveFactor is how many times its own size an account must leave free for others.
func (a Account) reserveFactor() int64 {
	if a.IsEssential {
		return 4
	}
	return 15
}

// Hold charges an account for watched objects, or gives bytes back if change is negative. It reports whether there was room.
// All accounts share half of the budget, where they come before requests.
func (b *Budget) Hold(account Account, change int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	left := b.total/2 - b.held - change
	if change > 0 && left < account.reserveFactor()*(b.byAccount[account]+change) {
		return false
	}
	b.held += change
	b.free -= change
	adjust(b.byAccount, account, change)
	return true
}
