package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// This file does the kubelet's part where there is none.

// Proxy is the container of a proxy's Deployment, running as a local process.
type Proxy struct {
	*Process
	Address, AdminAddress, RelayAddress string
	// PublicAddress is empty for a proxy without a load balancer.
	PublicAddress string
	// HTTP reaches it under any host name, and verifies its certificate.
	HTTP       *http.Client
	SecretsDir string
	CA         []byte
}

// ProxyConfig returns what a Deployment tells its proxy.
func ProxyConfig(deployment *appsv1.Deployment) (proxyconfig.Config, error) {
	return proxyconfig.Parse(expand(deployment.Spec.Template.Spec.Containers[0].Args)[1:])
}

// ProxyEdit changes that.
type ProxyEdit func(*proxyconfig.Config)

// Upstream leads a Dedicated proxy to a dashboard on this machine.
func Upstream(address string) ProxyEdit {
	return func(config *proxyconfig.Config) { config.Upstream = address }
}

// RunProxy runs a proxy Deployment's container with its volume and ServiceAccount.
// api is the API server as it reaches it. edits change what the Deployment tells it.
func (c *Cluster) RunProxy(ctx context.Context, api *rest.Config, deployment *appsv1.Deployment, edits ...ProxyEdit) (*Proxy, error) {
	pod := deployment.Spec.Template.Spec
	proxy := &Proxy{Address: Loopback(FreePort()), AdminAddress: Loopback(FreePort()), RelayAddress: Loopback(FreePort())}
	var err error
	if proxy.SecretsDir, err = os.MkdirTemp(c.Dir, "proxy-"); err != nil {
		return nil, err
	}
	service := names.ServiceHost(deployment.Name, deployment.Namespace)
	serving, servingErr := c.servingSecret(ctx, client.ObjectKey{Namespace: deployment.Namespace, Name: pod.Volumes[0].Projected.Sources[0].Secret.Name}, service)
	kubeconfig, err := c.KubeconfigOf(ctx, api, deployment.Namespace, pod.ServiceAccountName)
	if err := errors.Join(servingErr, err, c.Mount(ctx, deployment.Namespace, pod.Volumes[0], proxy.SecretsDir)); err != nil {
		return nil, err
	}
	env := []string{"KUBECONFIG=" + kubeconfig}
	for _, variable := range pod.Containers[0].Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	config, err := ProxyConfig(deployment)
	if err != nil {
		return nil, err
	}
	if config.PublicListen != "" {
		proxy.PublicAddress = Loopback(FreePort())
	}
	config.SecretsDir = proxy.SecretsDir
	config.Listen = proxy.Address
	config.AdminListen = proxy.AdminAddress
	config.RelayListen = proxy.RelayAddress
	config.PublicListen = proxy.PublicAddress
	config.Drain = 0
	config.ShutdownTimeout = time.Second
	for _, edit := range edits {
		edit(&config)
	}
	proxy.Process, err = c.Run(Rayguard(), env, append([]string{"proxy"}, config.Args()...)...)
	if err != nil {
		return nil, err
	}
	proxy.CA = serving.Data[pki.CACertFile]
	proxy.HTTP = HTTPSClient(proxy.Address, proxy.CA, service)
	admin := HTTPSClient(proxy.AdminAddress, proxy.CA, service)
	return proxy, proxy.WaitUntil(ctx, time.Minute, func() error { return expectOK(ctx, admin, "https://admin/healthz") })
}

// servingSecret stands in for OpenShift's service-ca where the Secret is missing.
func (c *Cluster) servingSecret(ctx context.Context, key client.ObjectKey, host string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if err := c.Client.Get(ctx, key, secret); !apierrors.IsNotFound(err) {
		return secret, err
	}
	certificate, err := NewCertificate(host, "127.0.0.1")
	if err != nil {
		return nil, err
	}
	secret = certificate.Secret(key.Namespace, key.Name)
	return secret, c.Client.Create(ctx, secret)
}

func expand(args []string) []string {
	expanded := make([]string, len(args))
	for i, arg := range args {
		expanded[i] = strings.ReplaceAll(arg, "$$", "$")
	}
	return expanded
}

