package proxy

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

func TestQuietWebSocketIsPinged(t *testing.T) {
	for _, path := range []string{"/api/jobs/a/logs/tail", proxyconfig.TunnelPath} {
		r := newRig(t, quietSocket, func(o *rigOptions) { o.PingAfter = time.Millisecond })
		var pings atomic.Int32
		conn, _, err := websocket.Dial(t.Context(), r.url+path, &websocket.DialOptions{ //nolint:bodyclose // Dial owns it.
			HTTPHeader:     http.Header{"Authorization": {"Bearer good"}},
			OnPingReceived: func(context.Context, []byte) bool { return pings.Add(1) > 0 },
		})
		assert.NilError(t, err)
		open := conn.CloseRead(t.Context())
		eventually(t, "it has been pinged three times", func() bool { return pings.Load() >= 3 })
		assert.NilError(t, open.Err())
		assert.NilError(t, conn.CloseNow())
	}
}

func FuzzFrameTracker(f *testing.F) {
	for _, size := range []uint32{0, 1, 125, 126, 65535, 65536} {
		f.Add(size, uint16(7))
	}
	f.Fuzz(func(t *testing.T, size uint32, piece uint16) {
		size %= 1 << 18
		frame := []byte{0x82, byte(size)}
		if size > math.MaxUint16 {
			frame = binary.BigEndian.AppendUint64([]byte{0x82, 127}, uint64(size))
		} else if size > 125 {
			frame = binary.BigEndian.AppendUint16([]byte{0x82, 126}, uint16(size))
		}
		frame = append(frame, bytes.Repeat([]byte{0xff}, int(size))...)
		var tracker frameTracker
		passed := 0
		for chunk := range slices.Chunk(slices.Repeat(frame, 3), int(piece)+1) {
			tracker.pass(chunk)
			passed += len(chunk)
			if tracker.isBetweenFrames() != (passed%len(frame) == 0) {
				t.Fatalf("wrong after %d bytes", passed)
			}
		}
	})
}
