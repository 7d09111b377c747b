package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	configv1 "github.com/openshift/api/config/v1"
	authnv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rayguard/rayguard/internal/kube/scheme"
)

// IngressDomain is the domain of the stand-in for OpenShift.
const IngressDomain = "apps.rayguard.test"

// API is a set of CRDs in a module.
type API struct {
	Module string
	Files  []string
	// disables names an admission plugin that the API server runs without.
	disables string
}

// The optional APIs. OpenShift's are served as CRDs, and no router admits its Routes.
var (
	KubeRay = API{Module: KubeRayModule, Files: []string{
		"config/crd/bases/ray.io_rayclusters.yaml", "config/crd/bases/ray.io_rayjobs.yaml", "config/crd/bases/ray.io_rayservices.yaml",
	}}
	OpenShift = API{Module: OpenShiftModule, Files: []string{
		"route/v1/zz_generated.crd-manifests/routes.crd.yaml",
		"config/v1/zz_generated.crd-manifests/0000_10_config-operator_01_apiservers-Default.crd.yaml",
		"config/v1/zz_generated.crd-manifests/0000_10_config-operator_01_authentications-Default.crd.yaml",
		"config/v1/zz_generated.crd-manifests/0000_10_config-operator_01_consoles.crd.yaml",
		"config/v1/zz_generated.crd-manifests/0000_10_config-operator_01_ingresses-Default.crd.yaml",
		"config/v1/zz_generated.crd-manifests/0000_03_config-operator_01_proxies.crd.yaml",
	}}
	// EarlyOpenShift applies no admission policy to Routes. Nor does it to anything else, which no API server can keep apart.
	EarlyOpenShift  = API{Module: OpenShiftModule, Files: OpenShift.Files, disables: "ValidatingAdmissionPolicy"}
	AdminPolicies   = API{Module: networkPolicyModule + "@v0.1.7", Files: []string{"config/crd/standard/policy.networking.k8s.io_adminnetworkpolicies.yaml"}}
	ClusterPolicies = API{Module: networkPolicyModule, Files: []string{"config/crd/standard/policy.networking.k8s.io_clusternetworkpolicies.yaml"}}
	Gateway         = API{Module: GatewayModule, Files: []string{
		"config/crd/standard/gateway.networking.k8s.io_backendtlspolicies.yaml",
		"config/crd/standard/gateway.networking.k8s.io_gatewayclasses.yaml",
		"config/crd/standard/gateway.networking.k8s.io_gateways.yaml",
		"config/crd/standard/gateway.networking.k8s.io_httproutes.yaml",
		"config/crd/standard/gateway.networking.k8s.io_tlsroutes.yaml",
	}}
)

// ClustersOnly is KubeRay's API without RayJob and RayService, whose CRDs take seconds to install.
func (a API) ClustersOnly() API { return API{Module: a.Module, Files: a.Files[:1]} }

// At returns the API as another version of its module has it.
func (a API) At(version string) API { return API{Module: a.Module + "@" + version, Files: a.Files} }

// Cluster is a real etcd and API server, with no node.
type Cluster struct {
	// Config and Client are an admin's.
	Config     *rest.Config
	Client     client.Client
	Kubeconfig string
	// Dir holds logs and scratch files until Stop.
	Dir string

	env      *envtest.Environment
	mu       sync.Mutex
	cleanups []func()
}

// NewClient returns an uncached client that knows every kind that the tests use.
func NewClient(config *rest.Config) (client.Client, error) {
	log.SetLogger(logr.Discard())
	kinds := scheme.New()
	if err := apiextensionsv1.AddToScheme(kinds); err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: kinds})
}

// Start runs the programs in KUBEBUILDER_ASSETS, and installs apis.
func Start(ctx context.Context, apis ...API) (_ *Cluster, err error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return nil, errors.New("KUBEBUILDER_ASSETS is empty: run this through make, or set it to a folder with etcd and kube-apiserver")
	}
	log.SetLogger(logr.Discard())
	c := &Cluster{env: &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: 2 * time.Minute, ControlPlaneStopTimeout: time.Minute}}
	if c.Dir, err = os.MkdirTemp("", "rayguard-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.Stop()
		}
	}()
	c.env.ControlPlane.Etcd = &envtest.Etcd{}
	c.env.ControlPlane.Etcd.Configure().Set("quota-backend-bytes", "8000000000")
	c.env.ControlPlane.GetAPIServer().CertDir = c.Dir // Its own folder would not outlast a restart.
	c.env.ControlPlane.GetAPIServer().Configure().
		Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement").
		Set("service-cluster-ip-range", "10.96.0.0/16").
		Set("shutdown-watch-termination-grace-period", "1s")
	for _, api := range apis {
		if api.disables != "" {
			c.env.ControlPlane.GetAPIServer().Configure().Append("disable-admission-plugins", api.disables)
		}
	}
	starting.RLock()
	running.Store(c, true)
	c.Config, err = c.env.Start()
	starting.RUnlock()
	if err != nil {
		return nil, fmt.Errorf("starting the control plane: %w", err)
	}
	c.Config.QPS, c.Config.WarningHandler = -1, rest.NoWarnings{}
	c.Kubeconfig = filepath.Join(c.Dir, "admin.kubeconfig")
	if c.Client, err = NewClient(c.Config); err != nil {
		return nil, err
	}
	nginx := &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: "nginx"}, Spec: networkingv1.IngressClassSpec{Controller: "k8s.io/ingress-nginx"}}
	return c, errors.Join(os.WriteFile(c.Kubeconfig, c.env.KubeConfig, 0o600), c.Client.Create(ctx, nginx), c.Install(ctx, apis...))
}

