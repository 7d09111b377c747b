package proxy

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// accountedFor adds up the requests that the audit lines with a result stand for.
func (r *rig) accountedFor(t *testing.T, result audit.Result) (requests, lines int) {
	r.config.Audit.Summarize()
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	for text := range strings.Lines(r.log.text.String()) {
		var line struct {
			Result  audit.Result
			Skipped int
		}
		assert.NilError(t, json.Unmarshal([]byte(text), &line))
		if line.Result == result {
			requests += max(line.Skipped, 1)
			lines++
		}
	}
	return requests, lines
}

func TestEveryRequestIsAccountedForInFewLines(t *testing.T) {
	for name, c := range map[string]struct {
		target func(i int) string
		token  string
		result audit.Result
		lines  int
	}{
		"calls to a model":        {func(i int) string { return fmt.Sprint("app/", i) }, "good", audit.Allowed, 2},
		"the same read of a log":  {func(int) string { return "a/api/v0/logs/file?filename=raylet.out" }, "good", audit.Allowed, 2},
		"reads of different jobs": {func(i int) string { return fmt.Sprint("a/api/jobs/", i) }, "good", audit.Allowed, 101},
		"a stranger's refusals":   {func(i int) string { return fmt.Sprint("cluster-", i) }, "", audit.Unauthenticated, 101},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, answers)
			for i := range 569 {
				r.get(t, c.target(i), c.token)
			}
			requests, lines := r.accountedFor(t, c.result)
			assert.Equal(t, requests, 569)
			assert.Equal(t, lines, c.lines)
			r.get(t, "a", "stranger")
			assert.Equal(t, r.log.count(`"path":"/","result":"forbidden"`), 1, "another user's refusal still has a line")
		})
	}
}

func TestRoutineReadHasNoLineAndALogIsNamedAsRayReadsIt(t *testing.T) {
	r := newRig(t, answers)
	r.get(t, "a/nodes", "good")
	r.get(t, "a/api/v0/logs/file?filename=harmless.log&submission_id=secret-job", "good")
	assert.Equal(t, r.log.count(`"audit"`), 1)
	assert.Equal(t, r.log.count(`"log":"secret-job"`), 1)
}

func TestRequestIsOnRecordAlthoughItsCallerHangsUp(t *testing.T) {
	for _, host := range []string{"a", "app"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			arrived := make(chan struct{})
			r := newRig(t, func(_ http.ResponseWriter, request *http.Request) {
				close(arrived)
				<-request.Context().Done()
			})
			conn := r.dial(t, "POST /api/jobs/x/stop", host, "good")
			<-arrived
			assert.Assert(t, host == "app" || r.log.count(`"result":"started"`) == 1)
			assert.NilError(t, conn.Close())
			eventually(t, "it has a line", func() bool { return r.log.count(`"result":"interrupted"`) == 1 })
		})
	}
}

// brokenLog hangs or fails until it is mended.
type brokenLog struct {
	logBuffer
	hangs  bool
	mended chan struct{}
}

func (b *brokenLog) Write(line []byte) (int, error) {
	if b.hangs {
		<-b.mended
	}
	select {
	case <-b.mended:
		return b.logBuffer.Write(line)
	default:
		return 0, io.ErrClosedPipe
	}
}

func TestNoActionIsForwardedWhileTheLogCannotBeWritten(t *testing.T) {
	for _, hangs := range []bool{true, false} {
		log := &brokenLog{hangs: hangs, mended: make(chan struct{})}
		var forwarded atomic.Int32
		r := newRig(t, func(http.ResponseWriter, *http.Request) { forwarded.Add(1) }, func(o *rigOptions) {
			o.Audit = audit.New(slog.New(slog.NewJSONHandler(audit.NewOutput(log, 200*time.Millisecond), nil)), o.Clock, prometheus.NewRegistry())
		})
		health := func() int {
			probe := httptest.NewRecorder()
			r.config.ServeHealth(probe, nil)
			return probe.Code
		}
		for range 200 {
			assert.Equal(t, r.get(t, "a/worker/traceback", "user"), http.StatusServiceUnavailable)
		}
		assert.Equal(t, statusOn(t, r.dial(t, "GET "+proxyconfig.TunnelPath, "a", "user", upgradeHeaders...)), http.StatusServiceUnavailable)
		assert.Equal(t, forwarded.Load(), int32(0))
		assert.Equal(t, health(), http.StatusServiceUnavailable)
		eventually(t, "no caller is held", r.config.Budget.IsIdle)

		close(log.mended)
		eventually(t, "the probe passes", func() bool { return health() == http.StatusOK })
		assert.Assert(t, log.count("audit lines were lost") > 0)
		assert.Equal(t, r.get(t, "a/worker/traceback", "user"), http.StatusOK)
	}
}
