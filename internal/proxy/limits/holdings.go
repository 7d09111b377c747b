package limits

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
