package proxy

import (
	"context"
	"errors"
	"net/http"

	"github.com/coder/websocket"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/page"
)

// tunnelServer carries ray:// inside a WebSocket, for a caller who has the right to run code.
type tunnelServer struct{ *Config }

func (t tunnelServer) serve(w http.ResponseWriter, call authorized) {
	switch {
	case !isUpgrade(call.r):
		call.refuse(w, audit.BadRequest, page.NotWebSocket)
	case !call.backend.Client.Served:
		call.refuse(w, audit.BadRequest, page.OwnTLS)
	case !call.ticket.Grow(sessionCost(call.backend)):
		call.refuseBusy(w)
	default:
		t.carry(w, call)
	}
}

func (t tunnelServer) carry(w http.ResponseWriter, call authorized) {
	ctx := call.r.Context()
	head, err := dialHead(ctx, call.backend.Client)
	if err != nil {
		answer := page.Down(call.backend)
		if errors.Is(err, errHeadCertificate) {
			answer = page.StaleHead(call.backend)
		}
		call.refuse(w, audit.HeadDown, answer)
		return
	}
	defer head.Close()
	session := audit.Session{
		User:    call.user,
		Key:     call.keyName(),
		Cluster: call.backend.Cluster(),
		Via:     "tunnel",
		Peer:    call.r.RemoteAddr,
	}
	recordEnd, err := recordSession(ctx, t.Runs, call.backend, session)
	if err != nil {
		call.refuseUnrecorded(w, err)
		return
	}
	defer recordEnd()
	logEnd := call.audit.Open(session)
	if logEnd == nil {
		call.refuse(w, audit.Unrecorded, page.Unaudited)
		return
	}
	defer logEnd()
	socket, err := websocket.Accept(w, call.r, nil)
	if err != nil {
		call.record(audit.BadRequest, http.StatusBadRequest)
		return
	}
	go func() {
		_ = wait.PollUntilContextCancel(ctx, t.PingAfter, false, func(ctx context.Context) (bool, error) { return false, socket.Ping(ctx) })
	}()
	caller := websocket.NetConn(ctx, socket, websocket.MessageBinary)
	carrySession(ctx, caller, head, call.backend, call.ticket)
}
