package doctor

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"gotest.tools/v3/assert"
)

func TestFailedUploadNamesItsCause(t *testing.T) {
	for name, test := range map[string]struct {
		router http.HandlerFunc
		cause  string
	}{
		"no answer": {
			router: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			cause:  "EOF",
		},
		"an answer that breaks off": {
			router: func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "100") },
			cause:  "unexpected EOF",
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				test.router(w, r)
			}))
			defer server.Close()
			site, err := url.Parse(server.URL)
			assert.NilError(t, err)

			found := (&Doctor{site: site, web: server.Client()}).upload(t.Context())
			assert.Equal(t, found.Verdict, Fail)
			assert.Equal(t, found.Message, "An upload of 16 MiB is broken off: "+test.cause)
		})
	}
}
