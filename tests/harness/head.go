package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
)

var headsStarted atomic.Uint32

// RunHead does what IssueCert does, and runs the head's container for TLS to the dashboard. That has a fixed port, so the pod
// gets a loopback address of its own. Its declared ports and the given ones lead to the same ports at 127.0.0.1, where the caller serves them until ctx ends.
func (c *Cluster) RunHead(ctx context.Context, pod *corev1.Pod, ports ...int) (tlsDir, output string, err error) {
	tlsDir, output, receipt, err := c.issueCert(ctx, pod)
	sidecar := rayspec.DashboardSidecarOf(&pod.Spec)
	if err != nil {
		return "", "", err
	}
	if sidecar == nil {
		return tlsDir, output, c.MarkRunning(ctx, pod, receipt)
	}
	address := "127.0.0.1"
	if runtime.GOOS == "linux" { // Other systems have only that one, which is enough for one head.
		serial := headsStarted.Add(1)
		address = fmt.Sprintf("127.%d.%d.%d", 1+os.Getpid()%250, serial/250, 1+serial%250)
		for _, declared := range pod.Spec.Containers[0].Ports {
			ports = append(ports, int(declared.ContainerPort))
		}
		err = forward(ctx, address, ports)
	}
	if err != nil {
		return "", "", err
	}
	listen := net.JoinHostPort(address, strconv.Itoa(names.DashboardTLSPort))
	process, err := c.Run(Rayguard(), []string{names.EnvPodIP + "=127.0.0.1"}, append(expand(sidecar.Args), "--listen="+listen, "--cert-dir="+tlsDir)...)
	if err != nil {
		return "", "", err
	}
	context.AfterFunc(ctx, process.Stop)
	err = process.WaitUntil(ctx, time.Minute, func() error { return accepts(ctx, listen) })
	return tlsDir, output, errors.Join(err, c.markRunningAt(ctx, pod, address, receipt))
}

func forward(ctx context.Context, address string, ports []int) error {
	for _, port := range ports {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(address, strconv.Itoa(port)))
		if err != nil {
			return err
		}
		go tunnel.Accept(ctx, listener, func(near net.Conn) {
			defer near.Close()
			if far, err := new(net.Dialer).DialContext(ctx, "tcp", Loopback(port)); err == nil {
				tunnel.Pipe(ctx, near, far)
			}
		})
	}
	return nil
}

func accepts(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
