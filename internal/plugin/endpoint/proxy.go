package endpoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

var errNotApplicable = errors.New("this way does not apply")

// way is a connection to the proxy that verifies its certificate, and carries no credential yet.
type way struct {
	description string
	url         *url.URL
	transport   *connector.Transport
}

func (c Cluster) tryEachWay(ctx context.Context, credential readyCredential) (Endpoint, error) {
	var failures []string
	for _, open := range []func(context.Context) (way, error){c.insideCluster, c.atURL, c.byPortForward} {
		w, err := open(ctx)
		if err == nil {
			var endpoint Endpoint
			endpoint, err = c.tryWithRetries(ctx, w, credential)
			if err == nil || isRefusal(err) || IsUnusableCredential(err) {
				return endpoint, err
			}
		}
		if !errors.Is(err, errNotApplicable) {
			failures = append(failures, err.Error())
		}
	}
	return Endpoint{}, errors.New(strings.Join(failures, "; "))
}

func (c Cluster) tryWithRetries(ctx context.Context, w way, credential readyCredential) (Endpoint, error) {

	deadline := time.Now().Add(credential.retryFor)
	for {
		endpoint, err := c.try(ctx, w, credential)
		if !IsUnusableCredential(err) || time.Now().After(deadline) {
			return endpoint, err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// proxyService returns the proxy's Service and a way to it, unless the RayAccess names one that rayguard would not give this cluster.
func (c Cluster) proxyService(ctx context.Context) (names.Cluster, way, error) {
	cluster := names.Of(c.Access)
	status := c.Access.Status
	address, err := url.Parse(status.InternalURL)
	roots := x509.NewCertPool()
	hasRoots := roots.AppendCertsFromPEM([]byte(status.CABundle))
	if err != nil || !hasRoots {
		return names.Cluster{}, way{}, errors.New("the RayAccess has no caBundle to verify the proxy's Service with")
	}

	service := names.Cluster{Namespace: cluster.Namespace, Name: cluster.Proxy()}
	expectedPath := ""
	isShared := address.Path != "" // It may be the proxy of another policy than the cluster's.
	if isShared {
		service.Name, service.Namespace, _ = strings.Cut(strings.TrimSuffix(address.Host, ".svc"), ".")
		expectedPath = proxyconfig.InternalPrefix + cluster.String()
	}
	expectedURL := "https://" + names.ServiceHost(service.Name, service.Namespace) + expectedPath
	if status.InternalURL != expectedURL || strings.Contains(service.Namespace, ".") || (isShared && !names.IsSharedProxy(service.Name)) {
		return names.Cluster{}, way{}, notOurAddress(address)
	}

	if isShared {
		hasThisHost := func(policy v1alpha1.RayGuardPolicy) bool { return policy.Status.SharedProxyHost == address.Host }
		if !c.confirmed(ctx, hasThisHost) {
			return names.Cluster{}, way{}, notOurAddress(address)
		}
		if connector.FollowsParent(c.Access, c.Target) {
			address.Path = proxyconfig.InternalPath(c.Target)
		}
	}
	return service, way{url: address, transport: connector.NewTransport(roots)}, nil
}

func notOurAddress(address *url.URL) error {
	return fmt.Errorf("%s is not an address that rayguard gives this cluster, so no credential is sent there", address.Redacted())
}

func (c Cluster) insideCluster(ctx context.Context) (way, error) {
	if os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return way{}, errNotApplicable
	}
	_, w, err := c.proxyService(ctx)
	w.description = "through " + c.Access.Status.InternalURL
	return w, err
}

func (c Cluster) byPortForward(ctx context.Context) (way, error) {
	service, w, err := c.proxyService(ctx)
	if err != nil {
		return w, err
	}
	forward := &portForward{
		Cluster:   c,
		namespace: service.Namespace,
		labels:    map[string]string{names.LabelProxy: service.Name},
		port:      proxyconfig.Port,
	}
	if _, err := forward.connection(ctx); err != nil {
		return w, fmt.Errorf("no port can be forwarded to it: %w", err)
	}
	w.description = "by a port-forward to its proxy"
	w.transport.Proxy = nil
	w.transport.DialContext = forward.dial
	return w, nil
}

func (c Cluster) atURL(ctx context.Context) (way, error) {
	published := c.Access.Status.DashboardURL
	label := names.Of(c.Access).DashboardLabel()
	if connector.FollowsParent(c.Access, c.Target) {
		published = c.Access.Status.StableURL
		label = c.Target.AddressLabel("")
	}
	address, err := url.Parse(published)
	switch {
	case err != nil:
		return way{}, err
	case strings.HasSuffix(address.Hostname(), ".svc"):
		return way{}, errors.New("it has no address outside Kubernetes, so ask an admin to set the policy's exposure.domain")
	case c.reports(v1alpha1.ConditionDashboardAvailable, v1alpha1.ReasonRouteRejected):
		return way{}, errors.New("its route is rejected, so someone else may hold its host name")
	case address.Scheme != "https" || !c.isOurHost(ctx, address.Hostname(), label):
		return way{}, notOurAddress(address)
	}
	roots, err := c.Roots()
	return way{description: "through " + address.String(), url: address, transport: connector.NewTransport(roots)}, err
}

// try asks for something that any viewer may read, and that also shows whether Ray demands its token.
func (c Cluster) try(ctx context.Context, w way, credential readyCredential) (Endpoint, error) {
	transport, err := credential.addTo(w.transport)
	if err != nil {
		return Endpoint{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	response, err := connector.Get(ctx, transport, w.url.JoinPath("api", "authentication_mode"))
	if err != nil {
		return Endpoint{}, withRemedy(err, w.url.Host)
	}
	defer response.Body.Close()
	endpoint := Endpoint{
		Remote:       connector.Remote{URL: w.url, Transport: transport},
		Description:  w.description + ", with " + credential.description,
		ThroughProxy: true,
	}
	switch result := response.Header.Get(proxyconfig.HeaderResult); {
	case response.StatusCode == http.StatusOK:
		var answer struct {
			Mode string `json:"authentication_mode"`
		}
		_ = json.NewDecoder(io.LimitReader(response.Body, 1<<10)).Decode(&answer)
		endpoint.TokenMode = answer.Mode == "token"
		return endpoint, nil
	case result == "forbidden" && c.mayUseApps(ctx, endpoint.Remote):
		endpoint.DashboardErr = connector.FailureOf(response)
		return endpoint, nil
	case result == "forbidden", result == "":
		return Endpoint{}, connector.FailureOf(response)
	case (result == "unauthenticated" || result == "unknown_host") && c.Client == nil: // There is nothing else to try.
		return Endpoint{}, connector.FailureOf(response)
	case result == "unauthenticated":
		return Endpoint{}, unusableError{errors.New("it does not accept " + credential.description)}
	default: // Ray is starting, or is too old to say.
		return endpoint, nil
	}
}

// withRemedy explains the usual reasons why a request does not reach host.
func withRemedy(err error, host string) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("the certificate of %s is not trusted: give its CA with --dashboard-ca", host)
	}
	if lookup, hasNoAddress := errors.AsType[*net.DNSError](err); hasNoAddress {
		return fmt.Errorf("the name %s has no address here, so ask an admin for its DNS record", lookup.Name)
	}
	return err
}

func (c Cluster) mayUseApps(ctx context.Context, remote connector.Remote) bool {
	if len(c.Access.Status.Apps) == 0 && c.Client != nil { // Without a client, they are not known.
		return false
	}
	response, err := connector.Get(ctx, remote.Transport, remote.URL.JoinPath(proxyconfig.AppsPrefix))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (c Cluster) isOurHost(ctx context.Context, host, label string) bool {
	return strings.HasPrefix(host, label+".") &&
		c.confirmed(ctx, func(policy v1alpha1.RayGuardPolicy) bool { return host == label+"."+policy.Status.Domain })
}

// confirmed checks the RayAccess, which is in a tenant's namespace, against the policies. A user who may not list those has to trust it.
func (c Cluster) confirmed(ctx context.Context, agrees func(v1alpha1.RayGuardPolicy) bool) bool {
	var policies v1alpha1.RayGuardPolicyList
	err := c.Client.List(ctx, &policies)
	return apierrors.IsForbidden(err) || slices.ContainsFunc(policies.Items, agrees)
}

// Roots verifies the clusters' URLs. It includes the kubeconfig's CAs, among which OpenShift puts that of its router.
func (c Cluster) Roots() (*x509.CertPool, error) {
	system, _ := x509.SystemCertPool()
	roots := cmp.Or(system, x509.NewCertPool())
	roots.AppendCertsFromPEM(c.Config.CAData)
	for _, file := range []string{c.Config.CAFile, c.CAFile} {
		if file == "" {
			continue
		}
		if bundle, err := os.ReadFile(file); err != nil || !roots.AppendCertsFromPEM(bundle) {
			return nil, errors.Join(fmt.Errorf("%s holds no certificate in PEM form", file), err)
		}
	}
	return roots, nil
}
