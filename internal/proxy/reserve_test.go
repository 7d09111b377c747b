package proxy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"gotest.tools/v3/assert"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/shared/rates"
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
	assert.Equal(t, failedSignIn(signin.ErrTooOften, signInButton).Status, http.StatusTooManyRequests)
}

func TestAccountsOfOneNamespaceShareTheirVisitsToTheHomePage(t *testing.T) {
	step := reserver{Config: &Config{Clock: clocktesting.NewFakeClock(time.Now())}, rates: rates.New(limits.Remembered)}
	isThrottled := func(user string) bool {
		return step.visitsTooOften(identified{located: located{r: &http.Request{}, destination: toHome, user: user}})
	}
	for i := range 50 {
		assert.Equal(t, isThrottled(fmt.Sprint("system:serviceaccount:team:", i)), i >= limits.HomeVisits.Burst)
	}
	assert.Assert(t, !isThrottled("system:serviceaccount:other:0"))
}
