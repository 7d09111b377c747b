package limits

import "cmp"

// Memory is how a container's limit is divided, in bytes.
type Memory struct {
	// Heap leaves room for the program's own pages, which count against the container too.
	Heap int64
	// Requests is for the Budget of known callers and watched objects. The others are for the Listeners.
	Requests, Connections, RelayConnections, AdminConnections int64
}

// Divide splits a container's memory limit. Pass 0 for a container without one.
func Divide(limit int64) Memory {
	const assumed = 512 << 20
	limit = cmp.Or(limit, assumed)
	return Memory{
		Heap:             limit * 5 / 8,
		Requests:         limit / 2,
		Connections:      limit * 3 / 16,
		RelayConnections: limit / 16,
		AdminConnections: limit / 32,
	}
}
