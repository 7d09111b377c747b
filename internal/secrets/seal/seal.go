// Package seal encrypts small values that travel through untrusted hands, with AES-256-GCM.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"fmt"
)

// KeySize is the length of a key in bytes.
const KeySize = 32

// Box seals and opens values under one key.
type Box struct{ aead cipher.AEAD }

// NewKey returns a random key.
func NewKey() []byte {
	key := make([]byte, KeySize)
	_, _ = rand.Read(key) // Documented never to fail.
	return key
}

// New returns the Box for key.
func New(key []byte) (*Box, error) {
	if len(key) != KeySize {
		return nil, fmt.Errorf("the key has %d bytes, not %d", len(key), KeySize)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Box{aead: aead}, err
}

// Seal returns text, safe in URLs and cookies, that opens only for the same purpose.
func (b *Box) Seal(purpose string, value []byte) string {
	return base64.RawURLEncoding.EncodeToString(b.aead.Seal(nil, nil, value, []byte(purpose))) //nolint:gosec // This AEAD draws its own nonce.
}

// Open reverses Seal.
func (b *Box) Open(purpose, sealed string) ([]byte, error) {
	raw, err := base64.RawURLEncoding.DecodeString(sealed)
	if err != nil {
		return nil, err
	}
	return b.aead.Open(nil, nil, raw, []byte(purpose))
}
