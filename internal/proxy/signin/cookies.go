package signin

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/wire/webguard"
)

const (
	sessionCookie = webguard.CookiePrefix + "session-"
	browserCookie = webguard.CookiePrefix + "browser"
	attemptCookie = webguard.CookiePrefix + "attempt-"

	// These two are only on the host for sign-in.
	signedOutCookie = webguard.CookiePrefix + "signed-out"
	hintCookie      = webguard.CookiePrefix + "id-token"
	// Browsers keep 4096 bytes a cookie, with its name and attributes.
	chunkSize = 3800
)

var errTooLarge = errors.New("the session is too large; an admin can have the identity provider send fewer groups")

// sealed lists what may be put into a cookie or a state parameter.
type sealed interface {
	Session | attempt | state | handover
}

// A compressor takes a megabyte, and anyone can start a sign-in, so all share one.
var compressor struct {
	sync.Mutex
	*flate.Writer
}

func sealValue[T sealed](box *seal.Box, purpose string, value T) (string, error) {
	compressor.Lock()
	defer compressor.Unlock()
	if compressor.Writer == nil {
		compressor.Writer, _ = flate.NewWriter(nil, flate.BestCompression) // It fails only for an unknown level.
	}
	var packed bytes.Buffer
	writer := compressor.Writer
	writer.Reset(&packed)
	encodeErr := json.NewEncoder(writer).Encode(value)
	closeErr := writer.Close()
	if err := errors.Join(encodeErr, closeErr); err != nil {
		return "", err
	}
	return box.Seal(purpose, packed.Bytes()), nil
}

func openValue[T sealed](box *seal.Box, purpose, text string) (T, error) {
	var value T
	packed, err := box.Open(purpose, text)
	if err != nil {
		return value, err
	}
	plain, err := io.ReadAll(flate.NewReader(bytes.NewReader(packed)))
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(plain, &value)
	return value, err
}

// setCookie removes the cookie when value is empty.
func setCookie(w http.ResponseWriter, name, value string, lifetime time.Duration) {
	maxAge := int(lifetime.Seconds())
	if value == "" {
		maxAge = -1
	}
	http.SetCookie(w, &http.Cookie{
		Name:     name,
		Value:    value,
		Path:     "/",
		MaxAge:   maxAge,
		Secure:   true,
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
	})
}

// writeSession spreads value over numbered cookies, and removes those left from a longer one.
func writeSession(w http.ResponseWriter, r *http.Request, value string, lifetime time.Duration) error {
	if len(value) > chunkSize*limits.SessionCookies {
		return errTooLarge
	}
	for i := range limits.SessionCookies {
		name := sessionCookie + strconv.Itoa(i)
		chunk := value[:min(len(value), chunkSize)]
		value = value[len(chunk):]
		if _, err := r.Cookie(name); chunk != "" || err == nil {
			setCookie(w, name, chunk, lifetime)
		}
	}
	return nil
}

func readSession(r *http.Request) string {
	var value strings.Builder
	for i := range limits.SessionCookies {
		cookie, err := r.Cookie(sessionCookie + strconv.Itoa(i))
		if err != nil {
			break
		}
		value.WriteString(cookie.Value)
		if len(cookie.Value) < chunkSize {
			break
		}
	}
	return value.String()
}

// forgetOldAttempts lets several tabs sign in at once without cookies piling up.
func forgetOldAttempts(w http.ResponseWriter, r *http.Request) {
	const keep = 4
	var attempts []string
	for _, cookie := range r.Cookies() { // Browsers send the oldest first.
		if strings.HasPrefix(cookie.Name, attemptCookie) {
			attempts = append(attempts, cookie.Name)
		}
	}
	for _, name := range attempts[:max(0, len(attempts)-keep)] {
		setCookie(w, name, "", 0)
	}
}
