package proxy

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
	"github.com/rayguard/rayguard/tests/harness"
)

func TestStrangersSilenceTestsOverHTTP2HoldLittle(t *testing.T) {
	r := newRig(t, answers)
	front := httptest.NewUnstartedServer(nil)
	front.Config = newServer(t.Context(), NewHandler(r.config), nil, slog.Default())
	front.Config.Protocols = tunnel.PlainHTTP2()
	front.Listener = limits.NewListener(front.Listener, 64<<20)
	front.Start()
	defer front.Close()
	client := &http.Client{Transport: &http.Transport{Protocols: tunnel.PlainHTTP2()}}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	const tries, headerBytes = 300, 50 << 10

	open := 0
	for range tries {
		r.clock.Step(time.Second) // The rate is permitted.
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, front.URL+proxyconfig.SelfTestStream, nil)
		request.Header.Set("X-Large", strings.Repeat("x", headerBytes))
		response, err := client.Do(request) //nolint:bodyclose // The end of ctx closes it.
		assert.NilError(t, err)
		if response.StatusCode == http.StatusOK {
			open++
		}
	}
	assert.Assert(t, open > 0 && open*2*headerBytes < limits.SelfTestBytes, "%d are open", open)

	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, front.URL, nil)
	request.Header.Set("Authorization", "Bearer user")
	answer, err := harness.Send(client, request)
	assert.Assert(t, err == nil && answer.Status == http.StatusOK, "a user still gets in: %v", err)
}
