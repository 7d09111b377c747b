// Package endpoint finds a way from a user's machine to a Ray cluster, and serves it on loopback.
package endpoint

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/rayspec"
)

const probeTimeout = 10 * time.Second

// Cluster is a Ray cluster as one user sees it.
type Cluster struct {
	Config *rest.Config
	Client client.Client
	Access *v1alpha1.RayAccess
}

// Endpoint leads to the dashboard. Its Transport adds the credentials.
type Endpoint struct {
	// Description completes "the dashboard is reached".
	Description string
	URL         *url.URL
	Transport   http.RoundTripper
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Dashboard prefers the proxy, which checks and logs each request. Else it
// forwards a port to the head, which takes a right that amounts to running code there.
func (c Cluster) Dashboard(ctx context.Context, caFile string) (Endpoint, error) {
	endpoint, proxyErr := c.throughProxy(ctx, caFile)
	if proxyErr == nil {
		return endpoint, nil
	}
	endpoint, headErr := c.toHead(ctx)
	if headErr != nil {
		return Endpoint{}, fmt.Errorf("the proxy cannot be used: %w\nnor can a port be forwarded to the head: %w", proxyErr, headErr)
	}
	endpoint.Description = fmt.Sprintf("by a port-forward to the head, past the proxy (%v)", proxyErr)
	return endpoint, nil
}

func (c Cluster) throughProxy(ctx context.Context, caFile string) (Endpoint, error) {
	if err := c.checkToken(ctx); err != nil {
		return Endpoint{}, err
	}
	if c.reports(v1alpha1.ConditionDashboardAvailable, v1alpha1.ReasonRouteRejected) {
		return Endpoint{}, errors.New("its route is rejected, so someone else may hold its host name")
	}
	cluster := names.Of(c.Access)
	address, err := url.Parse(c.Access.Status.DashboardURL)
	if err != nil || address.Host == "" {
		return Endpoint{}, errors.New("the cluster has no dashboard URL")
	}
	endpoint, transport := Endpoint{URL: address}, &http.Transport{DisableCompression: true, IdleConnTimeout: time.Minute}
	switch host := address.Hostname(); {
	case address.Scheme == "https" && host == names.ServiceHost(cluster.Proxy(), cluster.Namespace):
		endpoint.Description = "by a port-forward to its proxy, with your token"
		tunnel := &tunnel{Cluster: c, labels: map[string]string{names.LabelProxy: cluster.Proxy()}, port: proxyconfig.Port}
		// The API server authenticates the pod at the other end of the tunnel.
		transport.DialContext, transport.TLSClientConfig = tunnel.dial, &tls.Config{InsecureSkipVerify: true} //nolint:gosec // See above.
	case strings.HasSuffix(host, ".svc"):
		return Endpoint{}, errors.New("the Shared proxy is not exposed")
	case address.Scheme != "https" || !c.isDashboardHost(ctx, host):
		return Endpoint{}, fmt.Errorf("%s is not an address that rayguard gives this cluster, so your token is not sent there", address.Redacted())
	default:
		endpoint.Description = "through " + address.String() + ", with your token"
		roots, err := c.roots(caFile)
		if err != nil {
			return Endpoint{}, err
		}
		transport.Proxy, transport.TLSClientConfig = http.ProxyFromEnvironment, &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	if err := probe(ctx, transport, address); err != nil {
		return Endpoint{}, err
	}
	endpoint.Transport, err = rest.HTTPWrappersForConfig(c.Config, transport) // These also refresh a token that expires.
	return endpoint, err
}

func (c Cluster) reports(conditionType string, reasons ...string) bool {
	condition := meta.FindStatusCondition(c.Access.Status.Conditions, conditionType)
	return condition != nil && slices.Contains(reasons, condition.Reason)
}

// isDashboardHost does not trust the RayAccess, which is in a tenant's namespace. Only those who may list the policies can check the domain too.
func (c Cluster) isDashboardHost(ctx context.Context, host string) bool {
	cluster := names.Of(c.Access)
	var policies v1alpha1.RayGuardPolicyList
	if err := c.Client.List(ctx, &policies); apierrors.IsForbidden(err) {
		return strings.HasPrefix(host, cluster.DashboardLabel()+".")
	}
	return slices.ContainsFunc(policies.Items, func(policy v1alpha1.RayGuardPolicy) bool { return host == cluster.DashboardHost(policy.Status.Domain) })
}

// checkToken asks client-go what it would send, which covers every way in which a kubeconfig can provide a token.
func (c Cluster) checkToken(ctx context.Context) error {
	if c.Config.Impersonate.UserName != "" {
		return errors.New("the proxy does not honour --as")
	}
	var authorization string
	recorder, err := rest.HTTPWrappersForConfig(c.Config, roundTripper(func(r *http.Request) (*http.Response, error) {
		authorization = r.Header.Get("Authorization")
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	}))
	if err == nil {
		_, err = statusOf(ctx, recorder, &url.URL{Scheme: "https", Host: "unused.invalid"})
	}
	if err == nil && !strings.HasPrefix(authorization, "Bearer ") {
		err = errors.New("your kubeconfig has no token")
	}
	return err
}

func statusOf(ctx context.Context, transport http.RoundTripper, address *url.URL) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.JoinPath("api", "version").String(), nil)
	if err != nil {
		return 0, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

// probe sends no token, and so expects to be asked for one.
func probe(ctx context.Context, transport http.RoundTripper, address *url.URL) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	status, err := statusOf(ctx, transport, address)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("the certificate of %s is not trusted: give its CA with --dashboard-ca", address.Host)
	}
	if err == nil && status != http.StatusUnauthorized {
		err = fmt.Errorf("%s answers %d", address.Host, status)
	}
	return err
}

