package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/rayguard/rayguard/internal/wire/connector"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
	"github.com/rayguard/rayguard/tests/harness"
)

const (
	roundTrip = 50 * time.Millisecond
	// tcpWindow is the most that Linux has in flight by default.
	tcpWindow = 4 << 20
)

// measureDistantUpload sends one large gRPC-like message through the tunnel of a far proxy, with and without Ray's token mode.
func measureDistantUpload(ctx context.Context) error {
	head := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	head.Config.Protocols = tunnel.PlainHTTP2()
	head.Config.HTTP2 = tunnel.HTTP2Limits(16 << 20) // As wide as gRPC makes it on such a link.
	head.Start()
	defer head.Close()
	return withDedicatedProxy(ctx, func(f *fleet, deployment *appsv1.Deployment, token string) error {
		var seconds []float64
		for _, rayToken := range []string{"", "token"} {
			proxy, err := f.RunProxy(ctx, f.Config, deployment, func(config *proxyconfig.Config) {
				config.ClientUpstream = head.Listener.Addr().String()
				config.ClientTLS = false
			})
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(proxy.SecretsDir, proxyconfig.RayTokenFile), []byte(rayToken), 0o600); err != nil {
				return err
			}
			took, err := timeUpload(ctx, proxy, token)
			if err != nil {
				return err
			}
			seconds = append(seconds, took.Seconds())
		}
		summary.add("MiB a second of a ray:// upload at a round trip of 50 ms", largeMessage/seconds[0]/(1<<20))
		summary.add("the same in Ray's token mode, in per cent", 100*seconds[0]/seconds[1])
		return nil
	})
}

func timeUpload(ctx context.Context, proxy *harness.Proxy, token string) (time.Duration, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	far := proxy.HTTP.Transport.(*http.Transport).Clone()
	far.DialContext = func(_ context.Context, network, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, proxy.Address)
		if err != nil {
			return nil, err
		}
		near, link := net.Pipe()
		go delay(ctx, conn, link)
		go delay(ctx, link, conn)
		return near, nil
	}
	remote := connector.Remote{URL: &url.URL{Scheme: "https", Host: "localhost"}, Transport: connector.RoundTripperFunc(func(r *http.Request) (*http.Response, error) {
		r.Header.Set("Authorization", "Bearer "+token)
		return far.RoundTrip(r)
	})}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	local := &connector.Connector{Locate: func(context.Context) (connector.Remote, error) { return remote, nil }, Report: func(err error) { fmt.Println(err) }}
	go local.ServeClient(ctx, listener)

	grpc, address := &http.Client{Transport: &http.Transport{Protocols: tunnel.PlainHTTP2()}}, "http://"+listener.Addr().String()
	if err := call(ctx, grpc, http.MethodPost, address, "", "connect"); err != nil {
		return 0, err
	}
	message := string(sharedPayload())
	started := time.Now()
	err = call(ctx, grpc, http.MethodPost, address, "", message)
	return time.Since(started), err
}

// delay copies as one direction of TCP does: bytes arrive after half a round trip, and leave the window after a whole one.
func delay(ctx context.Context, to, from net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight, window := make(chan packet, 4096), semaphore.NewWeighted(tcpWindow)
	defer close(inFlight)
	go func() {
		defer to.Close()
		for next := range inFlight {
			time.Sleep(time.Until(next.due))
			_, _ = to.Write(next.data)
			time.AfterFunc(roundTrip/2, func() { window.Release(int64(len(next.data))) })
		}
	}()
	for buffer := make([]byte, tunnel.BufferSize); ; {
		count, err := from.Read(buffer)
		if err != nil || window.Acquire(ctx, int64(count)) != nil {
			return
		}
		inFlight <- packet{data: slices.Clone(buffer[:count]), due: time.Now().Add(roundTrip / 2)}
	}
}
