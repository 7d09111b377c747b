package admission

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"regexp"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/internal/shared/inuse"
)

const (
	// largeRequest is far above an ordinary pod or cluster. Decoding can take thirty times a request's size.
	largeRequest = 128 << 10
	// maxRequest holds two objects of the largest size that the API server takes.
	maxRequest = 7 << 20
	// The API server names the request and its namespace before the objects.
	headBytes  = 4 << 10
	maxTimeout = 10 * time.Second
)

var (
	uidField       = regexp.MustCompile(`"uid":"([^"]*)"`)
	namespaceField = regexp.MustCompile(`"namespace":"([^"]*)"`)
)

// gate makes requests take turns before their bodies are read. A request that runs out of time is
// refused, because the API server would admit an update that got no answer.
type gate struct {
	// Any pod can call the webhooks and claim any namespace, so turns also go by address.
	byNamespace, largeByAddress *inuse.Turns
}

func newGate() *gate {
	return &gate{byNamespace: inuse.NewTurns(math.MaxInt64), largeByAddress: inuse.NewTurns(2)}
}

func isLarge(r *http.Request) bool { return r.ContentLength < 0 || r.ContentLength > largeRequest }

// forLarge lets ordinary requests pass at once.
func (g *gate) forLarge(hook *admission.Webhook) http.Handler {
	gated := g.forAll(hook)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isLarge(r) {
			gated.ServeHTTP(w, r)
		} else {
			hook.ServeHTTP(w, r)
		}
	})
}

// forAll answers one request of each namespace at a time.
func (g *gate) forAll(hook *admission.Webhook) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		timeout, err := time.ParseDuration(r.URL.Query().Get("timeout"))
		if err != nil || timeout > maxTimeout {
			timeout = maxTimeout
		}
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(timeout))
		late := time.NewTimer(timeout * 3 / 4)
		defer late.Stop()
		body := bufio.NewReaderSize(http.MaxBytesReader(w, r.Body, maxRequest), headBytes)
		head, _ := body.Peek(headBytes)
		busy := busyResponse(types.UID(firstValue(uidField, head)))

		release, err := g.takeTurn(r, firstValue(namespaceField, head), timeout/2)
		if err != nil {
			_, _ = io.Copy(io.Discard, body) // Or the API server would see a broken connection, and not this answer.
			writeResponse(w, busy)
			return
		}
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(body).Decode(&review); err != nil || review.Request == nil {
			release()
			http.Error(w, "the body is no AdmissionReview", http.StatusBadRequest)
			return
		}
		answered := make(chan admission.Response, 1)
		go func() {
			defer release()
			answered <- hook.Handle(r.Context(), admission.Request{AdmissionRequest: *review.Request})
		}()
		select {
		case response := <-answered:
			writeResponse(w, response)
		case <-late.C:
			writeResponse(w, busy)
		}
	})
}

func (g *gate) takeTurn(r *http.Request, namespace string, patience time.Duration) (release func(), err error) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	releaseNamespace, err := g.byNamespace.Take(ctx, address+" "+namespace)
	if err != nil || !isLarge(r) {
		return releaseNamespace, err
	}
	releaseAddress, err := g.largeByAddress.Take(ctx, address)
	if err != nil {
		releaseNamespace()
		return nil, err
	}
	return func() {
		releaseAddress()
		releaseNamespace()
	}, nil
}

func firstValue(field *regexp.Regexp, text []byte) string {
	if match := field.FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

func busyResponse(uid types.UID) admission.Response {
	const message = "rayguard is busy with other Ray objects of this namespace, or with very large ones; try again in a moment"
	const retryAfterSeconds = 1
	refusal := apierrors.NewTooManyRequests(message, retryAfterSeconds)
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{UID: uid, Result: &refusal.ErrStatus}}
}

func writeResponse(w http.ResponseWriter, response admission.Response) {
	review := admissionv1.AdmissionReview{Response: &response.AdmissionResponse}
	review.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind("AdmissionReview"))
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(review); err != nil {
		slog.Debug("the API server has stopped waiting for an answer", "error", err)
	}
}

// OnlyHTTP1 is for the webhooks' listener. In HTTP/2, the unread body of a waiting request would hold up all others on its connection.
func OnlyHTTP1(config *tls.Config) { config.NextProtos = []string{"http/1.1"} }
