package sidecar

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const (
	// An idle sidecar asks the API server nothing. A busy one asks at most this often.
	foundTTL   = 5 * time.Second
	failureTTL = time.Second
	outageTTL  = time.Minute
	apiTimeout = 10 * time.Second
)

// locator follows the RayAccess of a target. A tenant may be able to forge that, and so get the
// token that the proxy gets. That token is good for this target only, which is that tenant's anyway.
type locator struct {
	target    names.Target
	api       client.Reader
	tokenFile string

	mu            sync.Mutex
	readAt, until time.Time
	err           error
	// These stay through a failure.
	access    *v1alpha1.RayAccess
	remote    connector.Remote
	transport *connector.Transport
}

func newLocator(target names.Target, tokenDir, proxyToken string) (*locator, error) {
	host := os.Getenv("KUBERNETES_SERVICE_HOST")
	port := os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set: outside a pod, use kubectl rayguard connect")
	}
	// One kind, and no discovery, keep the sidecar small.
	scheme := runtime.NewScheme()
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(v1alpha1.GroupVersion.WithKind("RayAccess"), meta.RESTScopeNamespace)
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	api, err := client.New(&rest.Config{
		Host:            "https://" + net.JoinHostPort(host, port),
		BearerTokenFile: filepath.Join(tokenDir, names.SidecarAPIToken),
		QPS:             -1,
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(tokenDir, names.SidecarAPICA)},
	}, client.Options{Scheme: scheme, Mapper: mapper})
	return &locator{target: target, api: api, tokenFile: filepath.Join(tokenDir, proxyToken)}, err
}

func (l *locator) locate(ctx context.Context) (connector.Remote, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.until) {
		return l.remote, l.err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), apiTimeout) // Other callers wait for the same answer.
	defer cancel()
	access, err := l.read(ctx)
	l.readAt = time.Now()
	switch {
	case err == nil:
		l.err = l.follow(access)
	case apierrors.IsForbidden(err):
		l.err = l.forbidden()
	case errors.Is(err, connector.ErrNoCluster) && l.access != nil && connector.FollowsParent(l.access, l.target):
		l.err = nil // For a moment of an upgrade, no RayAccess may claim the parent. The proxy knows better.
	case apierrors.IsNotFound(err) || errors.Is(err, connector.ErrNoCluster):
		l.err = l.unavailable("It does not exist or has no cluster now, or no RayGuardPolicy selects its namespace.")
	case l.access == nil:
		l.err = fmt.Errorf("reading the RayAccess: %w", err)
	default: // The API server does not answer, so the last answer stands. Asking again soon would hold up every request.
		l.until = time.Now().Add(outageTTL)
		return l.remote, l.err
	}
	l.until = time.Now().Add(foundTTL)
	if l.err != nil {
		l.until = time.Now().Add(failureTTL)
	}
	return l.remote, l.err
}

func (l *locator) read(ctx context.Context) (*v1alpha1.RayAccess, error) {
	access := &v1alpha1.RayAccess{}
	if l.target.Resource == names.RayClusters {
		return access, l.api.Get(ctx, client.ObjectKey{Namespace: l.target.Namespace, Name: l.target.Name}, access)
	}
	if l.access != nil { // The parent's last cluster is likely to be its active one still.
		err := l.api.Get(ctx, client.ObjectKeyFromObject(l.access), access)
		if err == nil && access.Status.ActiveFor == l.target.Object() {
			return access, nil
		}
	}
	return connector.AccessOfParent(ctx, l.api, l.target)
}

// hasSameRemote reports whether access leads to the current address, with the current CA.
func (l *locator) hasSameRemote(access *v1alpha1.RayAccess) bool {
	return l.access != nil &&
		l.access.Status.InternalURL == access.Status.InternalURL &&
		l.access.Status.CABundle == access.Status.CABundle &&
		connector.FollowsParent(l.access, l.target) == connector.FollowsParent(access, l.target)
}

// follow keeps the open connections while the address and the CA stay the same.
func (l *locator) follow(access *v1alpha1.RayAccess) error {
	if l.hasSameRemote(access) {
		l.access = access
		return nil
	}
	roots := x509.NewCertPool()
	hasCA := roots.AppendCertsFromPEM([]byte(access.Status.CABundle))
	address, err := url.Parse(access.Status.InternalURL)
	if err != nil || address.Scheme != "https" || !hasCA {
		return l.unavailable("It has no proxy now.")
	}
	if connector.FollowsParent(access, l.target) {
		address.Path = proxyconfig.InternalPath(l.target)
	}
	next := connector.NewTransport(roots)
	withToken, err := transport.NewBearerAuthWithRefreshRoundTripper("", l.tokenFile, next) // The kubelet replaces the file.
	if err != nil {
		return err
	}
	if l.transport != nil {
		l.transport.CloseIdleConnections()
	}
	l.access = access
	l.transport = next
	l.remote = connector.Remote{URL: address, Transport: l.expiringOnRefusal(withToken)}
	return nil
}

// expiringOnRefusal has the next request look again. A parent's former cluster no longer accepts the parent's token.
func (l *locator) expiringOnRefusal(next http.RoundTripper) http.RoundTripper {
	return connector.RoundTripperFunc(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err == nil && response.StatusCode == http.StatusUnauthorized {
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.err == nil {
				l.until = l.readAt.Add(failureTTL)
			}
		}
		return response, err
	})
}

func (l *locator) forbidden() error {
	token, _ := os.ReadFile(l.tokenFile)
	account := auth.SubjectOf(string(token))
	advice := connector.GrantAdvice(l.target, account, v1alpha1.KeyRun)
	return &connector.Refusal{
		Status: http.StatusForbidden,
		Text:   fmt.Sprintf("This pod runs as %s, which has no access to %s. %s", account, l.target, advice),
	}
}

func (l *locator) unavailable(reason string) error {
	return &connector.Refusal{
		Status: http.StatusServiceUnavailable,
		Text: fmt.Sprintf("This pod is connected to %s, which is not available. %s To see more: kubectl get rayaccess -n %s",
			l.target, reason, l.target.Namespace),
	}
}
