package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"
)

// The limits that docs/access.md states.
const (
	maxOpenPerCluster = 256
	maxBodyBytes      = 1 << 30
	maxHeaderBytes    = 64 << 10
	dialTimeout       = 5 * time.Second
	// Long enough for Ray to take a profile, or to wait for a job's agent.
	responseHeaderTimeout = 6 * time.Minute
)

const rayAuthorization = "X-Ray-Authorization"

// forwardedHeaders is all that Ray gets. A list of what may pass keeps out every
// credential and every forwarding or identity header, also those we never heard of.
var forwardedHeaders = headerSet(`
	Accept Accept-Encoding Accept-Language Cache-Control Pragma Range Te Expect Connection Upgrade
	Content-Type Content-Length Content-Encoding If-Match If-None-Match If-Modified-Since If-Range
	Sec-Websocket-Key Sec-Websocket-Version Sec-Websocket-Extensions Traceparent Tracestate
	` + /* Ray's own guard against browsers reads these: */ `
	Origin Referer User-Agent Sec-Fetch-Site Sec-Fetch-Mode Sec-Fetch-Dest Sec-Fetch-User
	Access-Control-Request-Method Access-Control-Request-Headers`)

func headerSet(list string) map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(list) {
		set[name] = true
	}
	return set
}

// backends holds what requests to Ray share. The zero value is ready.
type backends struct {
	once      sync.Once
	transport *http.Transport
	buffers   sync.Pool

	mu   sync.Mutex
	open map[string]int
}

type copyBuffer = [32 << 10]byte

func (b *backends) init() {
	b.open = map[string]int{}
	b.transport = &http.Transport{
		DialContext:            (&net.Dialer{Timeout: dialTimeout}).DialContext,
		ResponseHeaderTimeout:  responseHeaderTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		MaxIdleConns:           1024,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        30 * time.Second,
		DisableCompression:     true,
	}
}

// Get implements httputil.BufferPool.
func (b *backends) Get() []byte {
	if buffer, ok := b.buffers.Get().(*copyBuffer); ok {
		return buffer[:]
	}
	return new(copyBuffer)[:]
}

// Put implements httputil.BufferPool.
func (b *backends) Put(buffer []byte) { b.buffers.Put((*copyBuffer)(buffer)) }

// acquire takes one of a cluster's slots, so that a head that never answers holds up only its own users.
func (b *backends) acquire(cluster string) bool {
	b.once.Do(b.init)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open[cluster] >= maxOpenPerCluster {
		return false
	}
	b.open[cluster]++
	return true
}

func (b *backends) release(cluster string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open[cluster]--; b.open[cluster] == 0 {
		delete(b.open, cluster)
	}
}

func (h *Handler) forward(ctx context.Context, c *call) {
	cluster := c.target.cluster()
	switch {
	case c.r.ContentLength > maxBodyBytes:
		h.refuse(c, resultBadRequest, tooLargePage)
		return
	case c.target.Upstream == "":
		h.refuse(c, resultHeadDown, headDownPage(c.target))
		return
	case !h.backends.acquire(cluster):
		h.refuse(c, resultThrottled, busyPage)
		return
	}
	defer h.backends.release(cluster)

	request := c.r.WithContext(ctx)
	if request.ContentLength < 0 {
		request.Body = http.MaxBytesReader(c.w, request.Body, maxBodyBytes)
	}
	(&httputil.ReverseProxy{
		Transport:  h.backends.transport,
		BufferPool: &h.backends,
		Rewrite:    c.rewrite,
		ModifyResponse: func(response *http.Response) error {
			protectOrigin(response.Header)
			h.record(c, resultAllowed, response.StatusCode)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
				h.refuse(c, resultBadRequest, tooLargePage)
			} else if ctx.Err() != nil {
				h.refuse(c, resultInterrupted, headDownPage(c.target))
			} else {
				h.refuse(c, resultHeadDown, headDownPage(c.target))
			}
		},
	}).ServeHTTP(c.w, request)
}

func (c *call) rewrite(request *httputil.ProxyRequest) {
	out := request.Out
	out.URL.Scheme, out.URL.Host, out.URL.User, out.Trailer = "http", c.target.Upstream, nil, nil
	for name := range out.Header {
		if !forwardedHeaders[name] {
			delete(out.Header, name)
		}
	}
	callersOwn := request.In.Header.Get(rayAuthorization)
	switch {
	case c.target.RayToken != "":
		out.Header.Set(rayAuthorization, "Bearer "+c.target.RayToken)
	case callersOwn != "" && (c.token == "" || !strings.Contains(callersOwn, c.token)):
		// A cluster may set up Ray's token mode by hand. Its users then bring that token.
		out.Header.Set(rayAuthorization, callersOwn)
	}
}

// protectOrigin keeps Ray, which runs users' code, away from our cookies.
func protectOrigin(header http.Header) {
	for _, name := range [...]string{"Set-Cookie", "Clear-Site-Data", "Service-Worker-Allowed", "Access-Control-Allow-Credentials"} {
		delete(header, name)
	}
	header["X-Frame-Options"] = []string{"SAMEORIGIN"}
}
