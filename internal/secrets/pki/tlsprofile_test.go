package pki

import (
	"crypto/tls"
	"testing"

	"gotest.tools/v3/assert"
)

func TestProfileNeverFallsBackToGosDefaults(t *testing.T) {
	var config tls.Config
	TLSProfile{MinVersion: "VersionTLS12", Ciphers: []string{"DHE-RSA-AES128-GCM-SHA256", "ECDHE-ECDSA-CHACHA20-POLY1305"}, Groups: []string{"secp384r1"}}.Apply(&config)
	assert.DeepEqual(t, config.CipherSuites, []uint16{tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256})
	assert.DeepEqual(t, config.CurvePreferences, []tls.CurveID{tls.CurveP384})
	assert.Equal(t, config.MinVersion, uint16(tls.VersionTLS12))

	TLSProfile{MinVersion: "VersionTLS12", Ciphers: []string{"DHE-RSA-AES128-GCM-SHA256"}}.Apply(&config)
	assert.Equal(t, config.MinVersion, uint16(tls.VersionTLS13))
}
