package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Metrics is a page in Prometheus's text format.
type Metrics string

// Sum adds up the series of a metric whose labels contain each of parts.
func (m Metrics) Sum(name string, parts ...string) float64 {
	var sum float64
lines:
	for line := range strings.Lines(string(m)) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		for _, part := range parts {
			if !strings.Contains(line, part) {
				continue lines
			}
		}
		value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		sum += value
	}
	return sum
}

// MetricsToken returns the token of an account that holds the shipped role for scraping.
func MetricsToken(ctx context.Context, c client.Client) (string, error) {
	meta := metav1.ObjectMeta{Name: "scraper"}
	if err := Apply[client.Object](ctx, c, OperatorNamespace, &corev1.ServiceAccount{ObjectMeta: meta}, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "rayguard-metrics-reader"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: OperatorNamespace, Name: meta.Name}},
	}); err != nil {
		return "", err
	}
	return Token(ctx, c, OperatorNamespace, meta.Name)
}

// Scraper returns a function that reads an operator's metrics.
func (i *Installation) Scraper(ctx context.Context, operator *Operator) (func() (Metrics, error), error) {
	token, err := MetricsToken(ctx, i.Client)
	scraper := HTTPSClient(Loopback(operator.MetricsPort), i.Certificate.CA.CertPEM, "127.0.0.1")
	scraper.Transport.(*http.Transport).DisableCompression = true // The benchmark scrapes often, and counts the operator's CPU.
	return func() (Metrics, error) {
		answer, err := Fetch(ctx, scraper, http.MethodGet, "https://operator/metrics", token, "")
		if err == nil && answer.Status != http.StatusOK {
			err = fmt.Errorf("/metrics answered %d: %s", answer.Status, answer.Body)
		}
		return Metrics(answer.Body), err
	}, err
}

// WaitIdle waits until the operator has made at least passes over clusters, and
// has nothing queued or running in several scrapes in a row.
func WaitIdle(ctx context.Context, timeout time.Duration, passes int, scrape func() (Metrics, error)) error {
	var last float64
	quiet := 0
	return Wait(ctx, timeout, func() error {
		metrics, err := scrape()
		done := metrics.Sum("controller_runtime_reconcile_total", `controller="raycluster"`)
		busy := metrics.Sum("workqueue_depth") + metrics.Sum("controller_runtime_active_workers")
		if quiet++; err != nil || done != last || done < float64(passes) || busy > 0 {
			quiet = 0
		}
		if last = done; quiet < 3 {
			return errors.Join(err, fmt.Errorf("the operator is busy after %.0f passes", done))
		}
		return nil
	})
}
