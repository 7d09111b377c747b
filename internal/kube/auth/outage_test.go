package auth

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestOutageIsToldFromARefusal(t *testing.T) {
	const unreachable = `Post "https://auth.example": dial tcp 192.0.2.1:443: connect: connection refused`
	for reason, want := range map[string]bool{
		"":                     false,
		"invalid bearer token": false,
		`[invalid bearer token, serviceaccounts "a" not found]`:                           false,
		"[invalid bearer token, service account token has expired, " + unreachable + "]":  false,
		"[invalid bearer token, " + unreachable + "]":                                     true,
		"[invalid bearer token, oidc: authenticator not initialized]":                     true,
		"[invalid bearer token, an error on the server (\"\") has prevented the request]": true,
	} {
		assert.Check(t, is.Equal(isOutage(reason), want), reason)
	}
}
