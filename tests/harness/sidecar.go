package harness

import (
	"context"
	"errors"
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

	authnv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
)

// Sidecar is the container that the webhook put into a pod, running as a local process.
type Sidecar struct {
	*Process
	DashboardURL, ClientAddress string
	// TokenDir holds the files of its volume.
	TokenDir string
}

// RunSidecar runs a pod's sidecar with the tokens that the kubelet would give it.
func (c *Cluster) RunSidecar(ctx context.Context, pod *corev1.Pod, env ...string) (*Sidecar, error) {
	container := rayspec.Container(pod.Spec.InitContainers, names.SidecarContainer)
	volume := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == names.SidecarVolume })
	if container == nil || volume < 0 {
		return nil, fmt.Errorf("the pod %s has no sidecar", pod.Name)
	}
	dir, dirErr := os.MkdirTemp(c.Dir, "tokens-")
	api, err := url.Parse(c.Config.Host)
	if err := errors.Join(dirErr, err); err != nil {
		return nil, err
	}
	for _, source := range pod.Spec.Volumes[volume].Projected.Sources {
		if err := c.project(ctx, pod, source, dir); err != nil {
			return nil, err
		}
	}
	dashboard := Loopback(FreePort())
	sidecar := &Sidecar{DashboardURL: "http://" + dashboard, ClientAddress: Loopback(FreePort()), TokenDir: dir}
	sidecar.Process, err = c.Run(Rayguard(), append(env, "KUBERNETES_SERVICE_HOST="+api.Hostname(), "KUBERNETES_SERVICE_PORT="+api.Port()),
		append(expand(container.Args), "--token-dir="+dir, "--dashboard-listen="+dashboard, "--client-listen="+sidecar.ClientAddress)...)
	if err != nil {
		return nil, err
	}
	return sidecar, sidecar.WaitUntil(ctx, time.Minute, func() error { return accepts(ctx, dashboard) })
}

func (c *Cluster) project(ctx context.Context, pod *corev1.Pod, source corev1.VolumeProjection, dir string) error {
	if source.ConfigMap != nil { // The controller manager publishes the API server's CA there.
		return os.WriteFile(filepath.Join(dir, source.ConfigMap.Items[0].Path), c.Config.CAData, 0o600)
	}
	request := &authnv1.TokenRequest{Spec: authnv1.TokenRequestSpec{ExpirationSeconds: source.ServiceAccountToken.ExpirationSeconds}}
	if audience := source.ServiceAccountToken.Audience; audience != "" {
		request.Spec.Audiences = []string{audience}
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}}
	if err := c.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, source.ServiceAccountToken.Path), []byte(request.Status.Token), 0o600)
}

// ResolveTo does the part of DNS. It returns a variable by which a program reaches address under every host name.
func (c *Cluster) ResolveTo(address string) string {
	server := NewResolver(address)
	c.onStop(server.Close)
	return "HTTPS_PROXY=" + server.URL
}

// NewResolver returns an HTTP proxy that leads every CONNECT to address.
func NewResolver(address string) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", address)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		if near, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
			tunnel.Pipe(r.Context(), near, far)
		}
	}))
}
