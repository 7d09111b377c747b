package proxy

import (
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/signin"
)

var upgradeHeaders = []string{"Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg=="}

func TestViewerWhoNeverClosesLeavesRoomAndIsCutWhenRevoked(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		if isWebSocket(request) {
			quietSocket(w, request)
		}
	})
	sockets := 0
	for statusOn(t, r.dial(t, "GET /api/jobs/a/logs/tail", "a", "viewer", upgradeHeaders...)) == http.StatusSwitchingProtocols {
		sockets++
	}
	assert.Assert(t, sockets >= 256, sockets)
	assert.Equal(t, r.get(t, "a/api/jobs/", "owner"), http.StatusOK)
	r.revoked.Store(true)
	r.clock.Step(auth.AnswerTTL)
	eventually(t, "all are closed", r.config.Budget.IsIdle)
}

func TestSocketThatRayHasClosedIsNotHeld(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		if conn, err := websocket.Accept(w, request, nil); err == nil {
			_ = conn.CloseNow()
		}
	})
	assert.Equal(t, statusOn(t, r.dial(t, "GET /api/jobs/a/logs/tail", "a", "viewer", upgradeHeaders...)), http.StatusSwitchingProtocols)
	eventually(t, "it is closed", r.config.Budget.IsIdle)
}

func TestStalledSubmissionsHoldOnlyWhatTheySent(t *testing.T) {
	r := newRig(t, answers)
	const stalled = 20
	for range stalled {
		r.dial(t, "POST /api/jobs/", "a", "good", "Transfer-Encoding: chunked")
	}
	eventually(t, "all are admitted", func() bool { return r.log.count(`"started"`) == stalled })
	response, err := http.DefaultClient.Do(r.request(t, http.MethodPost, "a/api/jobs/", "good", strings.NewReader("{}")))
	assert.NilError(t, err)
	defer response.Body.Close()
	assert.Equal(t, response.StatusCode, http.StatusOK)
}

func TestTooManySignInsAreThrottledAndNotRefused(t *testing.T) {
	assert.Equal(t, failedSignIn(signin.ErrTooOften).Status, http.StatusTooManyRequests)
}
