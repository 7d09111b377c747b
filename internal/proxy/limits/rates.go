package limits

import "github.com/rayguard/rayguard/internal/shared/rates"

// The allowances, which refill over time.
var (
	HomeVisits = rates.Pace{Name: "visits", PerSecond: 1, Burst: 10}
	// HomeLinks has its own, since each link may be a new question, also for a user with rights.
	HomeLinks = rates.Pace{Name: "links", PerSecond: 5, Burst: 100}
	SignIns   = rates.Pace{Name: "sign-ins", PerSecond: 1, Burst: 10}
	// RunsPerNamespace keeps a flood of jobs from outrunning the operator, which deletes the records.
	RunsPerNamespace = rates.Pace{Name: "runs", PerSecond: 20, Burst: 2000}

	SelfTestsPerClient = rates.Pace{Name: "client's self-tests", PerSecond: 1, Burst: 100}
	SelfTests          = rates.Pace{Name: "all self-tests", PerSecond: 5, Burst: 500}

	// Audit lines that are past these are counted instead.
	LinesPerUser    = rates.Pace{Name: "lines", PerSecond: 1, Burst: 100}
	RefusalsPerUser = rates.Pace{Name: "user's refusals", PerSecond: 1, Burst: 100}
	Refusals        = rates.Pace{Name: "all refusals", PerSecond: 5, Burst: 500}
)
