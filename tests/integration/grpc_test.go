package integration

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/keymaker"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// grpcEcho returns each message at once, and ends with a status when it gets the message "end". tests/e2e has a real client and Serve.
func grpcEcho(t *testing.T) int32 {
	server, port := harness.ServeApp(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		w.Header().Set("Caller", r.Header.Get("X-Forwarded-User")+r.Header.Get("Authorization")+r.URL.Path)
		for message, err := readMessage(r.Body); err == nil && message != "end"; message, err = readMessage(r.Body) {
			_, _ = w.Write(grpcFrame(message))
			_ = http.NewResponseController(w).Flush()
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "9")
	}))
	t.Cleanup(server.Close)
	return port
}

func grpcFrame(message string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
}

func readMessage(body io.Reader) (string, error) {
	start := make([]byte, 5)
	if _, err := io.ReadFull(body, start); err != nil {
		return "", err
	}
	message := make([]byte, binary.BigEndian.Uint32(start[1:]))
	_, err := io.ReadFull(body, message)
	return string(message), err
}

// grpcCall has sent one message, and keeps its sending half open.
type grpcCall struct {
	*http.Response
	sending io.Writer
}

func startCall(s *testenv.Env, transport http.RoundTripper, address, credential string) grpcCall {
	s.T.Helper()
	body, sending := io.Pipe()
	request, err := http.NewRequestWithContext(s.T.Context(), http.MethodPost, address+"/echo.Echo/Chat", body)
	s.Must(err)
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "Authorization": {"Bearer " + credential}}
	go func() { _, _ = sending.Write(grpcFrame("first")) }()
	response, err := transport.RoundTrip(request)
	s.Must(err)
	s.T.Cleanup(func() { _ = errors.Join(sending.Close(), response.Body.Close()) })
	return grpcCall{response, sending}
}

// chats goes both ways, and lets the server end the call while the client could still send.
func (c grpcCall) chats(t *testing.T) {
	t.Helper()
	large := strings.Repeat("x", 3<<20)
	for _, turn := range [][2]string{{"first", large}, {large, "end"}} {
		message, err := readMessage(c.Body)
		assert.Assert(t, err == nil && message == turn[0], "%v: %v", err, c.Header)
		go func() { _, _ = c.sending.Write(grpcFrame(turn[1])) }()
	}
	rest, err := io.ReadAll(c.Body)
	assert.NilError(t, err)
	assert.Equal(t, string(rest)+c.Trailer.Get("Grpc-Status"), "9")
}

func TestServesGRPCPort(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy(fixture.Ingress)
	cluster := s.Cluster("demo", fixture.Annotation(rayspec.AnnotationPublish, rayspec.ServeGRPCApp),
		fixture.HeadPorts(corev1.ContainerPort{Name: rayspec.ServeGRPCApp, ContainerPort: grpcEcho(t)}))
	runningHead(s, p, cluster)
	address, proxy := appsOf(s, cluster, 1).Apps[0].URL, p.proxyFor(s, echoHead{}, true)
	token := s.User("caller", appRole)
	caller{s, proxy, address}.gets(http.StatusUnsupportedMediaType, "GET", "/", token)

	http1 := proxy.HTTP.Transport.(*http.Transport)
	http2 := http1.Clone()
	http2.Protocols = new(http.Protocols)
	http2.Protocols.SetHTTP2(true)
	for _, transport := range []*http.Transport{http1, http2} {
		call := startCall(s, transport, address, token)
		call.chats(t)
		assert.Check(t, is.Regexp(`^system:serviceaccount:[^:]+:caller/echo.Echo/Chat$`, call.Header.Get("Caller")))

		refused := startCall(s, transport, address, accesskey.NewSecret("wrong"))
		assert.Check(t, refused.Header.Get("Grpc-Status") == "16" && strings.Contains(refused.Header.Get("Grpc-Message"), "mistyped"), refused.Header)
	}
	assert.Equal(t, startCall(s, http2, address, s.User("stranger")).Header.Get("Grpc-Status"), "7")

	local := &http.Transport{Protocols: tunnel.PlainHTTP2()}
	startCall(s, local, p.sidecar(s, proxy, "caller", "demo").DashboardURL, "").chats(t)
	assert.Equal(t, startCall(s, local, p.sidecar(s, proxy, "stranger", "demo").DashboardURL, "").Header.Get("Grpc-Status"), "7")

	user := p.pluginAs(t, s, appRole)
	var caFlag string
	user.Env, caFlag = router(s, p, proxy)
	port := harness.FreePort()
	plugin, err := user.Start("dashboard", "demo", caFlag, "--app=serve-grpc", fmt.Sprint("--port=", port))
	s.Must(err)
	defer plugin.Stop()
	s.Eventually(func() error { return testenv.Expect(plugin.Log(), strings.Contains(plugin.Log(), "Ctrl-C"), true) })
	startCall(s, local, "http://"+harness.Loopback(port), "").chats(t)

	// A router sends many callers over one connection. Revoking one leaves the others alone.
	keysWork(s)
	key := clusterKey(s, "acme", "demo", v1alpha1.KeyApp)
	secret, err := keymaker.Create(s.Ctx(), s.Client, key)
	s.Must(err)
	caller{s, proxy, address}.gets(http.StatusUnsupportedMediaType, "GET", "/", secret)
	revoked, other := startCall(s, http2, address, secret), startCall(s, http2, address, token)
	s.Delete(key)
	_, err = io.ReadAll(revoked.Body)
	assert.Check(t, err != nil)
	other.chats(t)
}
