//go:build e2e && matrix

package e2e

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func (s stage) browserSignsIn(entry, provider, address string) {
	tab, closeTab := s.openTab(entry, provider, address)
	defer closeTab()
	s.inPage(tab, signInAs("carol"))
	s.showsTheDashboard(tab, "carol@example.com")
}

func (s stage) firstEvent(entry string, ca []byte, address string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(limited, http.MethodGet, address, nil)
	s.Must(err)
	request.Header.Set("Authorization", "Bearer "+s.editor)
	response, err := harness.HTTPSClient(entry, ca, "").Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	return bufio.NewReader(response.Body).ReadString('\n')
}

func throughSkipper(spec *v1alpha1.RayGuardPolicySpec) {
	spec.Exposure.Routing = v1alpha1.RoutingPerHost
	spec.Exposure.Ingress = v1alpha1.IngressExposure{
		ClassName:   "skipper",
		Annotations: map[string]string{"zalando.org/skipper-backend-protocol": "https"},
	}
}

func TestFrontDoors(t *testing.T) {
	s := newStage(t)
	defer s.saveLogs()
	wildcard := testenv.GetIn[corev1.Secret](s.Env, traefikNamespace, "wildcard")
	s.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: harness.OperatorNamespace, Name: "wildcard"}, Data: wildcard.Data})
	_, err := kubectl("apply", "-n", traefikNamespace, "-f", testdata("skipper.yaml"))
	s.Must(errors.Join(err, rolledOut(traefikNamespace, "skipper")))

	policy, name := s.Policy(fixture.Ingress, fixture.Certificates), names.Policy(s.Namespace)
	provider, providersCA := s.signInThrough(policy)
	cluster := s.Cluster("demo", fixture.Groups(0), runnable, fixture.Annotation(rayspec.AnnotationPublish, "ticker"),
		fixture.HeadPorts(corev1.ContainerPort{Name: "ticker", ContainerPort: 7000}, corev1.ContainerPort{Name: "gcs-server", ContainerPort: 6379},
			corev1.ContainerPort{Name: "dashboard", ContainerPort: 8265}))
	head := s.up(cluster, 1).Head()
	ticker, err := os.ReadFile(testdata("work", "ticker.py"))
	s.Must(errors.Join(err, put(head, "/tmp/ticker.py", string(ticker))))
	s.sh(head, "setsid python /tmp/ticker.py >/dev/null 2>&1 &")
	status, certificate := s.Access(cluster).Status, s.credentials(cluster)

	for _, door := range []struct {
		name, namespace, service, routes string
		edit                             fixture.PolicyEdit
		relays                           bool
	}{
		{name: "TraefikIngress", namespace: traefikNamespace, service: "traefik", routes: "ingress", edit: fixture.Wildcard},
		// Skipper cannot read a wildcard host, so each host gets a route.
		{name: "Skipper", namespace: traefikNamespace, service: "skipper", routes: "ingress ingress ingress ingress ingress", edit: throughSkipper},
		{name: "LoadBalancer", namespace: harness.OperatorNamespace, service: name.LoadBalancer(), edit: fixture.LoadBalancer("wildcard"), relays: true},
		{name: "TraefikGateway", namespace: traefikNamespace, service: "traefik", routes: "httproute tlsroute", relays: true,
			edit: func(spec *v1alpha1.RayGuardPolicySpec) { gateway(spec); fixture.Wildcard(spec) }},
	} {
		s.sub(door.name, func(t *testing.T, s stage) {
			s.EditPolicy(policy, door.edit)
			service := testenv.GetIn[corev1.Service](s.Env, door.namespace, door.service)
			if service.Spec.Type == corev1.ServiceTypeLoadBalancer { // A cloud's part.
				s.EditStatus(service, func() {
					service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "lb.rayguard.test"}}
				})
			}
			s.PolicyIs(policy, ready, "True")
			s.Eventually(func() error {
				routes, err := kubectl("get", "ingresses,httproutes,tlsroutes", "-A", "-o", "jsonpath={.items[*].kind}")
				return errors.Join(err, testenv.Expect("all routes", strings.ToLower(routes), door.routes))
			})
			s.Must(rolledOut(harness.OperatorNamespace, name.Proxy()))
			entry := net.JoinHostPort(service.Spec.ClusterIP, "443")
			s.Eventually(func() error {
				line, err := s.firstEvent(entry, wildcard.Data[pki.CACertFile], s.Access(cluster).Status.Apps[0].URL)
				return errors.Join(err, testenv.Expect("the stream's first line", line, "data: tick\n"))
			})

			user := s.certificateUser(strings.ToLower(door.name), "rayguard-dashboard-user")
			caFlag := s.through(entry, &user)
			user.Env[len(user.Env)-1] += "," + provider
			s.Must(os.WriteFile(strings.TrimPrefix(caFlag, "--dashboard-ca="), slices.Concat(wildcard.Data[pki.CACertFile], providersCA), 0o600))
			outcome := user.Run(ctx, "exec", "demo", caFlag, "--", "ray", "job", "submit", "--working-dir", testdata("work"), "--", "python", "job.py")
			assert.Check(t, strings.Contains(outcome.Stderr, "through "+status.DashboardURL) && strings.Contains(outcome.Stdout, "the task ran on"), outcome)
			outcome = user.Run(ctx, "exec", "demo", caFlag, "--", "python", testdata("work", "connect.py"))
			assert.Check(t, is.Contains(outcome.Stdout, "the answer is 42"), outcome)
			outcome = user.Run(ctx, "doctor", caFlag)
			assert.Check(t, outcome.Code == 0 && strings.Contains(outcome.Stdout, "PASS  sign-in-redirect"), outcome)
			t.Log("\n" + outcome.Stdout)
			s.browserSignsIn(entry, provider, status.DashboardURL)

			if door.relays {
				s.sh(laptop, "echo %s %s > /etc/hosts; echo 127.0.0.1 localhost $HOSTNAME >> /etc/hosts", service.Spec.ClusterIP, names.Of(cluster).ClientHost(fixture.Domain))
				s.connects(cluster, certificate)
			}
		})
	}
}

func (s stage) showsTheDashboard(tab context.Context, user string) {
	s.T.Helper()
	s.Eventually(func() error {
		shown, err := evaluate(tab, `document.title + document.querySelector("rayguard-banner").shadowRoot.textContent`)
		return errors.Join(err, testenv.Expect(shown, strings.HasPrefix(shown, "Ray Dashboard") && strings.Contains(shown, user), true))
	})
}
