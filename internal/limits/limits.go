// Package limits holds every limit of the proxy: on sizes, times, memory and rates. docs/reference/limits.md states them.
package limits

import "time"

// Sizes.
const (
	BodyBytes           = 1 << 30
	HeaderBytes         = 64 << 10
	HeaderFields        = 200
	ResponseHeaderBytes = 16 << 10
	// SubmissionBytes is for a job's command and settings. Its files are uploaded apart from it.
	SubmissionBytes = 2 << 20
	// HandshakeBytes is twice what Ray or its client sends. Go would take 256 KiB of
	// certificates, which a tenant can fill so that one connection holds 10 MiB.
	HandshakeBytes = 8 << 10
)

// Times.
const (
	ReadHeaderTimeout = 10 * time.Second
	// RefusedBodyTimeout is how long a refused caller may go on sending its body.
	RefusedBodyTimeout = 10 * time.Second
	// IdleTimeout is longer than routers keep an idle connection, so that they close it first.
	IdleTimeout = 6 * time.Minute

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

// OpenPerCluster bounds the open requests to one dashboard.
const OpenPerCluster = 256

// The home page's. They keep one tenant's Roles from slowing everyone's page, or from filling the proxy's memory.
const (
	HomeReviewsAtOnce = 16
	NamedPerNamespace = 200
	NamesPerRole      = 200
)