// Mount writes the files of a projected volume into dir.
func (c *Cluster) Mount(ctx context.Context, namespace string, volume corev1.Volume, dir string) error {
	for _, source := range volume.Projected.Sources {
		var secret corev1.Secret
		var configMap corev1.ConfigMap
		var items []corev1.KeyToPath
		var optional *bool
		var err error
		if source.Secret != nil {
			items, optional, err = source.Secret.Items, source.Secret.Optional, c.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: source.Secret.Name}, &secret)
		} else {
			items, optional, err = source.ConfigMap.Items, source.ConfigMap.Optional, c.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: source.ConfigMap.Name}, &configMap)
		}
		if apierrors.IsNotFound(err) && ptr.Deref(optional, false) {
			continue
		}
		for _, item := range items {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, item.Path), append(secret.Data[item.Key], configMap.Data[item.Key]...), 0o600))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// IssueCert runs the init container that the webhook put into pod, for the address
// 127.0.0.1. It marks the pod as running, and returns the folder with its certificate.
func (c *Cluster) IssueCert(ctx context.Context, pod *corev1.Pod) (dir, output string, err error) {
	dir, output, receipt, err := c.issueCert(ctx, pod)
	if err != nil {
		return "", "", err
	}
	return dir, output, c.MarkRunning(ctx, pod, receipt)
}

func (c *Cluster) issueCert(ctx context.Context, pod *corev1.Pod) (dir, output string, status corev1.ContainerStatus, err error) {
	issuer := rayspec.Container(pod.Spec.InitContainers, names.IssuerContainer)
	if issuer == nil {
		return "", "", status, fmt.Errorf("the pod %s has no container %s", pod.Name, names.IssuerContainer)
	}
	var ca corev1.Secret
	for _, volume := range pod.Spec.Volumes {
		if volume.Name == names.CAVolume {
			err = Wait(ctx, time.Minute, func() error {
				return c.Client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: volume.Secret.SecretName}, &ca)
			})
		}
	}
	caDir, caErr := os.MkdirTemp(c.Dir, "ca-")
	dir, dirErr := os.MkdirTemp(c.Dir, "tls-")
	err = errors.Join(err, caErr, dirErr)
	for name, content := range ca.Data {
		err = errors.Join(err, os.WriteFile(filepath.Join(caDir, name), content, 0o600))
	}
	if err != nil {
		return "", "", status, err
	}
	receipt := filepath.Join(caDir, "receipt")
	command := exec.CommandContext(ctx, Rayguard(), append(expand(issuer.Args), "--ca-dir="+caDir, "--out-dir="+dir, "--receipt="+receipt)...)
	command.Env = []string{names.EnvPodIPs + "=127.0.0.1", coverageEnv()}
	printed, err := command.CombinedOutput()
	if err != nil {
		return "", "", status, fmt.Errorf("issue-cert: %w: %s", err, printed)
	}
	message, err := os.ReadFile(receipt)
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: string(message)}}
	return dir, string(printed), corev1.ContainerStatus{Name: issuer.Name, State: ended}, err
}

// MarkRunning reports pod as ready at 127.0.0.1.
func (c *Cluster) MarkRunning(ctx context.Context, pod *corev1.Pod, initStatuses ...corev1.ContainerStatus) error {
	return c.markRunningAt(ctx, pod, "127.0.0.1", initStatuses...)
}

func (c *Cluster) markRunningAt(ctx context.Context, pod *corev1.Pod, address string, initStatuses ...corev1.ContainerStatus) error {
	return EditStatus(ctx, c.Client, pod, func() {
		pod.Status.Phase, pod.Status.PodIP, pod.Status.InitContainerStatuses = corev1.PodRunning, address, initStatuses
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	})
}

// Edit reads obj, calls change and writes it back, again if someone else came between.
func Edit(ctx context.Context, c client.Client, obj client.Object, change func()) error {
	return edit(ctx, c, obj, change, func() error { return c.Update(ctx, obj) })
}

// EditStatus is Edit for the status.
func EditStatus(ctx context.Context, c client.Client, obj client.Object, change func()) error {
	return edit(ctx, c, obj, change, func() error { return c.Status().Update(ctx, obj) })
}

func edit(ctx context.Context, c client.Client, obj client.Object, change func(), write func() error) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	return retry.RetryOnConflict(backoff, func() error {
		if err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		change()
		return write()
	})
}
