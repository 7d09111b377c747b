package auth

import (
	"time"

	"github.com/rayguard/rayguard/internal/shared/rates"
)

const (
	// AnswerTTL is how long a yes is remembered, and refusalTTL a no.
	AnswerTTL  = 20 * time.Second
	refusalTTL = 5 * time.Second
	// remembered is how many refusals are kept, and how many allowances.
	remembered = 4096
	// These are for the owners of tokens, and for the questions that got a yes.
	tokenBytes  = 8 << 20
	answerBytes = 4 << 20
	// ReviewTimeout is for one request to the API server.
	ReviewTimeout = 10 * time.Second
	// ReviewsAtOnce holds for new questions, and again for those that got a yes before. Others wait.
	ReviewsAtOnce = 64
)

var (
	// Tokens and sign-ins that are not yet known. A peer can make up clients, so it also has totals.
	perClientAndCluster = rates.Pace{Name: "client and cluster", PerSecond: 20, Burst: 100}
	perClient           = rates.Pace{Name: "client", PerSecond: 100, Burst: 500}
	perPeerAndCluster   = rates.Pace{Name: "peer and cluster", PerSecond: 100, Burst: 500}
	perPeer             = rates.Pace{Name: "peer", PerSecond: 500, Burst: 2500}

	// Access reviews that end in a refusal.
	refusalsPerUser   = rates.Pace{Name: "user's questions", PerSecond: 5, Burst: 100}
	refusalsPerTenant = rates.Pace{Name: "tenant's questions", PerSecond: 20, Burst: 400}
)

// AllowUnknown reports whether a caller who is not yet known may cause one more request to another server.
func (r *Reviewer) AllowUnknown(source rates.Source) bool {
	return r.buckets.Take(r.clock.Now(), 1,
		rates.Bucket{Pace: perPeer, Source: rates.Source{Peer: source.Peer}},
		rates.Bucket{Pace: perPeerAndCluster, Source: rates.Source{Peer: source.Peer, Cluster: source.Cluster}},
		rates.Bucket{Pace: perClient, Source: rates.Source{Peer: source.Peer, Client: source.Client}},
		rates.Bucket{Pace: perClientAndCluster, Source: source})
}

// takeQuestions reports whether a user may cause that many more access reviews. A count of -1 gives one back.
func (r *Reviewer) takeQuestions(user string, count int) bool {
	return r.buckets.Take(r.clock.Now(), count,
		rates.Bucket{Pace: refusalsPerUser, Key: user},
		rates.Bucket{Pace: refusalsPerTenant, Key: rates.TenantOf(user)})
}
