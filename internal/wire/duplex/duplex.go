// Package duplex forwards a request whose answer may start before its body has ended.
package duplex

import (
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"sync/atomic"
)

// Forward calls proxy.ServeHTTP in full duplex. Otherwise Go's server discards the rest of the body
// when the answer starts, and the receiver sees a clean end.
func Forward(proxy *httputil.ReverseProxy, w http.ResponseWriter, r *http.Request) {
	nothingLeftToRead := r.ContentLength == 0 || r.GetBody != nil
	if nothingLeftToRead || r.ProtoMajor > 1 { // HTTP/2 always works both ways at once.
		proxy.ServeHTTP(w, r)
		return
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // It fails only for a writer that is full duplex already.
	body := &upload{source: r.Body}
	request := *r
	request.Body = body
	proxy.ServeHTTP(answer{ResponseWriter: w, upload: body}, &request)
}

// upload remembers its end, because the transport may read once more after the server has closed the source.
type upload struct {
	source io.Reader
	ended  atomic.Bool
}

func (u *upload) Read(buffer []byte) (int, error) {
	if u.ended.Load() {
		return 0, io.EOF
	}
	count, err := u.source.Read(buffer)
	if errors.Is(err, io.EOF) {
		u.ended.Store(true)
	}
	return count, err
}

func (u *upload) Close() error { return nil }

type answer struct {
	http.ResponseWriter
	upload *upload
}

// WriteHeader gives up the connection if the body may never be read to its end. Its rest could be taken for the next request.
func (a answer) WriteHeader(status int) {
	if !a.upload.ended.Load() {
		a.Header().Set("Connection", "close")
	}
	a.ResponseWriter.WriteHeader(status)
}

func (a answer) Unwrap() http.ResponseWriter { return a.ResponseWriter }