// Stop ends all that was started for the cluster, and removes its files.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, wasRunning := running.Load(c); !wasRunning {
		return
	}
	defer running.Delete(c)
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
	_ = c.env.Stop()
	_ = os.RemoveAll(c.Dir)
}

// RestartAPIServer stops the API server and starts it again, on the same address and etcd, and waits until it is ready.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	server := c.env.ControlPlane.GetAPIServer()
	if err := server.Stop(); err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	admin, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return err
	}
	return Wait(ctx, time.Minute, func() error { return expectOK(ctx, admin, strings.TrimSuffix(c.Config.Host, "/")+"/readyz") })
}

// Install adds APIs and waits until they are served.
func (c *Cluster) Install(ctx context.Context, apis ...API) error {
	for _, api := range apis {
		dir, err := ModuleDir(ctx, api.Module)
		if err != nil {
			return err
		}
		options := envtest.CRDInstallOptions{ErrorIfPathMissing: true, MaxTime: time.Minute}
		for _, file := range api.Files {
			options.Paths = append(options.Paths, filepath.Join(dir, file))
		}
		if _, err := envtest.InstallCRDs(c.Config, options); err != nil {
			return err
		}
		if api.Module == OpenShiftModule {
			ingress := &configv1.Ingress{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}, Spec: configv1.IngressSpec{Domain: IngressDomain}}
			if err := c.Client.Create(ctx, ingress); err != nil {
				return err
			}
		}
	}
	return nil
}

// Run starts a process that Stop will end.
func (c *Cluster) Run(path string, env []string, args ...string) (*Process, error) {
	starting.RLock()
	defer starting.RUnlock()
	process, err := StartProcess(c.Dir, path, env, args...)
	if err == nil {
		c.onStop(process.Stop)
	}
	return process, err
}

// StartControllerManager adds garbage collection, role aggregation and Deployments.
func (c *Cluster) StartControllerManager() (*Process, error) {
	return c.Run(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kube-controller-manager"), nil,
		"--kubeconfig="+c.Kubeconfig, "--secure-port=0", "--leader-elect=false", "--flex-volume-plugin-dir="+c.Dir,
		"--controllers=garbagecollector,clusterrole-aggregation,namespace,serviceaccount,deployment,replicaset")
}

// StartKubeRay runs the real KubeRay operator.
func (c *Cluster) StartKubeRay() (*Process, error) {
	return c.Run(Bin("kuberay-operator"), []string{"KUBECONFIG=" + c.Kubeconfig},
		"--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=0")
}

// ClientCertKubeconfig returns a kubeconfig file for a user who has a certificate and no token.
func (c *Cluster) ClientCertKubeconfig(user string) (string, error) {
	added, err := c.env.AddUser(envtest.User{Name: user}, nil)
	if err != nil {
		return "", err
	}
	content, err := added.KubeConfig()
	path := filepath.Join(c.Dir, user+".kubeconfig")
	return path, errors.Join(err, os.WriteFile(path, content, 0o600))
}

// Token returns a token of a ServiceAccount that exists.
func Token(ctx context.Context, c client.Client, namespace, account string) (string, error) {
	request := &authnv1.TokenRequest{Spec: authnv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 3600))}}
	err := c.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: account}}, request)
	return request.Status.Token, err
}

// NewUser makes a ServiceAccount with these ClusterRoles in its namespace, and returns its token.
func NewUser(ctx context.Context, c client.Client, namespace, name string, roles ...string) (string, error) {
	err := c.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
	for _, role := range roles {
		err = errors.Join(err, c.Create(ctx, Binding(namespace, role, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name})))
	}
	if err != nil {
		return "", err
	}
	return Token(ctx, c, namespace, name)
}

// NewAdmin makes a ServiceAccount that may do anything in all namespaces, and returns its token.
func NewAdmin(ctx context.Context, c client.Client, namespace, name string) (string, error) {
	local := Binding(namespace, "cluster-admin", rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name})
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: namespace + "-" + name}, RoleRef: local.RoleRef, Subjects: local.Subjects}
	if err := c.Create(ctx, binding); err != nil {
		return "", err
	}
	return NewUser(ctx, c, namespace, name)
}

// Binding grants a ClusterRole in one namespace.
func Binding(namespace, role string, subject rbacv1.Subject) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: subject.Name + "-" + role},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{subject},
	}
}

// WriteKubeconfig writes a new file in dir by which token reaches server.
func WriteKubeconfig(dir string, server *rest.Config, token string) (string, error) {
	file, err := os.CreateTemp(dir, "*.kubeconfig")
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(file.Close(), clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"test": {
			Server: server.Host, CertificateAuthorityData: server.CAData, CertificateAuthority: server.CAFile,
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, file.Name()))
}
