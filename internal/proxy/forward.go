package proxy

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/wire/duplex"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

var errNoRoom = errors.New("the proxy is short of memory")

// upstream is how one kind of destination is spoken to.
type upstream struct {
	transport http.RoundTripper
	rewrite   func(*httputil.ProxyRequest)
	// inspect may be nil. It may change the answer.
	inspect  func(*http.Response)
	tooLarge page.Page
}

// forwarder is what the dashboard and the published ports have in common.
type forwarder struct{ pingAfter time.Duration }

// forward sends request on in place of the caller's own, and records what came of it.
func (f forwarder) forward(w http.ResponseWriter, call authorized, request *http.Request, entry audit.Entry, to upstream) {
	if request.ContentLength != 0 && request.GetBody == nil {
		request.Body = watchedBody{ReadCloser: request.Body, afterRead: func(int, error) { call.presence.Sent() }}
	}
	if isWebSocket(request) {
		w = pingingWriter{ResponseWriter: w, after: f.pingAfter}
	}
	recorded := false
	duplex.Forward(&httputil.ReverseProxy{
		Transport:  to.transport,
		BufferPool: &buffers,
		ErrorLog:   quiet,
		Rewrite:    to.rewrite,
		ModifyResponse: func(response *http.Response) error {
			if extra := limits.HeaderCost(response.Header) - limits.UsualHeaderCost; extra > 0 && !call.ticket.Grow(extra) {
				return errNoRoom
			}
			if to.inspect != nil {
				to.inspect(response)
			}
			if response.StatusCode == http.StatusSwitchingProtocols {
				agreeOnProtocol(call.r, response.Header)
			} else {
				response.Body = watchedBody{ReadCloser: response.Body, afterRead: func(int, error) { call.presence.Answered() }}
			}
			if call.fromAllowedOrigin {
				removeCORSHeaders(response.Header)
			}
			if call.mount != "" {
				keepRedirectBelow(call.mount, call.r, response.Header)
			} else {
				keepRedirectOnHTTPS(call.r, response.Header)
			}
			response.Header[proxyconfig.HeaderResult] = []string{string(audit.Allowed)}
			call.audit.Record(entry, audit.Allowed, response.StatusCode)
			recorded = true
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			result, answer := failurePage(call, err, to.tooLarge)
			if !recorded { // A switch of protocols can fail after that.
				call.audit.Record(entry, result, answer.Status)
			}
			if result == audit.Interrupted {
				call.presence.Cut()
			} else {
				call.answer(w, result, answer)
			}
		},
	}, w, request)
}

func failurePage(call authorized, err error, tooLarge page.Page) (audit.Result, page.Page) {
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case isTooLarge:
		return audit.BadRequest, tooLarge
	case call.r.Context().Err() != nil:
		return audit.Interrupted, page.Page{}
	case errors.Is(err, errNoRoom):
		return audit.Throttled, page.Busy
	case errors.Is(err, errHeadCertificate):
		return audit.HeadDown, page.StaleHead(call.backend)
	case headersTooLarge.MatchString(err.Error()):
		return audit.HeadDown, page.AnswerHeadersTooLarge
	case strings.Contains(err.Error(), "malformed"):
		return audit.HeadDown, page.NotHTTP
	default:
		return audit.HeadDown, page.Down(call.backend)
	}
}

// headersTooLarge has net/http's words for HTTP/1 and HTTP/2. It exports neither error.
var headersTooLarge = regexp.MustCompile(`response headers exceeded|header list larger than`)

// outgoing returns a copy of the caller's request whose body ends at limit.
func outgoing(w http.ResponseWriter, call authorized, limit int64) *http.Request {
	request := *call.r
	if request.ContentLength < 0 {
		request.Body = http.MaxBytesReader(w, request.Body, limit)
	}
	return &request
}

// setBody gives a request a body that is in memory.
func setBody(request *http.Request, body []byte) {
	request.ContentLength = int64(len(body))
	request.TransferEncoding = nil
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request.Body, _ = request.GetBody()
}

// watchedBody reports the result of each read.
type watchedBody struct {
	io.ReadCloser
	afterRead func(count int, err error)
}

func (b watchedBody) Read(buffer []byte) (int, error) {
	count, err := b.ReadCloser.Read(buffer)
	b.afterRead(count, err)
	return count, err
}

// quiet keeps a tenant's broken answers out of the log.
var quiet = log.New(io.Discard, "", 0)

var buffers bufferPool

type bufferPool struct{ free sync.Pool }

// copyBuffer is held for as long as an answer lasts. One TLS record takes no more.
type copyBuffer = [16 << 10]byte

// Get implements httputil.BufferPool.
func (b *bufferPool) Get() []byte {
	if buffer, ok := b.free.Get().(*copyBuffer); ok {
		return buffer[:]
	}
	return new(copyBuffer)[:]
}

// Put implements httputil.BufferPool.
func (b *bufferPool) Put(buffer []byte) { b.free.Put((*copyBuffer)(buffer)) }