// roots includes the kubeconfig's CAs, among which OpenShift puts that of its router.
func (c Cluster) roots(caFile string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(c.Config.CAData)
	for _, file := range []string{c.Config.CAFile, caFile} {
		if file == "" {
			continue
		}
		if bundle, err := os.ReadFile(file); err != nil || !roots.AppendCertsFromPEM(bundle) {
			return nil, errors.Join(fmt.Errorf("%s holds no certificate in PEM form", file), err)
		}
	}
	return roots, nil
}

func (c Cluster) headTunnel(ctx context.Context, port func(rayspec.Ports) int32) (*tunnel, *rayv1.RayCluster, error) {
	var cluster rayv1.RayCluster
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(c.Access), &cluster); err != nil {
		return nil, nil, err
	}
	t := &tunnel{Cluster: c, labels: map[string]string{names.LabelRayCluster: cluster.Name, names.LabelRayNodeType: names.NodeHead}, port: port(rayspec.PortsOf(&cluster.Spec))}
	_, err := t.connection(ctx)
	return t, &cluster, err
}

func (c Cluster) toHead(ctx context.Context) (Endpoint, error) {
	tunnel, cluster, err := c.headTunnel(ctx, func(ports rayspec.Ports) int32 { return ports.Dashboard })
	if err != nil {
		return Endpoint{}, err
	}
	var secret corev1.Secret
	if name := rayspec.TokenSecret(cluster); name != "" {
		if err := c.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: name}, &secret); err != nil {
			return Endpoint{}, fmt.Errorf("reading the token that Ray demands: %w", err)
		}
	}
	transport := &http.Transport{DialContext: tunnel.dial, DisableCompression: true, IdleConnTimeout: time.Minute}
	return Endpoint{URL: &url.URL{Scheme: "http", Host: "localhost"}, Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		if token := secret.Data[rayspec.AuthTokenKey]; token != nil {
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
		}
		return transport.RoundTrip(r)
	})}, nil
}

// RayClient returns the address for ray.init, how it is reached, and how to close it.
func (c Cluster) RayClient(ctx context.Context) (address, description string, closeEndpoint func(), err error) {
	published, err := url.Parse(c.Access.Status.ClientURL)
	if err != nil || published.Host == "" {
		return "", "", nil, errors.New("the client port is closed; kubectl rayguard status says why")
	}
	// A router accepts the connection also where it has no route, or the head's certificate lacks the host.
	if !c.reports(v1alpha1.ConditionClientAvailable, v1alpha1.ReasonRestartRequired, v1alpha1.ReasonRouteRejected, v1alpha1.ReasonRoutePending) {
		if conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", published.Host); err == nil {
			return published.String(), "at " + published.String(), func() {}, conn.Close()
		}
	}
	tunnel, _, err := c.headTunnel(ctx, func(ports rayspec.Ports) int32 { return ports.Client })
	if err != nil {
		return "", "", nil, fmt.Errorf("%s cannot be used from here, nor can a port be forwarded to the head: %w", published.Host, err)
	}
	// The head demands a certificate, so this port needs no guard.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", "", nil, err
	}
	go tunnel.serve(context.WithoutCancel(ctx), listener)
	return "ray://" + listener.Addr().String(), "by a port-forward to the head", func() { _ = listener.Close() }, nil
}
