package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/wire/connector"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// expiryWarning is how long before it expires a certificate gets a note.
const expiryWarning = 14 * 24 * time.Hour

// findSite takes the cluster's address, or else the home page's.
func (d *Doctor) findSite() {
	var published string
	if d.Access != nil {
		published = d.Access.Status.DashboardURL
	} else if d.policy != nil {
		published = d.policy.Status.HomeURL
	}
	site, err := url.Parse(published)
	if err != nil || site.Scheme != "https" || strings.HasSuffix(site.Hostname(), ".svc") {
		d.noSite = "There is no address for callers outside the cluster."
		return
	}
	d.site = site
}

// abandonSite makes the later checks that need the site skip, and returns failure.
func (d *Doctor) abandonSite(check string, failure Result) Result {
	d.site = nil
	d.noSite = "The check " + check + " must pass first."
	return failure
}

func (d *Doctor) dns(ctx context.Context) Result {
	host := d.site.Hostname()
	if via, _ := http.ProxyFromEnvironment(&http.Request{URL: d.site}); via != nil {
		return skipped("Your HTTP proxy %s looks up %s.", via.Host, host)
	}
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		_, domain, _ := strings.Cut(host, ".")
		remedy := "Create a DNS record for *." + domain + " that points at your router or load balancer."
		return d.abandonSite("dns", failed(remedy, "%s has no address.", host))
	}
	return passed("%s is %s.", host, strings.Join(addresses, ", "))
}

func (d *Doctor) certificate(ctx context.Context) Result {
	roots, err := d.Roots()
	if err != nil {
		return d.abandonSite("certificate", failed("Give --dashboard-ca a file with certificates in PEM form.", "%v", err))
	}
	d.web = &http.Client{Transport: connector.NewTransport(roots), CheckRedirect: doNotFollowRedirects}
	answer, err := fetch(ctx, d.web, d.siteURL(proxyconfig.HealthPath), nil)
	if err != nil {
		return d.abandonSite("certificate", connectionFailure(d.site.Host, err))
	}
	expiry := answer.TLS.PeerCertificates[0].NotAfter
	if time.Until(expiry) < expiryWarning {
		return noted("It is trusted, but expires at %s.", expiry.UTC().Format(time.RFC3339))
	}
	return passed("It is trusted, and valid until %s.", expiry.UTC().Format(time.DateOnly))
}

func connectionFailure(host string, err error) Result {
	const install = "Give your router, or the policy's loadBalancer.certificateSecretName, a current certificate for the policy's *.DOMAIN."
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	wrongName, isWrongName := errors.AsType[x509.HostnameError](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case isInvalid && invalid.Reason == x509.Expired:
		return failed(install, "The certificate of %s has expired, or is not valid yet: %s.", host, invalid.Detail)
	case isWrongName:
		return failed(install, "The certificate is for other names than %s: %s.", host, strings.Join(wrongName.Certificate.DNSNames, ", "))
	case isUntrusted:
		return failed("If your organization's own CA issued it, give that with --dashboard-ca. "+install,
			"The certificate of %s is not trusted.", host)
	default:
		return failed("Check that the name points at your router or load balancer, that this has a certificate, and that no firewall is in the way.",
			"There is no TLS connection to %s: %v", host, err)
	}
}

// address compares the certificate that the proxy names as its own with what the API server says of it.
func (d *Doctor) address(ctx context.Context) Result {
	const remedy = "Point the DNS record at the router that serves the policy's exposure, and let that router reach the proxy over HTTPS."
	answer, err := fetch(ctx, d.web, d.siteURL(proxyconfig.SelfTestIdentity), nil)
	switch {
	case err != nil:
		return d.abandonSite("address", failed(remedy, "%v", err))
	case !answer.isFromProxy():
		return d.abandonSite("address", failed(remedy, "Something other than rayguard's proxy answers, with %s.", answer.Status))
	case answer.StatusCode == http.StatusMisdirectedRequest:
		return d.abandonSite("address", failed(remedy+" The router must keep the Host header.",
			"A proxy of rayguard answers, but does not know this host name."))
	case answer.StatusCode != http.StatusOK:
		return d.abandonSite("address", skipped("The proxy is busy: it answers %s.", answer.Status))
	case !d.isOurProxy(answer.body):
		return d.abandonSite("address", failed(remedy, "A proxy of another policy or another Kubernetes cluster answers."))
	default:
		return passed("%s leads to this proxy.", d.site)
	}
}

func (d *Doctor) isOurProxy(certificatePEM string) bool {
	chain, err := certutil.ParseCertsPEM([]byte(certificatePEM))
	if err != nil {
		return false
	}
	if d.Access == nil {
		return chain[0].VerifyHostname(d.policy.Status.SharedProxyHost) == nil
	}
	service, err := url.Parse(d.Access.Status.InternalURL)
	if err != nil {
		return false
	}
	_, err = chain[0].Verify(x509.VerifyOptions{Roots: pki.Pool(d.Access.Status.CABundle), DNSName: service.Hostname()})
	return err == nil
}

func (d *Doctor) siteURL(path string) string { return strings.TrimSuffix(d.site.String(), "/") + path }

// answer holds the start of a response's body.
type answer struct {
	*http.Response
	body string
}

func (a answer) isFromProxy() bool { return a.Header.Get(proxyconfig.HeaderResult) != "" }

// fetch sends a POST if there is something to upload.
func fetch(ctx context.Context, web *http.Client, address string, upload io.Reader) (answer, error) {
	method := http.MethodGet
	if upload != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, address, upload)
	if err != nil {
		return answer{}, err
	}
	response, err := web.Do(request)
	if err != nil {
		return answer{}, errors.Unwrap(err) // Without the URL, which each message names itself.
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	return answer{Response: response, body: string(body)}, err
}

func doNotFollowRedirects(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
