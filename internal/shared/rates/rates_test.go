package rates

import (
	"net/http"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestRefusalCostsTheWiderAllowanceNothing(t *testing.T) {
	buckets, now := New(10), time.Now()
	take := func(user string) bool {
		return buckets.Take(now, 1, Bucket{Pace: Pace{Name: "all", Burst: 2}}, Bucket{Pace: Pace{Name: "user", PerSecond: 1, Burst: 1}, Key: user})
	}
	assert.DeepEqual(t, []bool{take("a"), take("a"), take("a"), take("b"), take("c")}, []bool{true, false, false, true, false})
}

func TestOnlyTheRoutersOwnEntryNamesTheClient(t *testing.T) {
	for forwarded, want := range map[string]string{
		"192.0.2.1":               "192.0.2.1/32",
		"198.51.100.9, 192.0.2.1": "192.0.2.1/32",
		"2001:db8::1":             "2001:db8::/64",
		"192.0.2.1, made up":      "invalid Prefix",
	} {
		request := &http.Request{RemoteAddr: "10.0.0.1:1", Header: http.Header{"X-Forwarded-For": {"203.0.113.1", forwarded}}}
		assert.Check(t, is.Equal(SourceOf(request, "").Client.String(), want), forwarded)
	}
}
