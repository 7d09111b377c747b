package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
)

const (
	connections = 16
	rounds      = 5
	roundLength = 2 * time.Second
)

// startUpstream answers every request with 1 KiB.
func startUpstream() (*httptest.Server, int32) {
	page := bytes.Repeat([]byte("x"), 1024)
	return harness.ServeApp(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = w.Write(page)
	}))
}

// withDedicatedProxy secures one cluster, and passes on its proxy's Deployment and the token of a user who may use it.
func withDedicatedProxy(ctx context.Context, measure func(f *fleet, deployment *appsv1.Deployment, token string) error) error {
	return withFleet(ctx, 1, func(f *fleet) error {
		if _, err := f.secure(ctx, "", fixture.Dedicated, fixture.PlainDashboard); err != nil {
			return err
		}
		var deployment appsv1.Deployment
		key := client.ObjectKey{Namespace: namespaceOf(0), Name: names.Cluster{Namespace: namespaceOf(0), Name: "cluster-0"}.Proxy()}
		token, err := harness.NewUser(ctx, f.Client, key.Namespace, "user", "rayguard-dashboard-user")
		if err := errors.Join(err, f.Client.Get(ctx, key, &deployment)); err != nil {
			return err
		}
		return measure(f, &deployment, token)
	})
}

func measureProxy(ctx context.Context) error {
	head, _ := startUpstream()
	defer head.Close()
	return withDedicatedProxy(ctx, func(f *fleet, deployment *appsv1.Deployment, token string) error {
		proxy, err := f.RunProxy(ctx, f.Config, deployment, harness.Upstream(head.Listener.Addr().String()))
		if err != nil {
			return err
		}
		peers, err := f.startPeers(head.Listener.Addr().String())
		if err != nil {
			return err
		}
		return errors.Join(compareThroughput(ctx, token, append([]*http.Client{proxy.HTTP}, peers...)), measureUploads(ctx, token, proxy))
	})
}

const jobsURL = "https://localhost/api/jobs/"

func call(ctx context.Context, c *http.Client, method, url, token, body string) error {
	answer, err := harness.Fetch(ctx, c, method, url, token, body)
	if err == nil && answer.Status != http.StatusOK {
		err = fmt.Errorf("%d %s", answer.Status, answer.Body)
	}
	return err
}

// throughputs returns the median rate of each proxy. They take turns.
func throughputs(ctx context.Context, proxies []*http.Client, request func(*http.Client) error) (medians []float64, err error) {
	rates := make([][]float64, len(proxies))
	for range rounds {
		for i, proxy := range proxies {
			if err := harness.Wait(ctx, time.Minute, func() error { return request(proxy) }); err != nil {
				return nil, err
			}
			var done atomic.Int64
			var group errgroup.Group
			end := time.Now().Add(roundLength)
			for range connections {
				group.Go(func() (err error) {
					for ; err == nil && time.Now().Before(end); done.Add(1) {
						err = request(proxy)
					}
					return err
				})
			}
			if err := group.Wait(); err != nil {
				return nil, err
			}
			rates[i] = append(rates[i], float64(done.Load())/roundLength.Seconds())
		}
	}
	for _, rate := range rates {
		medians = append(medians, harness.Median(rate))
	}
	return medians, nil
}

func compareThroughput(ctx context.Context, token string, proxies []*http.Client) error {
	rates, err := throughputs(ctx, proxies, func(c *http.Client) error { return call(ctx, c, http.MethodGet, jobsURL, token, "") })
	if err != nil {
		return err
	}
	for i, name := range []string{"a dashboard", "a bare ReverseProxy", "oauth2-proxy"} {
		summary.add("requests a second through "+name, rates[i])
	}
	return nil
}

func measureUploads(ctx context.Context, token string, proxy *harness.Proxy) error {
	upload := strings.Repeat("x", 100<<20)
	var group errgroup.Group
	for range 10 {
		group.Go(func() error { return call(ctx, proxy.HTTP, http.MethodPut, jobsURL, token, upload) })
	}
	done := make(chan error)
	go func() { done <- group.Wait() }()
	for peak, ticks := 0.0, time.Tick(10*time.Millisecond); ; {
		select {
		case <-ticks:
			peak = max(peak, memoryMiB(proxy.PID(), "RssAnon"))
		case err := <-done:
			summary.add("the proxy's own MiB during uploads", peak)
			fmt.Printf("proxy during ten 100 MiB uploads: %.0f MiB of its own, %.0f MiB with the binary's pages\n", peak, memoryMiB(proxy.PID(), "VmHWM"))
			return err
		}
	}
}
