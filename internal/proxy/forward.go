package proxy

import (
	"context"
	"encoding/hex"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"github.com/rayguard/rayguard/internal/limits"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/mask"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/webguard"
)

const rayAuthorization = "X-Ray-Authorization"

func newTransport(dial func(ctx context.Context, network, address string) (net.Conn, error)) http.RoundTripper {
	return webguard.Transport{CacheControl: "private, no-cache", Next: &http.Transport{
		DialContext:            dial,
		ResponseHeaderTimeout:  limits.AnswerTimeout,
		MaxResponseHeaderBytes: limits.ResponseHeaderBytes,
		MaxIdleConns:           1024,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        30 * time.Second,
		DisableCompression:     true,
	}}
}

type backendKey struct{}

// dialWithTLS connects to the dashboard of the backend in ctx. Its last argument is a poolName.
func dialWithTLS(ctx context.Context, _, _ string) (net.Conn, error) {
	backend := ctx.Value(backendKey{}).(*directory.Backend)
	return dialHead(ctx, directory.ClientPort{Address: backend.Address, TLS: true, Identity: backend.Client.Identity})
}

// poolName takes the place of an address, so that a verified connection serves no other cluster that is later found there.
func poolName(backend directory.Backend) string {
	return hex.EncodeToString([]byte(backend.Cluster() + " " + backend.UID + " " + backend.Address))
}

type (
	bufferPool struct{ buffers sync.Pool }
	copyBuffer = [32 << 10]byte
)

// Get implements httputil.BufferPool.
func (b *bufferPool) Get() []byte {
	if buffer, ok := b.buffers.Get().(*copyBuffer); ok {
		return buffer[:]
	}
	return new(copyBuffer)[:]
}

// Put implements httputil.BufferPool.
func (b *bufferPool) Put(buffer []byte) { b.buffers.Put((*copyBuffer)(buffer)) }

func (h *Handler) forward(ctx context.Context, c *call) {
	submits, slots := isSubmission(c.r), 1
	limit, overLimit := int64(limits.BodyBytes), page.TooLarge
	if submits {
		slots, limit, overLimit = submissionSlots(c.r), limits.SubmissionBytes, page.TooLargeSubmission
	}
	switch {
	case c.r.ContentLength > limit:
		h.refuse(c, resultBadRequest, overLimit)
		return
	case c.backend.JobEnd != nil && c.backend.Address != "" && c.r.URL.RequestURI() == "/" && page.WantsHTML(c.r):
		h.refuse(c, resultAllowed, page.Ended(c.backend))
		return
	case c.backend.Address == "":
		h.refuse(c, resultHeadDown, page.Down(c.backend))
		return
	case !h.slots.acquire(c.backend, slots):
		h.refuse(c, resultThrottled, page.Busy)
		return
	}
	defer h.slots.release(c.backend, slots)
	limits.KeepOpen(ctx)

	request := c.r.WithContext(ctx)
	if request.ContentLength < 0 {
		request.Body = http.MaxBytesReader(c.w, request.Body, limit)
	}
	if submits && !h.stamp(c, request) {
		return
	}
	transport := h.transport
	if c.backend.TLS {
		transport, request = h.tlsTransport, request.WithContext(context.WithValue(ctx, backendKey{}, &c.backend))
	}
	if c.masksEnv = h.HideSecrets && c.verb == directory.VerbRead && !matchesAny(unmaskedRoutes, c.r); c.masksEnv {
		c.masksEnv = h.authorize(ctx, c.user, c.backend, directory.VerbWrite) != nil // Also when the API server does not answer.
	}
	h.pass(c, request, transport, c.rewrite, func(response *http.Response) {
		if matchesAny(commandLineRoutes, c.r) {
			mask.Passwords(response)
		}
		if c.masksEnv {
			mask.RuntimeEnvs(response)
		}
		if submits {
			c.noteSubmissionID(response)
		}
	})
}

// pass sends an allowed request on, and records what came of it. inspect may be nil.
func (h *Handler) pass(c *call, request *http.Request, transport http.RoundTripper, rewrite func(*httputil.ProxyRequest), inspect func(*http.Response)) {
	(&httputil.ReverseProxy{
		Transport:  transport,
		BufferPool: &h.buffers,
		Rewrite:    rewrite,
		ModifyResponse: func(response *http.Response) error {
			if inspect != nil {
				inspect(response)
			}
			response.Header.Set(proxyconfig.HeaderResult, string(resultAllowed))
			h.record(c, resultAllowed, response.StatusCode)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			_, tooLarge := errors.AsType[*http.MaxBytesError](err)
			switch {
			case tooLarge && c.backend.App != nil:
				h.refuse(c, resultBadRequest, page.TooLargeForApp)
			case tooLarge:
				h.refuse(c, resultBadRequest, page.TooLarge)
			case errors.Is(err, errHeadCertificate):
				h.refuse(c, resultHeadDown, page.StaleHead(c.backend))
			case request.Context().Err() != nil:
				h.refuse(c, resultInterrupted, page.Down(c.backend))
			default:
				h.refuse(c, resultHeadDown, page.Down(c.backend))
			}
		},
	}).ServeHTTP(c.w, request)
}

func (c *call) rewrite(request *httputil.ProxyRequest) {
	out := request.Out
	out.URL.Scheme, out.URL.Host, out.URL.User, out.Trailer = "http", c.backend.Address, nil, nil
	if c.backend.TLS {
		out.URL.Host = poolName(c.backend)
	}
	c.backend.Headers.Filter(out.Header)
	if c.masksEnv || matchesAny(commandLineRoutes, c.r) { // The answer must come whole and uncompressed, to be masked.
		out.Header.Del("Accept-Encoding")
		out.Header.Del("Range")
	}
	callersOwn := request.In.Header.Get(rayAuthorization)
	switch {
	case c.backend.RayToken != "":
		out.Header.Set(rayAuthorization, "Bearer "+c.backend.RayToken)
	case callersOwn != "" && (c.token == "" || !strings.Contains(callersOwn, c.token)):
		// A cluster may set up Ray's token mode by hand. Its users then bring that token.
		out.Header.Set(rayAuthorization, callersOwn)
	}
}
