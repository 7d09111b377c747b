// Package accesskey says what a RayAccessKey's secret looks like, and what a stored key allows.
package accesskey

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"regexp"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Prefix starts every secret, so that the proxy and secret scanners can tell one from a token.
const Prefix = "rayguard_"

// EnvKey is the variable from which the plugin takes a secret.
const EnvKey = "RAYGUARD_KEY"

const hashPrefix = "sha256:"

// A secret holds its key's name. A copy of a hash under another name therefore opens nothing.
const secretPattern = Prefix + `([-a-z0-9.]+)_[A-Za-z0-9]{26,}`

var secretInText = regexp.MustCompile(secretPattern)

// NewSecret returns a secret with 130 random bits, for the key of this name.
func NewSecret(name string) string { return Prefix + name + "_" + rand.Text() }

// Hash returns what is stored of a secret.
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hashPrefix + hex.EncodeToString(sum[:])
}

// Matches reports whether hash is that of secret, in constant time.
func Matches(secret, hash string) bool {
	return subtle.ConstantTimeCompare([]byte(Hash(secret)), []byte(hash)) == 1
}

// IsOurs reports whether a credential claims to be a key.
func IsOurs(credential string) bool { return strings.HasPrefix(credential, Prefix) }

// Header may carry a secret in place of Authorization. Other programs use it for keys of their own.
const Header = "X-Api-Key"

// InOwnHeader returns the secret in Header, or is empty.
func InOwnHeader(header http.Header) string {
	for _, value := range header[Header] {
		// HTTP/2 keeps the spaces around a value, and HTTP/1.1 drops them.
		if secret := strings.TrimSpace(value); IsOurs(secret) {
			return secret
		}
	}
	return ""
}

// NameIn returns the name of a secret's key. It is empty if the secret does not have the right form.
func NameIn(secret string) string {
	const minRandom = 26
	const maxRandom = 128
	rest, isOurs := strings.CutPrefix(secret, Prefix)
	name, random, _ := strings.Cut(rest, "_")
	hasRandomPart := minRandom <= len(random) && len(random) <= maxRandom && consistsOf(random, isLetterOrDigit)
	if !isOurs || !hasRandomPart || !isName(name) {
		return ""
	}
	return name
}

// isName is quicker than Kubernetes' own check, and enough to keep a name one segment of a path.
func isName(name string) bool {
	isNameCharacter := func(c rune) bool { return ('a' <= c && c <= 'z') || ('0' <= c && c <= '9') || c == '-' || c == '.' }
	return name != "" && name[0] != '.' && len(name) <= validation.DNS1123SubdomainMaxLength && consistsOf(name, isNameCharacter)
}

func isLetterOrDigit(c rune) bool {
	return c <= unicode.MaxASCII && (unicode.IsLetter(c) || unicode.IsDigit(c))
}

func consistsOf(text string, isAllowed func(rune) bool) bool {
	return strings.TrimFunc(text, isAllowed) == ""
}

// IsIn reports whether text holds a secret.
func IsIn(text string) bool {
	return strings.Contains(text, Prefix) && secretInText.MatchString(text)
}

// Redact removes the random part of each secret in text.
func Redact(text string) string {
	if !strings.Contains(text, Prefix) {
		return text
	}
	return secretInText.ReplaceAllString(text, Prefix+"${1}_...")
}
