package proxy

import (
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/rayguard/rayguard/internal/proxy/keys"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// renewals passes a user's fresh credential on to that user's open streams. It keeps none for which no stream waits.
type renewals struct {
	mu      sync.Mutex
	waiting map[streamCaller]*renewal
}

// streamCaller includes the target, since a pod has another token for each.
type streamCaller struct {
	user, uid string
	target    names.Target
}

func parentOf(call identified) streamCaller {
	return streamCaller{user: call.caller.Username, uid: call.caller.UID, target: call.backend.Target}
}

// renewal holds the newest credential of one caller.
type renewal struct {
	atomic.Pointer[freshCredential]
	streams int
}

type freshCredential struct {
	credentials
	key *keys.Key
}

func (r *renewals) await(call identified) (_ *renewal, leave func()) {
	owner := parentOf(call)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting[owner] == nil {
		r.waiting[owner] = &renewal{}
	}
	awaited := r.waiting[owner]
	awaited.streams++

	return awaited, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		awaited.streams--
		if awaited.streams == 0 {
			delete(r.waiting, owner)
		}
	}
}

// serve takes a token or a plugin's key. Any other key is in someone else's hands than its creator's.
func (r *renewals) serve(w http.ResponseWriter, call identified) {
	call.limitUnreadBody(w)
	r.mu.Lock()
	awaited := r.waiting[parentOf(call)]
	r.mu.Unlock()

	if awaited != nil && (call.token != "" || accesskey.IsTemporary(call.keyName())) {
		awaited.Store(&freshCredential{credentials: call.credentials, key: call.key})
	}
	w.WriteHeader(http.StatusNoContent)
}
