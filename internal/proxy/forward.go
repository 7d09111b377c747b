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

	"golang.org/x/text/transform"

	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/webguard"
)

// The limits that docs/reference/limits.md states.
const (
	maxBodyBytes           = 1 << 30
	maxHeaderBytes         = 64 << 10
	maxHeaderFields        = 200
	maxResponseHeaderBytes = 16 << 10
	dialTimeout            = 5 * time.Second
	// Long enough for Ray to take a profile, or to wait for a job's agent.
	responseHeaderTimeout = 6 * time.Minute
)

const rayAuthorization = "X-Ray-Authorization"

func newTransport(dial func(ctx context.Context, network, address string) (net.Conn, error)) http.RoundTripper {
	return webguard.Transport{CacheControl: "private, no-cache", Next: &http.Transport{
		DialContext:            dial,
		ResponseHeaderTimeout:  responseHeaderTimeout,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
		MaxIdleConns:           1024,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        30 * time.Second,
		DisableCompression:     true,
	}}
}

type backendKey struct{}

// dialWithTLS connects to the dashboard of the backend in ctx. Its last argument is a poolName.
func dialWithTLS(ctx context.Context, _, _ string) (net.Conn, error) {
	backend := ctx.Value(backendKey{}).(*Backend)
	return ClientPort{Address: backend.Address, TLS: true, Identity: backend.Client.Identity}.dial(ctx)
}

// poolName takes the place of an address, so that a verified connection serves no other cluster that is later found there.
func poolName(backend Backend) string {
	return hex.EncodeToString([]byte(backend.cluster() + " " + backend.UID + " " + backend.Address))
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
	limit, overLimit := int64(maxBodyBytes), tooLargePage
	if submits {
		slots, limit, overLimit = submissionSlots(c.r), maxSubmissionBytes, tooLargeSubmissionPage
	}
	switch {
	case c.r.ContentLength > limit:
		h.refuse(c, resultBadRequest, overLimit)
		return
	case c.backend.JobEnd != nil && c.backend.Address != "" && c.r.URL.RequestURI() == "/" && wantsHTML(c.r):
		h.refuse(c, resultAllowed, endedPage(c.backend))
		return
	case c.backend.Address == "":
		h.refuse(c, resultHeadDown, downPage(c.backend))
		return
	case !h.slots.acquire(c.backend, slots):
		h.refuse(c, resultThrottled, busyPage)
		return
	}
	defer h.slots.release(c.backend, slots)
	keepOpen(ctx)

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
	if c.masksEnv = h.HideSecrets && c.verb == verbRead && !matchesAny(unmaskedRoutes, c.r); c.masksEnv {
		c.masksEnv = h.authorize(ctx, c.user, c.backend, verbWrite) != nil // Also when the API server does not answer.
	}
	h.pass(c, request, transport, c.rewrite, func(response *http.Response) {
		if matchesAny(commandLineRoutes, c.r) {
			mask(response, &flagMask{flag: passwordFlag})
		}
		if c.masksEnv {
			mask(response, transform.Chain(&flagMask{flag: runtimeEnvFlag}, &envMask{}))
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
				h.refuse(c, resultBadRequest, tooLargeForAppPage)
			case tooLarge:
				h.refuse(c, resultBadRequest, tooLargePage)
			case errors.Is(err, errHeadCertificate):
				h.refuse(c, resultHeadDown, staleHeadPage(c.backend))
			case request.Context().Err() != nil:
				h.refuse(c, resultInterrupted, downPage(c.backend))
			default:
				h.refuse(c, resultHeadDown, downPage(c.backend))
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
