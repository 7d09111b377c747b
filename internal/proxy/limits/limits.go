// Package limits holds the proxy's limits on sizes, times, memory and rates. The package auth has those on reviews.
// docs/reference/limits.md states those that callers meet.
package limits

import "time"

// Sizes.
const (
	BodyBytes           = 1 << 30
	HeaderBytes         = 64 << 10
	HeaderFields        = 200
	ResponseHeaderBytes = 16 << 10
	// GroupsHeaderBytes leaves room for the other headers, of which some servers take 8 KiB in all.
	GroupsHeaderBytes = 6 << 10
	// SubmissionBytes is for a job's command and settings. Its files are uploaded apart from it.
	SubmissionBytes = 2 << 20
	// HandshakeBytes is twice what Ray or its client sends. Go would take 256 KiB of
	// certificates, which a tenant can fill so that one connection holds 10 MiB.
	HandshakeBytes = 8 << 10
	// JSONDepth is how deep an answer may nest while its secrets are masked.
	JSONDepth = 10_000
	// LoggedTextBytes is for each field of an audit line.
	LoggedTextBytes = 256
	// NamedPortsPerPod bounds what one pod adds to a Shared proxy's cache.
	NamedPortsPerPod = 32
)

// Times.
const (
	ReadHeaderTimeout = 10 * time.Second
	// RefusedBodyTimeout is how long a refused caller may go on sending its body.
	RefusedBodyTimeout = 10 * time.Second
	// BusyPause comes before a refusal for lack of room, so that a caller who tries again at once leaves the CPU to others.
	BusyPause = 100 * time.Millisecond
	// IdleTimeout is longer than load balancers keep an idle connection, so that they close it first. Google's keeps one for 10 minutes.
	IdleTimeout = 11 * time.Minute
	// PingAfter keeps a quiet WebSocket open. AWS's load balancer closes one after a minute, and Google's after 30 s.
	PingAfter = 20 * time.Second

	DialTimeout = 5 * time.Second
	// AnswerTimeout is long enough for Ray to take a profile, or to wait for a job's agent.
	AnswerTimeout = 6 * time.Minute

	AppDialTimeout = 2 * time.Second
	// AppAnswerTimeout lets a model load for minutes, and then think before its first byte.
	AppAnswerTimeout = time.Hour
	// AppIdleTimeout is below the 5 s after which uvicorn closes a connection, which would fail a request that is just being sent.
	AppIdleTimeout = 4 * time.Second
)

// AppAttempts is how many pods are tried for one request.
const AppAttempts = 3

// Remembered is how many allowances, ended sessions or audit counts are kept of each kind.
const Remembered = 4096

// Memory that has a fixed size, in bytes.
const (
	// These are for what was lately read. Past them, the tenant that holds the most is read again sooner.
	KeyBytes        = 16 << 20
	SessionsBytes   = 8 << 20
	RevocationBytes = 2 << 20
	// UnidentifiedBytes is for the HTTP/2 requests whose caller is not known yet.
	UnidentifiedBytes = 16 << 20
	SelfTestBytes     = 8 << 20
)

// The record.
const (
	// RecordTimeout is how long a submission waits for its RayRun to be stored.
	RecordTimeout = 10 * time.Second
	// ArchiveBytes is what waits for the bucket at most, of audit lines and again of RayRuns.
	ArchiveBytes   = 8 << 20
	ArchiveEvery   = 10 * time.Second
	ArchiveTimeout = 20 * time.Second
	// LogBytes is where a job's log is cut. LogsAtOnce are uploaded together, each within LogTimeout.
	LogBytes   = 1 << 30
	LogsAtOnce = 3
	LogTimeout = 10 * time.Minute
	// CountKeysEvery leaves time for the writes, so that a proxy that is killed loses at most a minute of counts.
	CountKeysEvery = 30 * time.Second
	// CountedKeys is how many keys' counts wait to be stored at most.
	CountedKeys = 20_000
)

// AuditTimeout is how long a line may take to be written.
const AuditTimeout = 2 * time.Second

// RelistEvery is how soon a namespace that was past its share can get its objects back.
const RelistEvery = time.Minute

// Open streams.
const (
	// RecheckEvery, with auth.AnswerTTL, ends an open stream within 35 s of a revocation.
	RecheckEvery = 15 * time.Second
	// UnconfirmedStream is how long an open stream outlasts the last answer that it may rely on.
	UnconfirmedStream = 30 * time.Second
	// StaleStream is how long one goes on with the groups that its expired token last named, unless its user presents a fresh credential.
	StaleStream = 15 * time.Minute
)

// Keys, sessions and revocations.
const (
	// KeyTTL is how long a Dedicated proxy remembers a key. With RecheckKeyEvery, it ends a revoked key's open streams within 5 s.
	KeyTTL          = 2 * time.Second
	RecheckKeyEvery = 2 * time.Second
	// ConfirmEvery is how long a key, session or revocation counts before it is read again, whatever a watch says.
	ConfirmEvery = 10 * time.Second
	// WatchLag is how long a watch may miss a change before the health check fails. It outlasts client-go's longest backoff.
	WatchLag = 90 * time.Second
)

// Metrics by target and key. Each combination of target, published port and key is one subject.
const (
	UsageSubjects             = 1000
	UsageSubjectsPerNamespace = 200
	// UsageIdle is how long a subject without requests keeps its series.
	UsageIdle = time.Hour
)

// gRPC over HTTP/2.
const (
	CallsPerConnection = 100
	// ConnectionWindow is how much a caller may send ahead, on all calls of a connection together.
	ConnectionWindow = 1 << 20
)

// SelfTestTimeout is how long the doctor may take to send its upload or its message.
const SelfTestTimeout = 2 * time.Minute

// PreflightTTL is how long a browser may remember that an origin is allowed.
const PreflightTTL = 10 * time.Minute

// Browsers' sessions.
const (
	// UnrefreshedSession is the lifetime where nothing can tell whether the user's groups have changed.
	UnrefreshedSession = time.Hour
	// SignOutKept is how long a browser remembers a sign-out, which is the longest that Chromium keeps a cookie.
	SignOutKept = 400 * 24 * time.Hour
	// SessionsPerUser is kept by ending the oldest.
	SessionsPerUser = 10
	// SessionBytes is for the sealed form, which holds a few thousand groups.
	SessionBytes = 64 << 10
	// SignInLifetime is how long a user has at the provider.
	SignInLifetime = 10 * time.Minute
	// SessionCookies is how many cookies a Dedicated proxy's session may fill.
	SessionCookies = 6
	// ReturnPathBytes is for the page that a sign-in leads back to.
	ReturnPathBytes = 2000
	ProviderTimeout = 15 * time.Second
	// RefreshTimeout is longer, since a refresh token that the provider has got may be spent even if we stop waiting.
	RefreshTimeout = time.Minute
	// UnconfirmedSession is how long a session outlasts the provider's last confirmation.
	UnconfirmedSession = 14 * time.Minute
)

// The home page's. They keep one tenant's Roles from slowing everyone's page, or from filling the proxy's memory.
const (
	HomeReviewsAtOnce = 16
	// FewNamespaces is the number up to which each is asked about, whether or not a RoleBinding there names the user.
	FewNamespaces     = 3
	NamedPerNamespace = 200
	NamesPerRole      = 200
	SearchBytes       = 200
)
