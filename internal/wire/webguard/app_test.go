package webguard

import (
	"net/http"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func FuzzCookies(f *testing.F) {
	for _, seed := range []string{"a=b; Domain=x; Path=/", "=__Host-rayguard-session-0=x", " __host-RAYGUARD-a=b", "a=1;__Host-rayguard-a=b; c=2", "domain=a;\tDOMAIN =b", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if cookie, err := http.ParseSetCookie(hostOnly(line)); err == nil {
			assert.Equal(t, cookie.Domain, "")
			assert.Assert(t, isReserved(line) || !strings.HasPrefix(cookie.Name, CookiePrefix))
		}
		request := &http.Request{Header: http.Header{"Cookie": {"own=1; " + CookiePrefix + "session-0=secret", line}}}
		RemoveOwnCookies(request.Header)
		assert.Assert(t, strings.HasPrefix(request.Header.Get("Cookie"), "own=1"))
		for _, cookie := range request.Cookies() {
			assert.Assert(t, !strings.HasPrefix(cookie.Name, CookiePrefix))
		}
	})
}
