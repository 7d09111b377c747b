package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
)

// newServer sets no limit on how long a request takes: uploads are large, and log streams quiet. Its requests end with ctx.
func newServer(ctx context.Context, handler http.Handler, tlsConfig *tls.Config, log *slog.Logger) *http.Server {
	server := &http.Server{
		Handler:           handler,
		TLSConfig:         tlsConfig.Clone(),
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: limits.ReadHeaderTimeout,
		IdleTimeout:       limits.IdleTimeout,
		MaxHeaderBytes:    limits.HeaderBytes,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnContext:       limits.WithConnection,
		ConnState:         limits.TrackState,
		// Routers' health checks would fill the log with failed handshakes.
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	server.Protocols.SetHTTP1(true) // Routers carry WebSockets over nothing else.
	return server
}

// acceptGRPC adds HTTP/2 for the callers that offer nothing else, as gRPC's clients do.
func acceptGRPC(server *http.Server) {
	if !allowsHTTP2(server.TLSConfig) {
		return
	}
	server.Protocols.SetHTTP2(true)
	server.TLSConfig.NextProtos = []string{"http/1.1", "h2"}
	server.HTTP2 = &http.HTTP2Config{
		MaxConcurrentStreams:          limits.CallsPerConnection,
		MaxReadFrameSize:              tunnel.BufferSize,
		MaxReceiveBufferPerStream:     limits.NarrowWindow,
		MaxReceiveBufferPerConnection: limits.ConnectionWindow,
	}
}

// allowsHTTP2 is false for a TLS profile without the ciphers that HTTP/2 demands. Go would not serve at all then.
func allowsHTTP2(config *tls.Config) bool {
	return config.CipherSuites == nil || config.MinVersion >= tls.VersionTLS13 ||
		slices.Contains(config.CipherSuites, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256) ||
		slices.Contains(config.CipherSuites, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256)
}

// servers are a proxy's listeners.
type servers struct {
	budget *limits.Budget
	// failed has room for the error of each server. It is read only until the proxy stops.
	failed chan error
	https  []*http.Server
	// relay is nil for a proxy without one.
	relay net.Listener
}

// serveHTTPS starts server at address. Connections that are not yet authorized can hold at most memory bytes.
// If sharedRelay is not nil, it serves on the same port.
func (s *servers) serveHTTPS(ctx context.Context, server *http.Server, address string, memory int64, sharedRelay *relay) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	s.https = append(s.https, server)
	listener = limits.NewListener(listener, memory)
	if sharedRelay != nil {
		listener = splitOffRelay(ctx, listener, *sharedRelay)
	}
	go func() { s.failed <- server.ServeTLS(listener, "", "") }()
	return nil
}

func (s *servers) serveRelay(ctx context.Context, r relay, address string, memory int64) (err error) {
	s.relay, err = new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	go tunnel.Accept(ctx, limits.NewListener(s.relay, memory), func(conn net.Conn) { r.serve(ctx, conn) })
	return nil
}

// serveUsers opens the ports for routers, for the relay's routes and for a load balancer.
func (s *servers) serveUsers(ctx context.Context, flags proxyconfig.Config, config Config, own *tls.Config, log *slog.Logger) error {
	memory := limits.Divide(flags.MemoryLimit)
	chain := NewHandler(config)
	clientRelay := relay{Config: config, profile: flags.TLS}
	var publicErr, relayErr error

	if flags.PublicListen != "" {
		memory.Connections /= 2
		public := newServer(ctx, withoutRouter(chain), own, log)
		public.TLSConfig.GetCertificate = followCertificate(flags, proxyconfig.PublicCertFile, proxyconfig.PublicKeyFile).get
		acceptGRPC(public)
		var sharedRelay *relay
		if flags.PublicRelay {
			sharedRelay = &clientRelay
		}
		publicErr = s.serveHTTPS(ctx, public, flags.PublicListen, memory.Connections, sharedRelay)
	}
	if flags.RelayListen != "" {
		relayErr = s.serveRelay(ctx, clientRelay, flags.RelayListen, memory.RelayConnections)
	}
	routed := newServer(ctx, chain, own, log)
	if config.TakesGRPC {
		acceptGRPC(routed)
	}
	routedErr := s.serveHTTPS(ctx, routed, flags.Listen, memory.Connections, nil)
	return errors.Join(publicErr, relayErr, routedErr)
}

// shutDown takes no more connections, and gives open answers, WebSockets and sessions the timeout to end. Then it calls cut.
func (s *servers) shutDown(timeout time.Duration, cut func()) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if s.relay != nil {
		_ = s.relay.Close()
	}
	for _, server := range s.https {
		_ = server.Shutdown(ctx) // It does not wait for WebSockets.
	}
	s.waitUntilIdle(ctx)
	cut()

	// The requests that were cut still have to write their audit lines.
	const auditTimeout = 2 * time.Second
	ctx, cancel = context.WithTimeout(context.Background(), auditTimeout)
	defer cancel()
	s.waitUntilIdle(ctx)
}

func (s *servers) waitUntilIdle(ctx context.Context) {
	isIdle := func(context.Context) (bool, error) { return s.budget.IsIdle(), nil }
	_ = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, isIdle)
}

// withoutRouter is for callers that come straight through a load balancer.
// It drops their X-Forwarded headers, since no router has set those.
func withoutRouter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Forwarded-") })
		next.ServeHTTP(w, r)
	})
}
