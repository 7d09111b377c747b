package page

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestUsersTextStaysText(t *testing.T) {
	const text = `<script>alert("x")</script>`
	shown := Page{Status: http.StatusUnauthorized, Title: text, Message: text, Detail: text, Links: []Link{{Text: text, URL: "javascript:alert(1)"}}}
	for accept, contentType := range map[string]string{"text/html": "text/html; charset=utf-8", "*/*": "text/plain; charset=utf-8"} {
		answer := httptest.NewRecorder()
		shown.Write(answer, &http.Request{Header: http.Header{"Accept": {accept}}})
		assert.Equal(t, answer.Code, http.StatusUnauthorized)
		assert.Equal(t, answer.Header().Get("Content-Type"), contentType)
		assert.Equal(t, answer.Header().Get("X-Content-Type-Options"), "nosniff")
		isPlain := accept != "text/html"
		assert.Equal(t, strings.Contains(answer.Body.String(), text), isPlain)
		assert.Equal(t, strings.Contains(answer.Body.String(), "javascript:"), isPlain)
		assert.Equal(t, strings.Contains(answer.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'"), !isPlain)
	}
}
