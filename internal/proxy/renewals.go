package proxy

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/rayguard/rayguard/internal/proxy/keys"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/inuse"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// renewals passes a user's fresh credential on to that user's open streams. It keeps none for which no stream waits.
type renewals struct {
	waiting inuse.Map[streamCaller, *renewal]
}

// streamCaller includes the target, since a pod has another token for each.
type streamCaller struct {
	user, uid string
	target    names.Target
}

func callerOf(call identified) streamCaller {
	return streamCaller{user: call.caller.Username, uid: call.caller.UID, target: call.backend.Target}
}

// renewal holds the newest credential of one caller.
type renewal = atomic.Pointer[freshCredential]

type freshCredential struct {
	credentials
	key *keys.Key
}

func (r *renewals) await(call identified) (_ *renewal, leave func()) {
	return r.waiting.Join(callerOf(call), func(context.Context) *renewal { return new(renewal) })
}

// serve takes a token or a plugin's key. Any other key is in someone else's hands than its creator's.
func (r *renewals) serve(w http.ResponseWriter, call identified) {
	call.limitUnreadBody(w)
	awaited, isAwaited := r.waiting.Find(callerOf(call))
	if isAwaited && (call.token != "" || accesskey.IsTemporary(call.keyName())) {
		awaited.Store(&freshCredential{credentials: call.credentials, key: call.key})
	}
	w.WriteHeader(http.StatusNoContent)
}
