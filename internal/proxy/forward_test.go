package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/secrets/pki"
)

// The same address is given for two clusters, as after a pod's address was reused.
func TestConnectionToOneHeadServesNoOtherCluster(t *testing.T) {
	key, err := pki.KeepKey(nil)
	assert.NilError(t, err)
	backends, head := map[string]*directory.Backend{}, httptest.NewUnstartedServer(http.HandlerFunc(answers))
	for _, name := range []string{"other", "own"} {
		ca, err := pki.NewAuthority(pki.ClusterCAName, time.Now(), time.Hour)
		assert.NilError(t, err)
		leaf, leafErr := ca.Issue(pki.Request{CommonName: pki.PodName, Hosts: []string{"localhost"}}, time.Now())
		identity, identityErr := ca.Identity(key, nil)
		pair, pairErr := tls.X509KeyPair(leaf.CertPEM, leaf.KeyPEM)
		assert.NilError(t, errors.Join(leafErr, identityErr, pairErr))
		head.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{}}
		backends[name] = &directory.Backend{Name: name, Address: head.Listener.Addr().String(), Client: directory.ClientPort{Identity: func() (pki.Identity, []byte) { return identity, key }}}
	}
	head.StartTLS()
	defer head.Close()
	transport := newTransport(dialWithTLS)
	get := func(name string) error {
		request, _ := http.NewRequestWithContext(context.WithValue(t.Context(), backendKey{}, backends[name]), http.MethodGet, "http://"+poolName(*backends[name]), nil)
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	assert.NilError(t, get("own"))
	assert.ErrorIs(t, get("other"), errHeadCertificate)
}

func TestPodThatRefusesTheConnectionCostsNoRequest(t *testing.T) {
	pod := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	defer pod.Close()
	transport := anyEndpoint{next: newAppTransport(), endpoints: []string{"127.0.0.1:0", pod.Listener.Addr().String()}}
	for range 20 {
		body, writer := io.Pipe()
		go func() { _, _ = io.WriteString(writer, "prompt"); _ = writer.Close() }()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://app/", body)
		response, err := transport.RoundTrip(request)
		assert.NilError(t, err)
		echo, _ := io.ReadAll(response.Body)
		assert.NilError(t, response.Body.Close())
		assert.Equal(t, string(echo), "prompt")
	}
}

func TestAppThatAnswersFirstStillGetsTheWholeBody(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		control := http.NewResponseController(w)
		assert.Check(t, errors.Join(control.EnableFullDuplex(), control.Flush()))
		count, err := io.Copy(io.Discard, request.Body)
		_, _ = fmt.Fprint(w, count, err)
	})
	body, sender := io.Pipe()
	go func() { _, _ = sender.Write(make([]byte, 1000)) }()
	response, err := http.DefaultClient.Do(r.request(t, http.MethodPost, "app", "good", body))
	assert.NilError(t, err)
	defer response.Body.Close()
	_, err = sender.Write(make([]byte, 99_000))
	assert.NilError(t, errors.Join(err, sender.Close()))
	answer, err := io.ReadAll(response.Body)
	assert.NilError(t, err)
	assert.Equal(t, string(answer), "100000 <nil>")
}

func TestPostIsNotRepeated(t *testing.T) {
	for _, body := range []string{"", "prompt"} {
		var arrivals atomic.Int32
		r := newRig(t, func(_ http.ResponseWriter, request *http.Request) {
			if request.Header.Get("Idempotency-Key") == "1" {
				arrivals.Add(1)
				panic(http.ErrAbortHandler)
			}
		})
		r.get(t, "app", "good") // Go repeats a request only if its connection was used before.
		request := r.request(t, http.MethodPost, "app", "good", strings.NewReader(body))
		request.Header.Set("Idempotency-Key", "1")
		response, err := http.DefaultClient.Do(request)
		assert.NilError(t, err)
		assert.NilError(t, response.Body.Close())
		assert.Equal(t, response.StatusCode, http.StatusServiceUnavailable)
		assert.Equal(t, arrivals.Load(), int32(1))
	}
}

func TestCallerThatClosesItsSendingHalfGetsItsAnswer(t *testing.T) {
	r := newRig(t, answers)
	for i := range 20 { // Each new token takes reviews, by when the proxy has seen the end.
		conn := r.dial(t, "POST /", "app", fmt.Sprint("good-", i), "Content-Length: 0")
		assert.NilError(t, conn.CloseWrite())
		assert.Equal(t, statusOn(t, conn), http.StatusOK)
	}
}

func TestAnswerThatCannotBePassedOnNamesItsCause(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/large" {
			w.Header().Set("X-Trace", strings.Repeat("x", 20<<10))
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "SSH-2.0\r\n")
			_ = conn.Close()
		}
	})
	for path, cause := range map[string]string{"large": "more than 16 KiB of headers", "other": "not in plain HTTP/1.1"} {
		response, err := http.DefaultClient.Do(r.request(t, http.MethodGet, "app/"+path, "good", nil))
		assert.NilError(t, err)
		text, err := io.ReadAll(response.Body)
		assert.NilError(t, errors.Join(err, response.Body.Close()))
		assert.Check(t, is.Equal(response.StatusCode, http.StatusBadGateway))
		assert.Check(t, is.Contains(string(text), cause))
	}
}
