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

// portForward dials a pod's port through the API server. It listens on no local port, since that would lead any web page straight to Ray.
type portForward struct {
	Cluster
	namespace string
	labels    map[string]string
	port      int32

	requests atomic.Int64
	mu       sync.Mutex
	current  httpstream.Connection
	pod      *corev1.Pod
}

// connection looks for a pod again when the last connection has ended.
func (f *portForward) connection(ctx context.Context) (httpstream.Connection, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current != nil {
		select {
		case <-f.current.CloseChan():
		default:
			return f.current, nil
		}
	}
	var pods corev1.PodList
	if err := f.Client.List(ctx, &pods, client.InNamespace(f.namespace), client.MatchingLabels(f.labels)); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
	})
	if i < 0 {
		return nil, errors.New("its pod is not running")
	}
	f.pod = &pods.Items[i]
	dialer, err := f.dialer(f.pod.Name)
	if err == nil {
		f.current, _, err = dialer.Dial(portforward.PortForwardProtocolV1Name)
	}
	if err != nil {
		f.current = nil
	}
	return f.current, err
}

func (f *portForward) dialer(pod string) (httpstream.Dialer, error) {
	core, err := coreclient.NewForConfig(f.Config)
	if err != nil {
		return nil, err
	}
	address := core.RESTClient().Post().Namespace(f.namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	transport, upgrader, spdyErr := spdy.RoundTripperFor(f.Config)
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, f.Config)
	overSPDY := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	shouldFallBack := func(err error) bool { return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err) }
	return portforward.NewFallbackDialerForStreaming(overWebSocket, overSPDY, shouldFallBack), errors.Join(spdyErr, err)
}

func (f *portForward) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	return near, f.carry(ctx, far)
}

// carry connects local to the pod's port until either end closes.
func (f *portForward) carry(ctx context.Context, local net.Conn) error {
	connection, err := f.connection(ctx)
	if err != nil {
		return errors.Join(err, local.Close())
	}
	id := strconv.FormatInt(f.requests.Add(1), 10)
	var streams []httpstream.Stream
	for _, streamType := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(f.port)))
		headers.Set(corev1.PortForwardRequestIDHeader, id)
		stream, err := connection.CreateStream(headers)
		if err != nil {
			return errors.Join(err, local.Close(), connection.Close())
		}
		streams = append(streams, stream)
	}
	problems := streams[0]
	data := streams[1]
	_ = problems.Close() // We only read it.
	go func() {
		// The pod may be gone for good, so the next connection looks for it again.
		if problem, _ := io.ReadAll(problems); len(problem) > 0 {
			f.forget(connection)
		}
	}()
	go func() {
		_, _ = io.Copy(data, local)
		_ = data.Close()
	}()
	go func() {
		_, _ = io.Copy(local, data)
		_ = local.Close()
		_ = data.Reset()
		connection.RemoveStreams(streams...)
	}()
	return nil
}

// forget leaves the connection open for the streams that still use it.
func (f *portForward) forget(connection httpstream.Connection) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == connection {
		f.current = nil
	}
}
