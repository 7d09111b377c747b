package endpoint

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// tunnel is a port-forward without a local port: one would lead any web page straight to Ray.
type tunnel struct {
	Cluster
	labels map[string]string
	port   int32

	requests atomic.Int64
	mu       sync.Mutex
	current  httpstream.Connection
}

// connection looks for a pod again when the last connection has ended.
func (t *tunnel) connection(ctx context.Context) (httpstream.Connection, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil {
		select {
		case <-t.current.CloseChan():
		default:
			return t.current, nil
		}
	}
	var pods corev1.PodList
	if err := t.Client.List(ctx, &pods, client.InNamespace(t.Access.Namespace), client.MatchingLabels(t.labels)); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
	})
	if i < 0 {
		return nil, errors.New("its pod is not running")
	}
	dialer, err := t.dialer(pods.Items[i].Name)
	if err == nil {
		t.current, _, err = dialer.Dial(portforward.PortForwardProtocolV1Name)
	}
	if err != nil {
		t.current = nil
	}
	return t.current, err
}

func (t *tunnel) dialer(pod string) (httpstream.Dialer, error) {
	core, err := coreclient.NewForConfig(t.Config)
	if err != nil {
		return nil, err
	}
	address := core.RESTClient().Post().Namespace(t.Access.Namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	transport, upgrader, spdyErr := spdy.RoundTripperFor(t.Config)
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, t.Config)
	return portforward.NewFallbackDialerForStreaming(overWebSocket, spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address),
		func(err error) bool { return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err) }), errors.Join(spdyErr, err)
}

func (t *tunnel) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	return near, t.carry(ctx, far)
}

func (t *tunnel) serve(ctx context.Context, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_ = t.carry(ctx, conn) // The caller sees the connection close, and tries again.
	}
}

// carry connects local to the pod's port until either end closes.
func (t *tunnel) carry(ctx context.Context, local net.Conn) error {
	connection, err := t.connection(ctx)
	if err != nil {
		return errors.Join(err, local.Close())
	}
	id := strconv.FormatInt(t.requests.Add(1), 10)
	var streams []httpstream.Stream
	for _, streamType := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(t.port)))
		headers.Set(corev1.PortForwardRequestIDHeader, id)
		stream, err := connection.CreateStream(headers)
		if err != nil {
			return errors.Join(err, local.Close(), connection.Close())
		}
		streams = append(streams, stream)
	}
	problems, data := streams[0], streams[1]
	_ = problems.Close() // We only read it.
	go func() {
		// The pod may be gone for good, so the next connection looks for it again.
		if problem, _ := io.ReadAll(problems); len(problem) > 0 {
			t.forget(connection)
		}
	}()
	go func() {
		_, _ = io.Copy(data, local)
		_ = data.Close()
	}()
	go func() {
		_, _ = io.Copy(local, data)
		_, _ = local.Close(), data.Reset()
		connection.RemoveStreams(streams...)
	}()
	return nil
}

// forget leaves the connection open for the streams that still use it.
func (t *tunnel) forget(connection httpstream.Connection) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current == connection {
		t.current = nil
	}
}
