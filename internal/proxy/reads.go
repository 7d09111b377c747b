package proxy

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// auditedReads show logs, or jobs with their commands and runtime_env.
var auditedReads = []string{
	"/api/jobs/", "/api/jobs/*", "/api/jobs/*/logs", logTailRoute,
	"/api/v0/jobs", "/api/v0/runtime_envs", "/api/v0/logs", "/api/v0/logs/*",
}

// The dashboard's pages ask again every few seconds, so one line stands for the same read in this time.
const (
	sameReadInterval = time.Minute
	readLinesPerUser = 1 // For each second and cluster.
	readLinesBurst   = 100
	rememberedReads  = 4096
)

type reader struct{ user, cluster string }

type read struct {
	reader
	path, log string
}

type readerBudget struct {
	lines   *rate.Limiter
	skipped int
}

// readSampler bounds the audit lines for reads.
type readSampler struct {
	mu                  sync.Mutex
	lastLogged, budgets *lru.Cache
}

func newReadSampler() *readSampler {
	return &readSampler{lastLogged: lru.New(rememberedReads), budgets: lru.New(rememberedReads)}
}

// sample reports whether to log a read, and how many other reads of that user the rate limit has left out since the last line.
func (s *readSampler) sample(r read, now time.Time) (logged bool, skipped int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last, seen := s.lastLogged.Get(r); seen && now.Sub(last.(time.Time)) < sameReadInterval {
		return false, 0
	}
	cached, _ := s.budgets.Get(r.reader)
	budget, known := cached.(*readerBudget)
	if !known {
		budget = &readerBudget{lines: rate.NewLimiter(readLinesPerUser, readLinesBurst)}
		s.budgets.Add(r.reader, budget)
	}
	if !budget.lines.AllowN(now, 1) {
		budget.skipped++
		return false, 0
	}
	s.lastLogged.Add(r, now)
	skipped, budget.skipped = budget.skipped, 0
	return true, skipped
}
