package harness

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/rayguard/rayguard/internal/wire/tunnel"
)

// ServeApp serves handler on loopback, at a port that can be published: one below those that Ray gives its workers.
func ServeApp(handler http.Handler) (*httptest.Server, int32) {
	for port := int32(7100); port < 8000; port++ {
		if listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", Loopback(int(port))); err == nil {
			server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, Protocols: tunnel.PlainHTTP2()}}
			server.Config.Protocols.SetHTTP1(true)
			server.Start()
			return server, port
		}
	}
	panic("no port from 7100 to 7999 is free")
}
