package connector

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

func TestOnlyTheUserCanUseTheLocalAddress(t *testing.T) {
	remote := Remote{URL: &url.URL{Scheme: "https", Host: "proxy"}, Transport: RoundTripperFunc(func(r *http.Request) (*http.Response, error) {
		seen := fmt.Sprint(r.URL, r.Header["Cookie"], r.Header["Authorization"])
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Nel": {"{}"}, "Cache-Control": {"max-age=9999"}}, Body: io.NopCloser(strings.NewReader(seen))}, nil
	})}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	go (&Connector{Locate: func(context.Context) (Remote, error) { return remote, nil }, Hosts: []string{"127.0.0.1"}, PathPrefix: "/secret"}).ServeDashboard(t.Context(), listener)
	origin := "http://" + listener.Addr().String()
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
		_, body := get(origin+"/secret", header)
		assert.Check(t, body == "https://proxy/api/jobs/ [] []", "%s: %s", header, body)
	}
	for _, header := range []string{
		"Host: rebound.example", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://127.0.0.1:1", "Origin: null",
		"Referer: https://page.example/", "User-Agent: Mozilla/5.0", "Service-Worker: script",
	} {
		status, _ := get(origin+"/secret", header)
		assert.Check(t, status == http.StatusForbidden, header)
	}
	status, _ := get(origin, "Accept: */*")
	assert.Equal(t, status, http.StatusNotFound)
}

func TestTunnelFollowsNoRedirectAndTakesOnlyTheProxysWordAsFinal(t *testing.T) {
	for name, c := range map[string]struct {
		status int
		header http.Header
		final  bool
	}{
		"a redirect":          {http.StatusFound, http.Header{"Location": {"https://elsewhere/"}}, false},
		"a router's error":    {http.StatusNotFound, http.Header{}, false},
		"a head that is down": {http.StatusServiceUnavailable, http.Header{"Rayguard-Result": {"head_down"}, "Retry-After": {"5"}}, false},
		"a missing right":     {http.StatusForbidden, http.Header{"Rayguard-Result": {"forbidden"}}, true},
	} {
		var asked []string
		_, err := dialTunnel(t.Context(), Remote{URL: &url.URL{Scheme: "https", Host: "proxy", Path: "/clusters/a/b"}, Transport: RoundTripperFunc(func(r *http.Request) (*http.Response, error) {
			asked = append(asked, r.URL.String())
			return &http.Response{StatusCode: c.status, Header: c.header, Body: io.NopCloser(strings.NewReader("why"))}, nil
		})})
		_, final := errors.AsType[*Refusal](err)
		assert.Check(t, err != nil && final == c.final, name)
		assert.DeepEqual(t, asked, []string{"https://proxy/clusters/a/b/.rayguard/client"})
	}
}

func TestOpenStreamMakesTheConnectorPresentItsCredential(t *testing.T) {
	renewed := make(chan struct{})
	var once sync.Once
	proxy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == proxyconfig.RenewPath {
			once.Do(func() { close(renewed) })
		}
		<-renewed
	}))
	defer proxy.Close()
	address, err := url.Parse(proxy.URL)
	assert.NilError(t, err)
	c := &Connector{RenewEvery: time.Millisecond, Locate: func(context.Context) (Remote, error) {
		return Remote{URL: address, Transport: http.DefaultTransport}, nil
	}}

	answer := httptest.NewRecorder()
	c.forward(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/api/jobs/a/logs/tail", nil))
	assert.Equal(t, answer.Code, http.StatusOK)
	_, stillRenews := c.renewing.Find("")
	assert.Assert(t, !stillRenews)
}
