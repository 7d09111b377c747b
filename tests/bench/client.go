package main

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
)

const (
	largeMessage = 100 << 20
	roundTrips   = 2000
)

// measureClient compares ray:// through the sidecar and the proxy with a direct TLS connection: first for bare bytes, then for Ray's own client.
func measureClient(ctx context.Context) error {
	return withFleet(ctx, 1, func(f *fleet) error {
		if _, err := f.secure(ctx, "", fixture.Dedicated, fixture.PlainDashboard); err != nil {
			return err
		}
		var cluster rayv1.RayCluster
		_, userErr := harness.NewUser(ctx, f.Client, namespaceOf(0), "user", "rayguard-dashboard-user")
		if err := errors.Join(userErr, f.RegisterWebhooks(ctx, f.Certificate.CA.CertPEM),
			f.Client.Get(ctx, client.ObjectKey{Namespace: namespaceOf(0), Name: "cluster-0"}, &cluster)); err != nil {
			return err
		}
		head := fixture.Pod(&cluster, names.NodeHead, "head")
		if err := f.Client.Create(ctx, head); err != nil {
			return err
		}
		tlsDir, _, err := f.IssueCert(ctx, head)
		if err != nil {
			return err
		}
		return errors.Join(f.measureBytes(ctx, &cluster, tlsDir), f.measureRay(ctx, &cluster, tlsDir))
	})
}

// connect runs a proxy for the client port at upstream, and a sidecar that dials it with no stand-in for DNS between them.
func (f *fleet) connect(ctx context.Context, cluster *rayv1.RayCluster, upstream string) (*harness.Sidecar, error) {
	var deployment appsv1.Deployment
	if err := f.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: names.Of(cluster).Proxy()}, &deployment); err != nil {
		return nil, err
	}
	name := "loopback-" + strings.TrimPrefix(upstream, "127.0.0.1:")
	proxy, err := f.RunProxy(ctx, f.Config, &deployment, func(config *proxyconfig.Config) {
		config.ClientUpstream = upstream
		config.Cluster = cluster.Namespace + "/" + name
	})
	if err != nil {
		return nil, err
	}
	access := &v1alpha1.RayAccess{Spec: v1alpha1.RayAccessSpec{RayClusterName: name}}
	access.Namespace, access.Name = cluster.Namespace, name
	pod := fixture.Connected(cluster.Namespace, "user", name)
	if err := errors.Join(f.Client.Create(ctx, access), f.Client.Create(ctx, pod), harness.EditStatus(ctx, f.Client, access, func() {
		access.Status.InternalURL, access.Status.CABundle = "https://"+proxy.Address, string(proxy.CA)
	})); err != nil {
		return nil, err
	}
	return f.RunSidecar(ctx, pod)
}

func (f *fleet) measureBytes(ctx context.Context, cluster *rayv1.RayCluster, tlsDir string) error {
	read := func(name string) []byte {
		content, _ := os.ReadFile(filepath.Join(tlsDir, name))
		return content
	}
	config, err := pki.Identity{Cert: string(read(pki.CertFile)), CA: string(read(pki.CACertFile))}.TLS(read(pki.KeyFile))
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", config)
	if err != nil {
		return err
	}
	defer listener.Close()
	go tunnel.Accept(ctx, listener, answerExchanges)
	sidecar, err := f.connect(ctx, cluster, listener.Addr().String())
	if err != nil {
		return err
	}
	direct, directErr := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", listener.Addr().String())
	through, err := new(net.Dialer).DialContext(ctx, "tcp", sidecar.ClientAddress)
	if err := errors.Join(directErr, err); err != nil {
		return err
	}
	defer direct.Close()
	defer through.Close()
	for _, c := range []struct {
		what             string
		up, down, rounds int
	}{{"sending 100 MiB", largeMessage, 1, 9}, {"receiving 100 MiB", 1, largeMessage, 9}, {"a round trip", 1, 1, roundTrips}} {
		var times [2][]time.Duration
		for range c.rounds {
			for i, conn := range []net.Conn{direct, through} {
				start := time.Now()
				if err := exchange(conn, c.up, c.down); err != nil {
					return err
				}
				times[i] = append(times[i], time.Since(start))
			}
		}
		a, b := slices.Sorted(slices.Values(times[0]))[c.rounds/2], slices.Sorted(slices.Values(times[1]))[c.rounds/2]
		fmt.Printf("bare bytes, %s: %v direct, %v through sidecar and proxy (%.0f%% of the rate)\n", c.what, a.Round(time.Microsecond), b.Round(time.Microsecond), 100*a.Seconds()/b.Seconds())
	}
	fmt.Printf("the sidecar after that: %.0f MiB of its own\n", memoryMiB(sidecar.PID(), "RssAnon"))
	return nil
}

