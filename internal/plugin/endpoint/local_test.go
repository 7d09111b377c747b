package endpoint

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestOnlyTheUserCanUseTheLocalAddress(t *testing.T) {
	local, err := Serve(t.Context(), Endpoint{URL: &url.URL{Scheme: "https", Host: "proxy"}, Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		seen := fmt.Sprint(r.URL, r.Header["Cookie"], r.Header["Authorization"])
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Nel": {"{}"}, "Cache-Control": {"max-age=9999"}}, Body: io.NopCloser(strings.NewReader(seen))}, nil
	})}, 0, "/secret")
	assert.NilError(t, err)
	defer local.Close()
	origin := strings.TrimSuffix(local.URL, "/secret")
	get := func(address, header string) (int, string) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address+"/api/jobs/", nil)
		assert.NilError(t, err)
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
		response, err := http.DefaultClient.Do(request)
		assert.NilError(t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		assert.Check(t, response.Header.Get("Nel") == "" && response.Header.Get("X-Content-Type-Options") == "nosniff")
		assert.Check(t, !strings.Contains(response.Header.Get("Cache-Control"), "max-age"))
		return response.StatusCode, string(body)
	}

	for _, header := range []string{"Cookie: other=app", "Authorization: Bearer x", "Sec-Fetch-Site: none", "Sec-Fetch-Site: same-origin", "Origin: " + origin} {
		_, body := get(local.URL, header)
		assert.Check(t, body == "https://proxy/api/jobs/ [] []", "%s: %s", header, body)
	}
	for _, header := range []string{
		"Host: rebound.example", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://127.0.0.1:1", "Origin: null",
		"Referer: https://page.example/", "User-Agent: Mozilla/5.0", "Service-Worker: script",
	} {
		status, _ := get(local.URL, header)
		assert.Check(t, status == http.StatusForbidden, header)
	}
	status, _ := get(origin, "Accept: */*")
	assert.Equal(t, status, http.StatusNotFound)
}
