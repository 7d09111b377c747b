package endpoint

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

// AsRunning goes by the spec alone for a user who may not list pods.
func (c Cluster) AsRunning(ctx context.Context, cluster *rayv1.RayCluster) rayspec.Cluster {
	var heads corev1.PodList
	_ = c.Client.List(ctx, &heads, client.InNamespace(c.Access.Namespace), client.MatchingLabels{
		names.LabelRayCluster:  c.Access.Name,
		names.LabelRayNodeType: names.NodeHead,
	})
	return rayspec.NewCluster(cluster, heads.Items, rayspec.Options{})
}

// RayToken reads the token that the head demands. It is empty if KubeRay keeps none.
func (c Cluster) RayToken(ctx context.Context, running rayspec.Cluster) (string, error) {
	var secret corev1.Secret
	if name := running.Auth.TokenSecret; name != "" {
		if err := c.Client.Get(ctx, client.ObjectKey{Namespace: c.Access.Namespace, Name: name}, &secret); err != nil {
			return "", fmt.Errorf("reading the token that Ray demands: %w", err)
		}
	}
	return strings.TrimSpace(string(secret.Data[rayspec.AuthTokenKey])), nil
}

// toHead forwards ports to the head, which takes a right that amounts to running code there.
func (c Cluster) toHead(ctx context.Context) (Endpoint, error) {
	var cluster rayv1.RayCluster
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(c.Access), &cluster); err != nil {
		return Endpoint{}, err
	}
	running := c.AsRunning(ctx, &cluster)
	ports := running.Ports
	head := map[string]string{names.LabelRayCluster: cluster.Name, names.LabelRayNodeType: names.NodeHead}
	dashboard := &portForward{Cluster: c, namespace: cluster.Namespace, labels: head, port: ports.Dashboard}
	if _, err := dashboard.connection(ctx); err != nil {
		return Endpoint{}, err
	}
	token, err := c.RayToken(ctx, running)
	if err != nil {
		return Endpoint{}, err
	}
	encrypted := rayspec.HasCertificate(dashboard.pod)
	var toDashboard http.RoundTripper = &http.Transport{DialContext: dashboard.dial, DisableCompression: true, IdleConnTimeout: time.Minute}
	if token != "" {
		toDashboard = withBearer(toDashboard, func() string { return token })
	}
	rayClient := &portForward{Cluster: c, namespace: cluster.Namespace, labels: head, port: ports.Client}
	remote := connector.Remote{
		URL:       &url.URL{Scheme: "http", Host: "localhost"},
		Transport: toDashboard,
		DialClient: func(ctx context.Context) (net.Conn, error) {
			if !encrypted {
				return rayClient.dial(ctx, "", "")
			}
			config, err := c.clientTLS(ctx)
			if err != nil {
				return nil, &connector.Refusal{Text: "Without the proxy, ray:// needs a certificate: " + err.Error()}
			}
			conn, err := rayClient.dial(ctx, "", "")
			if err != nil {
				return nil, err
			}
			return tls.Client(conn, config), nil
		},
	}
	return Endpoint{
		Remote:      remote,
		Description: "by a port-forward to the head, past the proxy, so nothing that you do is audited",
		TokenMode:   running.Auth.TokenMode,
		RayToken:    token,
	}, nil
}
