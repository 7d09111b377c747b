// Package manager is `rayguard operator`: it wires the reconcilers, webhooks, probes and metrics together.
package manager

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	clientconfig "sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/rayguard/rayguard/controllers"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/kube/scheme"
	"github.com/rayguard/rayguard/internal/operator/admission"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/kuberay"
	"github.com/rayguard/rayguard/internal/operator/metrics"
	"github.com/rayguard/rayguard/internal/operator/probe"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/version"
)

// Run operates until ctx ends.
func Run(ctx context.Context, args []string) error {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	_, err = os.Stat(filepath.Join(o.webhookCertPath, pki.CertFile))
	if o.webhooks && o.certificateSecret == "" && err != nil {
		return fmt.Errorf("the webhooks have no certificate: point --webhook-cert-path at one, or set ENABLE_WEBHOOKS=false: %w", err)
	}
	config, err := clientconfig.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the API server: set KUBECONFIG: %w", err)
	}
	config.UserAgent = "rayguard/" + version.String()

	if o.certificateSecret != "" {
		if err := startOwnCertificate(ctx, config, o); err != nil {
			return err
		}
	}
	views := &supervisor{}
	metricsTLS := []func(*tls.Config){views.followTLSProfile}
	webhookTLS := []func(*tls.Config){admission.OnlyHTTP1, views.followTLSProfile}
	leaveMemoryHeadroom()
	mgr, err := manager.New(config, manager.Options{
		Scheme:                 scheme.New(),
		HealthProbeBindAddress: o.probeAddress,
		PprofBindAddress:       o.pprofAddress,
		WebhookServer: webhook.NewServer(webhook.Options{
			Host:    o.webhookHost,
			Port:    o.webhookPort,
			CertDir: o.webhookCertPath,
			TLSOpts: webhookTLS,
		}),
		Metrics: metricsserver.Options{
			BindAddress:    o.metricsAddress,
			SecureServing:  true,
			CertDir:        o.webhookCertPath,
			TLSOpts:        metricsTLS,
			FilterProvider: guardMetrics,
		},
	})
	if err != nil {
		return err
	}
	if err := wire(mgr, views, o); err != nil {
		return err
	}
	if o.csv != "" && o.webhooks {
		if err := keepOLMCertificate(ctx, mgr.GetAPIReader(), mgr.GetClient(), o.operator.Namespace); err != nil {
			mgr.GetLogger().Error(err, "OLM may replace the webhooks' certificate after this upgrade")
		}
	}
	mgr.GetLogger().Info("starting", "version", version.String(), "webhooks", o.webhooks)
	return mgr.Start(ctx)
}

// leaveMemoryHeadroom lowers GOMEMLIMIT, which the Deployment sets to the container's whole limit.
func leaveMemoryHeadroom() {
	const unchanged = -1
	limit := debug.SetMemoryLimit(unchanged)
	debug.SetMemoryLimit(limit / 100 * 85)
}

func wire(mgr manager.Manager, views *supervisor, o options) error {
	clientset, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	operatorMetrics, metricsErr := metrics.New(runtimemetrics.Registry)
	election, electionErr := newElection(mgr.GetConfig(), o)
	if err := errors.Join(metricsErr, electionErr); err != nil {
		return err
	}
	// Core events, because the bundle validator takes any right on events.k8s.io for use of its removed beta.
	events := record.NewBroadcaster()
	events.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: clientset.CoreV1().Events("")})
	views.manager = mgr
	views.election = election
	views.discovery = clientset.Discovery().RESTClient()
	views.reconcilers = controllers.Config{
		Operator:       o.operator,
		Webhooks:       o.webhookNamespaces,
		ServesWebhooks: o.webhooks,
		KubeRay:        kuberay.New(clientset),
		Metrics:        operatorMetrics,
		Isolation:      probe.NewIsolation(),
		TLS:            probe.NewTLS(),
		Token:          probe.NewToken(),
		Options:        cache.Options{PolicyGrace: o.policyGrace, CSV: client.ObjectKey{Namespace: o.operator.Namespace, Name: o.csv}},
		Events:         events.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: names.ManagedBy}),
	}
	err = errors.Join(mgr.Add(views), mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", views.ready))
	if o.webhooks {
		webhooks := &admission.Webhooks{View: views.current.Load, Operator: o.operator, Results: operatorMetrics.Admissions}
		webhooks.Register(mgr.GetWebhookServer())
		err = errors.Join(err, mgr.AddReadyzCheck("webhooks", mgr.GetWebhookServer().StartedChecker()))
	}
	return err
}

// guardMetrics does the work of controller-runtime's filter, which would link the API server's libraries into every proxy.
func guardMetrics(config *rest.Config, _ *http.Client) (metricsserver.Filter, error) {
	reviewer, err := auth.New(config, clock.RealClock{}, auth.Options{})
	return func(_ logr.Logger, next http.Handler) (http.Handler, error) { return reviewer.GuardMetrics(next), nil }, err
}
