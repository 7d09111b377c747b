package manager

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/version"
)

// Where OLM mounts the serving certificate.
const olmCertPath = "/tmp/k8s-webhook-server/serving-certs"

type options struct {
	leaderElect                                bool
	probeAddress, metricsAddress, pprofAddress string
	webhookHost, webhookCertPath               string
	webhookPort                                int
	// certificateSecret is empty unless the operator issues the webhooks' certificate itself.
	certificateSecret string
	webhooks          bool
	// webhookNamespaces repeats the namespaceSelector of the webhooks.
	webhookNamespaces labels.Selector
	csv               string
	policyGrace       time.Duration
	operator          render.Operator
}

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("rayguard operator", flag.ContinueOnError)
	flags.BoolVar(&o.leaderElect, "leader-elect", false, "reconcile in one replica at a time; all replicas answer admission")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", "address for /healthz and /readyz")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", "0", "address for authenticated metrics over HTTPS, or 0 for none")
	flags.StringVar(&o.pprofAddress, "pprof-bind-address", "",
		"address for Go's profiler, which asks for no credentials: keep it on loopback")
	flags.StringVar(&o.webhookHost, "webhook-host", "", "address that the webhooks listen on; empty means all")
	flags.IntVar(&o.webhookPort, "webhook-port", 9443, "port that the webhooks listen on")
	flags.StringVar(&o.webhookCertPath, "webhook-cert-path", olmCertPath, "folder with the webhooks' tls.crt and tls.key")
	flags.StringVar(&o.certificateSecret, "webhook-cert-secret", "",
		"issue the webhooks' certificate, keep it in this Secret, and write it to --webhook-cert-path")
	flags.DurationVar(&o.policyGrace, "policy-grace-period", 30*time.Second,
		"how long clusters stay protected after their policy has gone, in case it is being replaced")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q: see rayguard operator --help", flags.Arg(0))
	}
	err := o.readEnvironment()
	return o, err
}

// readEnvironment reports all problems at once.
func (o *options) readEnvironment() error {
	var problems []error
	var err error
	if o.webhooks, err = strconv.ParseBool(cmp.Or(os.Getenv("ENABLE_WEBHOOKS"), "true")); err != nil {
		problems = append(problems, fmt.Errorf("ENABLE_WEBHOOKS is %q: set it to true or false", os.Getenv("ENABLE_WEBHOOKS")))
	}
	if o.webhookNamespaces, err = webhookNamespaces(o.webhooks); err != nil {
		problems = append(problems, fmt.Errorf("WEBHOOK_NAMESPACE_SELECTOR cannot be read: set it to a label selector in JSON: %w", err))
	}
	o.operator.Version = version.String()
	o.csv = os.Getenv("OPERATOR_CONDITION_NAME") // Only OLM v0 sets it.
	o.operator.Namespace = os.Getenv("POD_NAMESPACE")
	if o.operator.Namespace == "" {
		problems = append(problems, errors.New("POD_NAMESPACE is empty: set it to the operator's namespace"))
	}
	o.operator.Image = os.Getenv("RELATED_IMAGE_RAYGUARD")
	if o.operator.Image == "" {
		problems = append(problems, errors.New("RELATED_IMAGE_RAYGUARD is empty: set it to the image that proxies and init containers run"))
	}
	o.operator.OnPodNetwork = os.Getenv("POD_IP") != "" && os.Getenv("POD_IP") != os.Getenv("NODE_IP")
	resolvConf, _ := os.ReadFile("/etc/resolv.conf") // Without it, the usual domain remains.
	o.operator.Nameservers = names.Nameservers(string(resolvConf))
	resolvedDomain := cmp.Or(names.ClusterDomains(string(resolvConf))...)
	o.operator.ClusterDomain = cmp.Or(os.Getenv("CLUSTER_DOMAIN"), resolvedDomain, names.DefaultClusterDomain)
	if len(validation.IsDNS1123Subdomain(o.operator.ClusterDomain)) > 0 {
		problems = append(problems,
			fmt.Errorf("the cluster's DNS domain is %q: set CLUSTER_DOMAIN to one such as cluster.local", o.operator.ClusterDomain))
	}
	for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"} {
		if value := cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name))); value != "" {
			o.operator.ProxyEnv = append(o.operator.ProxyEnv, corev1.EnvVar{Name: name, Value: value})
		}
	}
	return errors.Join(problems...)
}

func webhookNamespaces(webhooks bool) (labels.Selector, error) {
	if !webhooks {
		return labels.Nothing(), nil
	}
	var selector metav1.LabelSelector
	if err := yaml.UnmarshalStrict([]byte(os.Getenv("WEBHOOK_NAMESPACE_SELECTOR")), &selector); err != nil {
		return nil, err
	}
	return metav1.LabelSelectorAsSelector(&selector)
}
