package harness

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// Installation is rayguard on a Cluster, as its CSV describes it, with local processes for pods.
type Installation struct {
	*Cluster
	Bundle Bundle
	// API is the API server as the operator reaches it.
	API *rest.Config
	// The webhooks are registered at this port, with this certificate, which is in CertDir.
	WebhookPort int
	Certificate Certificate
	CertDir     string
}

// Operator is one running replica.
type Operator struct {
	*Process
	WebhookPort, MetricsPort int
}

// InstallRayguard installs everything of the bundle but its Deployment and webhooks.
func (c *Cluster) InstallRayguard(ctx context.Context) (*Installation, error) {
	bundle, bundleErr := LoadBundle(Root())
	certificate, certErr := NewCertificate("127.0.0.1")
	if err := errors.Join(bundleErr, certErr); err != nil {
		return nil, err
	}
	i := &Installation{Cluster: c, Bundle: bundle, API: c.Config, WebhookPort: FreePort(), Certificate: certificate, CertDir: filepath.Join(c.Dir, "webhook")}
	return i, errors.Join(certificate.Write(i.CertDir), bundle.Install(ctx, c.Client))
}

// Start runs the operator and registers its webhooks.
func (i *Installation) Start(ctx context.Context, env ...string) (*Operator, error) {
	operator, err := i.StartOperator(ctx, i.WebhookPort, env)
	if err != nil {
		return nil, err
	}
	return operator, i.RegisterWebhooks(ctx, i.Certificate.CA.CertPEM)
}

// StartOperator runs the CSV's container under its ServiceAccount, and waits until
// it is ready. Leader election is off and a policy's grace period is short, unless args say otherwise.
func (i *Installation) StartOperator(ctx context.Context, webhookPort int, env []string, args ...string) (*Operator, error) {
	pod := i.Bundle.Deployment().Spec.Template.Spec
	kubeconfig, err := i.KubeconfigOf(ctx, i.API, OperatorNamespace, pod.ServiceAccountName)
	if err != nil {
		return nil, err
	}
	all := []string{"KUBECONFIG=" + kubeconfig, "POD_NAMESPACE=" + OperatorNamespace}
	for _, variable := range pod.Containers[0].Env {
		if variable.ValueFrom == nil {
			all = append(all, variable.Name+"="+variable.Value)
		}
	}
	operator, probes := &Operator{WebhookPort: webhookPort, MetricsPort: FreePort()}, Loopback(FreePort())
	operator.Process, err = i.Run(Rayguard(), append(all, env...), append(append(pod.Containers[0].Args,
		"--leader-elect=false", "--policy-grace-period=1s", "--health-probe-bind-address="+probes, "--metrics-bind-address="+Loopback(operator.MetricsPort),
		"--webhook-host=127.0.0.1", "--webhook-port="+strconv.Itoa(webhookPort), "--webhook-cert-path="+i.CertDir), args...)...)
	if err != nil {
		return nil, err
	}
	return operator, operator.WaitUntil(ctx, 5*time.Minute, func() error { return expectOK(ctx, http.DefaultClient, "http://"+probes+"/readyz") })
}

// KubeconfigOf writes a kubeconfig by which a ServiceAccount reaches server.
func (c *Cluster) KubeconfigOf(ctx context.Context, server *rest.Config, namespace, account string) (string, error) {
	token, err := Token(ctx, c.Client, namespace, account)
	if err != nil {
		return "", err
	}
	return WriteKubeconfig(c.Dir, server, token)
}

// RegisterWebhooks points the CSV's webhooks at WebhookPort, and waits until the API server calls them.
func (i *Installation) RegisterWebhooks(ctx context.Context, caBundle []byte) error {
	err := Apply(ctx, i.Client, "", i.Bundle.Webhooks(func(definition olm.WebhookDescription) admissionv1.WebhookClientConfig {
		return admissionv1.WebhookClientConfig{URL: new("https://" + Loopback(i.WebhookPort) + *definition.WebhookPath), CABundle: caBundle}
	})...)
	if err != nil {
		return err
	}
	return WaitForPodWebhook(ctx, i.Client)
}

// WaitForPodWebhook waits until the webhook takes a forged TLS label off a pod, in a dry run.
func WaitForPodWebhook(ctx context.Context, c client.Client) error {
	return Wait(ctx, 2*time.Minute, func() error {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "probe", Namespace: metav1.NamespaceDefault, Labels: map[string]string{names.LabelRayNodeType: names.NodeHead, names.LabelTLS: "true"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "probe", Image: "none"}}},
		}
		if err := c.Create(ctx, pod, client.DryRunAll); err != nil || pod.Labels[names.LabelTLS] == "" {
			return err
		}
		return errors.New("the API server does not call the pod webhook")
	})
}

// HTTPSClient reaches every host name at address, and trusts only ca. It follows no redirect.
func HTTPSClient(address string, ca []byte, serverName string) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			TLSClientConfig:     &tls.Config{RootCAs: roots, ServerName: serverName, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}},
			MaxIdleConnsPerHost: 256,
			DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, address)
			},
		},
	}
}

// Answer is an HTTP response, read whole.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// Fetch sends one request, with a bearer token unless that is empty.
func Fetch(ctx context.Context, c *http.Client, method, url, token, body string) (Answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return Send(c, request)
}

// Send reads the answer to request.
func Send(c *http.Client, request *http.Request) (Answer, error) {
	response, err := c.Do(request) //nolint:gosec // Callers choose among their own servers.
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return Answer{response.StatusCode, response.Header, string(content)}, err
}

func expectOK(ctx context.Context, c *http.Client, url string) error {
	answer, err := Fetch(ctx, c, http.MethodGet, url, "", "")
	if err == nil && answer.Status != http.StatusOK {
		err = fmt.Errorf("%s answered %d: %s", url, answer.Status, answer.Body)
	}
	return err
}
