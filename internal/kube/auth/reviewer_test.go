package auth

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	authnv1 "k8s.io/api/authentication/v1"
	authzv1 "k8s.io/api/authorization/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/tests/fixture"
)

func jwtWith(claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"RS256"}`)) + "." + encode([]byte(claims)) + ".c2ln"
}

func TestWhereATokenIsGood(t *testing.T) {
	forDemo := jwtWith(`{"aud": ["rayguard.io/team/rayclusters/demo"]}`)
	accept := func(r *authnv1.TokenReview) {
		r.Status = authnv1.TokenReviewStatus{Authenticated: true, Audiences: r.Spec.Audiences}
	}
	demo := Scope{Namespace: "team", Objects: []string{"rayclusters/demo"}}
	for name, c := range map[string]struct {
		token  string
		answer func(*authnv1.TokenReview)
		scope  Scope
		isGood bool
	}{
		"the API server's own":        {"opaque", accept, demo, true},
		"one that it refuses":         {"opaque", func(*authnv1.TokenReview) {}, demo, false},
		"none":                        {"", accept, demo, false},
		"a key is never reviewed":     {accesskey.NewSecret("ci"), accept, demo, false},
		"a pod's, at its cluster":     {forDemo, accept, demo, true},
		"at another cluster":          {forDemo, accept, Scope{Namespace: "team", Objects: []string{"rayclusters/other"}}, false},
		"in another namespace":        {forDemo, accept, Scope{Namespace: "other", Objects: demo.Objects}, false},
		"at no cluster":               {forDemo, accept, Scope{}, false},
		"its audience is not checked": {forDemo, func(r *authnv1.TokenReview) { r.Status.Authenticated = true }, demo, false},
	} {
		reviewer, err := New(fixture.Reviews{Token: c.answer}.Config(), clocktesting.NewFakeClock(time.Now()), Options{})
		assert.NilError(t, err)
		_, err = reviewer.Authenticate(t.Context(), c.token, c.scope, nil)
		assert.Check(t, (err == nil) == c.isGood && (err == nil || errors.Is(err, ErrBadToken)), "%s: %v", name, err)
	}
}

func TestHowLongAYesCounts(t *testing.T) {
	outage := authzv1.SubjectAccessReviewStatus{EvaluationError: "connection refused"}
	for name, c := range map[string]struct {
		later        authzv1.SubjectAccessReviewStatus
		grace, after time.Duration
		want         string
	}{
		"it is remembered":       {after: AnswerTTL - 1, want: "true false"},
		"and then asked again":   {after: AnswerTTL, want: "false false"},
		"a no ends the grace":    {after: AnswerTTL, grace: time.Hour, want: "false false"},
		"an outage":              {later: outage, after: AnswerTTL, want: "false true"},
		"an outage within grace": {later: outage, after: AnswerTTL, grace: time.Hour, want: "true false"},
		"an outage past it":      {later: outage, after: AnswerTTL + time.Hour, grace: time.Hour, want: "false true"},
	} {
		verdict, clock := authzv1.SubjectAccessReviewStatus{Allowed: true}, clocktesting.NewFakeClock(time.Now())
		reviewer, err := New(fixture.Reviews{Access: func(r *authzv1.SubjectAccessReview) { r.Status = verdict }}.Config(), clock, Options{OutageGrace: c.grace})
		assert.NilError(t, err)
		ask := func(groups ...string) string {
			allowed, err := reviewer.Allowed(t.Context(), NewUser(authnv1.UserInfo{Username: "alice", Groups: groups}), Action{Verb: "get"})
			return fmt.Sprint(allowed, err != nil)
		}
		assert.Equal(t, ask("team"), "true false")
		verdict = c.later
		assert.Check(t, !strings.HasPrefix(ask(), "true"), "a yes is for one set of groups")
		clock.Step(c.after)
		assert.Check(t, is.Equal(ask("team"), c.want), name)
	}
}

func TestWhichRefusedTokensHaveMerelyExpired(t *testing.T) {
	now := time.Unix(1000, 0)
	for name, c := range map[string]struct {
		token string
		want  bool
	}{
		"past its expiry":   {jwtWith(`{"exp": 900}`), true},
		"before its expiry": {jwtWith(`{"exp": 2000}`), false},
		"without one":       {jwtWith(`{}`), false},
		"a cloud's":         {"k8s-aws-v1.abc", true},
		"OpenShift's":       {"sha256~abc", false},
	} {
		assert.Check(t, MerelyExpired(c.token, now) == c.want, name)
	}
}
