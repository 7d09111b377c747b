package proxy

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/coder/websocket"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/shared/rates"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// selfTest lets anyone test the routers on the way to the proxy.
type selfTest struct {
	*Config
	rates  *rates.Buckets
	budget *limits.Budget
}

func (s selfTest) serve(w http.ResponseWriter, call located) {
	ticket, hasRoom := s.budget.Open(call.stranger(), call.stranger(), limits.CostOf(call.r))
	defer ticket.Close()
	call.unidentified.Close()
	own := rates.Bucket{Pace: limits.SelfTestsPerClient, Source: rates.SourceOf(call.r, "")}
	if !hasRoom || !s.rates.Take(s.Clock.Now(), 1, own, rates.Bucket{Pace: limits.SelfTests}) {
		call.refuse(w, audit.Throttled, page.Throttled)
		return
	}
	w.Header().Set(proxyconfig.HeaderResult, string(audit.Allowed))
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "text/plain")
	r := call.r
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(limits.SelfTestTimeout))
	}

	switch r.URL.Path {
	case proxyconfig.SelfTestIdentity:
		caller := cmp.Or(call.source().Client.Addr(), call.source().Peer.Addr())
		w.Header().Set(proxyconfig.HeaderCallerIsPrivate, strconv.FormatBool(rates.IsPrivate(caller)))
		_, _ = io.WriteString(w, s.Certificate())
	case proxyconfig.SelfTestSocket:
		echoOnce(w, r)
	case proxyconfig.SelfTestUpload:
		count, _ := io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, proxyconfig.SelfTestUploadBytes))
		_, _ = fmt.Fprint(w, count)
	case proxyconfig.SelfTestStream:
		// The headers of a model's stream.
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no")
		_, _ = io.WriteString(w, "data: first\n\n")
		_ = http.NewResponseController(w).Flush()
		staySilent(r, proxyconfig.SelfTestHold)
	case proxyconfig.SelfTestSilence:
		duration, _ := time.ParseDuration(r.URL.Query().Get("for"))
		staySilent(r, min(duration, proxyconfig.MaxSelfTestSilence))
	default:
		call.refuse(w, audit.BadRequest, page.NotFound)
	}
}

func staySilent(r *http.Request, duration time.Duration) {
	select {
	case <-r.Context().Done():
	case <-time.After(duration):
	}
}

func echoOnce(w http.ResponseWriter, r *http.Request) {
	const maxMessage = 256
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	ctx, cancel := context.WithTimeout(r.Context(), limits.SelfTestTimeout)
	defer cancel()
	socket.SetReadLimit(maxMessage)
	kind, message, err := socket.Read(ctx)
	if err != nil {
		return
	}
	if err := socket.Write(ctx, kind, message); err == nil {
		_ = socket.Close(websocket.StatusNormalClosure, "")
	}
}