// Made on first use: the bare proxy is this program too, and would hardly collect garbage beside so large a heap.
var sharedPayload = sync.OnceValue(func() []byte { return make([]byte, largeMessage) })

// exchange sends up bytes, and waits for down bytes.
func exchange(conn net.Conn, up, down int) error {
	payload := sharedPayload()
	binary.BigEndian.PutUint32(payload, uint32(max(up, 8))) //nolint:gosec // At most largeMessage.
	binary.BigEndian.PutUint32(payload[4:], uint32(down))   //nolint:gosec // The same.
	if _, err := conn.Write(payload[:max(up, 8)]); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, payload[:down])
	return err
}

func answerExchanges(conn net.Conn) {
	defer conn.Close()
	buffer := make([]byte, largeMessage)
	for {
		if _, err := io.ReadFull(conn, buffer[:8]); err != nil {
			return
		}
		up, down := binary.BigEndian.Uint32(buffer), binary.BigEndian.Uint32(buffer[4:])
		_, _ = io.ReadFull(conn, buffer[8:up]) // A failure shows in the next read.
		_, _ = conn.Write(buffer[:down])
	}
}

// rayTimes prints the medians, in seconds, of putting and getting 100 MiB, and of a ping.
const rayTimes = `
import os, statistics, sys, time
import ray

def median(rounds: int, action) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)

ray.init(sys.argv[1])
data = os.urandom(100 << 20)
held = ray.put(data)
print("times", median(5, lambda: ray.put(data)), median(5, lambda: ray.get(held)), median(500, ray.util.client.ray.get_context().client_worker.ping_server))
`

func (f *fleet) measureRay(ctx context.Context, cluster *rayv1.RayCluster, tlsDir string) error {
	ray, err := f.StartRay(ctx, tlsDir, "", harness.FreePort(), "--object-store-memory=1500000000")
	if err != nil {
		return err
	}
	sidecar, err := f.connect(ctx, cluster, harness.Loopback(ray.ClientPort))
	if err != nil {
		return err
	}
	const runs = 3
	var times [2][3][]float64
	for range runs {
		for way, address := range []string{harness.Loopback(ray.ClientPort), sidecar.ClientAddress} {
			var env []string
			if way == 0 {
				env = harness.TLSEnv(tlsDir)
			}
			output, err := harness.RunRayTool(ctx, f.Dir, env, "python", "-c", rayTimes, "ray://"+address)
			var seconds [3]float64
			if _, scanErr := fmt.Sscanf(output[max(0, strings.LastIndex(output, "times ")):], "times %f %f %f", &seconds[0], &seconds[1], &seconds[2]); err != nil || scanErr != nil {
				return fmt.Errorf("%w\n%s", errors.Join(err, scanErr), output)
			}
			for i, value := range seconds {
				times[way][i] = append(times[way][i], value)
			}
		}
	}
	for i, what := range []string{"ray.put of 100 MiB", "ray.get of 100 MiB", "a ping"} {
		a, b := slices.Sorted(slices.Values(times[0][i]))[runs/2], slices.Sorted(slices.Values(times[1][i]))[runs/2]
		fmt.Printf("Ray's client, %s: %.2f ms direct, %.2f ms through sidecar and proxy (%.0f%% of the rate)\n", what, 1000*a, 1000*b, 100*a/b)
	}
	fmt.Printf("the sidecar after that: %.0f MiB of its own\n", memoryMiB(sidecar.PID(), "RssAnon"))
	return nil
}
