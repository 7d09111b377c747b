package probe

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

func TestWhatAClientPortAnswersWithoutACertificate(t *testing.T) {
	serve := func(auth tls.ClientAuthType, maxVersion uint16) func(*httptest.Server) {
		return func(server *httptest.Server) {
			server.EnableHTTP2 = true
			server.TLS = &tls.Config{ClientAuth: auth, MaxVersion: maxVersion}
			server.StartTLS()
		}
	}
	for name, c := range map[string]struct {
		start func(*httptest.Server)
		want  v1alpha1.HeadTestResult
	}{
		"it demands a certificate":       {serve(tls.RequireAnyClientCert, tls.VersionTLS13), v1alpha1.HeadRefused},
		"it demands one under TLS 1.2":   {serve(tls.RequireAnyClientCert, tls.VersionTLS12), v1alpha1.HeadRefused},
		"it only asks for a certificate": {serve(tls.RequestClientCert, tls.VersionTLS13), v1alpha1.HeadAccepted},
		"it asks for none":               {serve(tls.NoClientCert, tls.VersionTLS13), v1alpha1.HeadAccepted},
		"it has no TLS": {func(server *httptest.Server) {
			server.Config.Protocols = new(http.Protocols)
			server.Config.Protocols.SetUnencryptedHTTP2(true)
			server.Start()
		}, v1alpha1.HeadAccepted},
		"it is no gRPC server": {(*httptest.Server).Start, ""},
		"nothing listens":      {(*httptest.Server).Close, ""},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.NotFoundHandler())
			server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
			defer server.Close()
			c.start(server)
			target := Target{Address: server.Listener.Addr().String()}
			if c.want == v1alpha1.HeadRefused {
				assert.Equal(t, tryWithoutCertificate(t.Context(), target), v1alpha1.HeadTestResult(""), "another CA's server, such as a mesh's sidecar, shows nothing")
				target.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
			}
			assert.Equal(t, tryWithoutCertificate(t.Context(), target), c.want)
		})
	}
}

func TestTestIsRepeatedUntilItShowsSomethingOrRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries atomic.Int32
		tester := newTester(0, func(context.Context, Target) bool { return tries.Add(1) == 7 })
		cluster := types.NamespacedName{Name: "demo"}
		resultOf := func(target Target) bool {
			tester.Want(cluster, target)
			time.Sleep(time.Hour) // The bubble's clock.
			return tester.Result(cluster, target.Pod)
		}
		assert.Assert(t, !resultOf(Target{Pod: "bounded", Attempts: 2}))
		assert.Equal(t, tries.Load(), int32(2))
		assert.Assert(t, resultOf(Target{Pod: "unbounded"}))
		assert.Equal(t, tries.Load(), int32(7))
	})
}
