package proxy

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/prometheus/client_golang/prometheus"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/poll"
	authnv1 "k8s.io/api/authentication/v1"
	authzv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/keys"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// rig has a clock that tests move, to show what depends on time. tests/integration has the real API server.
type rig struct {
	clock           *clocktesting.FakeClock
	url             string
	reviews         atomic.Int32
	revoked, broken atomic.Bool
	// tokenRefused makes every token invalid that does not end in -fresh.
	tokenRefused atomic.Bool
	// authenticatorDown fails each TokenReview in the way of an API server that is itself up.
	authenticatorDown atomic.Bool
	// hangs keeps each review open until the proxy gives it up. hanging counts those.
	hangs         atomic.Bool
	hanging       atomic.Int32
	accessReviews atomic.Int32
	log           logBuffer
	config        Config
	metrics       *prometheus.Registry
	// keys holds a *keys.Key by name.
	keys sync.Map
	// revocation is everyone's.
	revocation atomic.Pointer[v1alpha1.RayAccessRevocation]
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) count(part string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.text.String(), part)
}

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	var review authnv1.TokenReview
	switch {
	case r.hangs.Load():
		r.hanging.Add(1)
		defer r.hanging.Add(-1)
		_, _ = io.Copy(io.Discard, request.Body)
		<-request.Context().Done()
	case r.authenticatorDown.Load() && strings.HasSuffix(request.URL.Path, "tokenreviews"):
		review.Status.Error = `[invalid bearer token, Post "https://auth.example/": dial tcp 192.0.2.1:443: connect: connection refused]`
		_ = json.NewEncoder(w).Encode(review)
	case r.broken.Load():
		w.WriteHeader(http.StatusInternalServerError)
	case strings.HasSuffix(request.URL.Path, "tokenreviews"):
		r.reviews.Add(1)
		_ = json.NewDecoder(request.Body).Decode(&review)
		user, isFresh := strings.CutSuffix(review.Spec.Token, "-fresh")
		review.Status = authnv1.TokenReviewStatus{Authenticated: isFresh || (!r.tokenRefused.Load() && !strings.HasPrefix(user, "bad")), User: authnv1.UserInfo{Username: user}}
		_ = json.NewEncoder(w).Encode(review)
	default:
		r.accessReviews.Add(1)
		var access authzv1.SubjectAccessReview
		_ = json.NewDecoder(request.Body).Decode(&access)
		user := access.Spec.User
		access.Status.Allowed = !r.revoked.Load() && user != "stranger" && (user != "member" || len(access.Spec.Groups) > 0) && (user != "owners-user" || access.Spec.ResourceAttributes.Resource == "rayservices") && (user != "viewer" || access.Spec.ResourceAttributes.Verb == "get")
		_ = json.NewEncoder(w).Encode(access)
	}
}

func (r *rig) Find(_ context.Context, _, name string, _ func() bool) (*keys.Key, error) {
	stored, _ := r.keys.Load(name)
	key, _ := stored.(*keys.Key)
	return key, nil
}

func (r *rig) IsStalled() bool { return false }

type everyHost struct {
	directory.Directory
	head         *httptest.Server
	showsSecrets bool
}

func (d everyHost) Lookup(host string) (directory.Backend, bool) {
	backend := directory.DashboardOf("team", host, "rayservices/chat")
	backend.ShowsSecrets = d.showsSecrets
	backend.Address = d.head.Listener.Addr().String()
	backend.Client = directory.ClientPort{Served: true, Address: backend.Address}
	if host == "app" {
		backend.App = &directory.App{Name: "serve", Published: []string{"serve"}, Endpoints: []string{backend.Address}, Origins: []string{"https://chat.example"}}
		backend.Right.Subresource = directory.SubresourceApps
	}
	return backend, true
}

func (d everyHost) LookupTarget(target names.Target) (directory.Backend, bool) {
	return d.Lookup(target.Name)
}

func (d everyHost) LookupApp(names.Target, string) (directory.Backend, bool) { return d.Lookup("app") }

type rigOptions struct {
	Config
	auth.Options
	hidesSecrets bool
}

// newRig serves each cluster under the host of its name, a published port under the host app, and all of them under the host internal.
func newRig(t *testing.T, ray http.HandlerFunc, edits ...func(*rigOptions)) *rig {
	t.Helper()
	r := &rig{clock: clocktesting.NewFakeClock(time.Now()), metrics: prometheus.NewRegistry()}
	api, head := httptest.NewServer(r), httptest.NewServer(ray)
	options := rigOptions{Config: Config{
		InternalHosts: []string{"internal"},
		Budget:        limits.NewBudget(32 << 20),
		Audit:         audit.New(slog.New(slog.NewJSONHandler(&r.log, nil)), r.clock, prometheus.NewRegistry()),
		Usage:         audit.NewUsage(r.clock, r.metrics),
		Keys:          r,
		Revocations: func(context.Context, cache.ObjectName) (*v1alpha1.RayAccessRevocation, error) {
			return r.revocation.Load(), nil
		},
		Clock:     r.clock,
		PingAfter: time.Hour,
	}}
	for _, edit := range edits {
		edit(&options)
	}
	options.Directory = everyHost{head: head, showsSecrets: !options.hidesSecrets}
	var err error
	options.Reviewer, err = auth.New(&rest.Config{Host: api.URL, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}, r.clock, options.Options)
	assert.NilError(t, err)
	r.config = options.Config
	front := httptest.NewUnstartedServer(nil)
	front.Config = newServer(t.Context(), NewHandler(r.config), nil, slog.Default())
	front.Listener = limits.NewListener(front.Listener, 64<<20)
	front.Start()
	r.url = front.URL
	for _, server := range []*httptest.Server{api, head, front} {
		t.Cleanup(server.Close)
	}
	return r
}

// request is for HOST/PATH.
func (r *rig) request(t *testing.T, method, target, token string, body io.Reader) *http.Request {
	host, path, _ := strings.Cut(target, "/")
	request, _ := http.NewRequestWithContext(t.Context(), method, r.url+"/"+path, body)
	request.Host = host
	request.Header.Set("Authorization", "Bearer "+token)
	return request
}

// dial sends the start of a request, whose headers are in lines.
func (r *rig) dial(t *testing.T, start, host, token string, lines ...string) *net.TCPConn {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(r.url, "http://"))
	assert.NilError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	lines = append([]string{start + " HTTP/1.1", "Host: " + host, "Authorization: Bearer " + token}, lines...)
	_, err = io.WriteString(conn, strings.Join(lines, "\r\n")+"\r\n\r\n")
	assert.NilError(t, err)
	return conn.(*net.TCPConn)
}

func statusOn(t *testing.T, conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // Its connection stays open.
	assert.NilError(t, err)
	return response.StatusCode
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	poll.WaitOn(t, func(poll.LogT) poll.Result {
		if holds() {
			return poll.Success()
		}
		return poll.Continue("waiting until %s", what)
	}, poll.WithDelay(time.Millisecond), poll.WithTimeout(time.Minute))
}

// quietSocket accepts a WebSocket, and answers only its pings.
func quietSocket(w http.ResponseWriter, request *http.Request) {
	conn, err := websocket.Accept(w, request, nil)
	for err == nil {
		_, _, err = conn.Read(request.Context())
	}
}

func (r *rig) get(t *testing.T, target, token string, forwardedFor ...string) int {
	request := r.request(t, http.MethodGet, target, token, nil)
	request.Header["X-Forwarded-For"] = forwardedFor
	response, err := http.DefaultClient.Do(request)
	if !assert.Check(t, err) {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func answers(http.ResponseWriter, *http.Request) {}
