package proxyconfig

import "time"

// What kubectl rayguard doctor asks of a proxy, to test the way to it. These paths need no credential, and never reach Ray.
const (
	SelfTestPrefix = "/.rayguard/self-test/"
	// SelfTestIdentity returns the proxy's own certificate, in PEM form.
	SelfTestIdentity = SelfTestPrefix + "identity"
	// SelfTestSocket is a WebSocket that returns one message.
	SelfTestSocket = SelfTestPrefix + "socket"
	// SelfTestUpload takes up to SelfTestUploadBytes, and says how many it got.
	SelfTestUpload = SelfTestPrefix + "upload"
	// SelfTestStream sends one line, and holds its answer open for SelfTestHold.
	SelfTestStream = SelfTestPrefix + "stream"
	// SelfTestSilence answers after the duration in its parameter "for", of at most MaxSelfTestSilence.
	SelfTestSilence = SelfTestPrefix + "silence"

	SelfTestUploadBytes = 16 << 20
	SelfTestHold        = 20 * time.Second
	MaxSelfTestSilence  = time.Hour
)
