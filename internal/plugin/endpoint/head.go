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

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/connector"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/rayspec"
)

// These ways are for a user who has no token and can make no key, and for a cluster whose proxy cannot be reached.

// AsRunning goes by the spec alone for a user who may not list pods.
func (c Cluster) AsRunning(ctx context.Context, cluster *rayv1.RayCluster) rayspec.Cluster {
	var heads corev1.PodList
	_ = c.Client.List(ctx, &heads, client.InNamespace(c.Access.Namespace), client.MatchingLabels{
		names.LabelRayCluster:  c.Access.Name,
		names.LabelRayNodeType: names.NodeHead,
	})
	return rayspec.NewCluster(cluster, heads.Items, rayspec.Options{})
}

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
	var secret corev1.Secret
	if name := running.Auth.TokenSecret; name != "" {
		if err := c.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: name}, &secret); err != nil {
			return Endpoint{}, fmt.Errorf("reading the token that Ray demands: %w", err)
		}
	}
	token := strings.TrimSpace(string(secret.Data[rayspec.AuthTokenKey]))
	encrypted := rayspec.HasCertificate(dashboard.pod)
	transport := &http.Transport{DialContext: dashboard.dial, DisableCompression: true, IdleConnTimeout: time.Minute}
	rayClient := &portForward{Cluster: c, namespace: cluster.Namespace, labels: head, port: ports.Client}
	remote := connector.Remote{
		URL: &url.URL{Scheme: "http", Host: "localhost"},
		Transport: connector.RoundTripperFunc(func(r *http.Request) (*http.Response, error) {
			if token != "" {
				r = r.Clone(r.Context())
				r.Header.Set("Authorization", "Bearer "+token)
			}
			return transport.RoundTrip(r)
		}),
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
	return Endpoint{Remote: remote, TokenMode: running.Auth.TokenMode, RayToken: token}, nil
}

// toClientURL reaches only ray://, with a certificate. dashboardErr says why nothing else can be reached.
func (c Cluster) toClientURL(ctx context.Context, dashboardErr error) (Endpoint, bool) {
	published, err := url.Parse(c.Access.Status.ClientURL)
	// A router accepts the connection also where it has no route.
	lacksRoute := c.reports(v1alpha1.ConditionClientAvailable, v1alpha1.ReasonRouteRejected, v1alpha1.ReasonRoutePending)
	if err != nil || published.Host == "" || lacksRoute {
		return Endpoint{}, false
	}
	config, err := c.clientTLS(ctx)
	if err != nil {
		return Endpoint{}, false
	}
	config.ServerName = published.Hostname()
	dial := func(ctx context.Context) (net.Conn, error) {
		dialer := &tls.Dialer{NetDialer: &net.Dialer{Timeout: probeTimeout}, Config: config}
		return dialer.DialContext(ctx, "tcp", published.Host)
	}
	conn, err := dial(ctx)
	if err != nil {
		return Endpoint{}, false
	}
	_ = conn.Close()
	var cluster rayv1.RayCluster
	_ = c.Client.Get(ctx, client.ObjectKeyFromObject(c.Access), &cluster) // Only for Ray's token mode.
	return Endpoint{
		Description:  "at " + published.String() + ", with a certificate",
		DashboardErr: dashboardErr,
		TokenMode:    c.AsRunning(ctx, &cluster).Auth.TokenMode,
		Remote: connector.Remote{
			URL:        published,
			DialClient: dial,
			Transport:  connector.RoundTripperFunc(func(*http.Request) (*http.Response, error) { return nil, dashboardErr }),
		},
	}, true
}
