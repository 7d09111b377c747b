package main

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// measureApps measures a published port and the home page, on a Shared proxy that has a whole fleet.
func (b bench) measureApps(ctx context.Context) error {
	model, port := startUpstream()
	defer model.Close()
	return withModel(ctx, b.clusters, port, func(f *fleet, proxy *harness.Proxy, url string) error {
		if err := errors.Join(f.measureHome(ctx, proxy), f.compareWithPeers(ctx, proxy, url, model.Listener.Addr().String())); err != nil {
			return err
		}
		summary.add("peak MiB of a Shared proxy", memoryMiB(proxy.PID(), "VmHWM"))
		return nil
	})
}

// withModel publishes a local port through the Shared proxy of a fleet.
func withModel(ctx context.Context, size int, port int32, use func(f *fleet, proxy *harness.Proxy, url string) error) error {
	return withFleet(ctx, size, func(f *fleet) error {
		if _, err := f.secure(ctx, "", fixture.PlainDashboard); err != nil {
			return err
		}
		url, publishErr := f.publish(ctx, namespaceOf(0), port)
		proxy, err := f.runSharedProxy(ctx)
		if err := errors.Join(publishErr, err); err != nil {
			return err
		}
		return use(f, proxy, url)
	})
}

func (f *fleet) publish(ctx context.Context, namespace string, port int32) (url string, err error) {
	access, err := f.runCluster(ctx, fixture.Cluster(namespace, "model", fixture.Annotation(rayspec.AnnotationPublish, rayspec.ServeApp),
		fixture.HeadPorts(corev1.ContainerPort{Name: rayspec.ServeApp, ContainerPort: port})))
	if err != nil {
		return "", err
	}
	return access.Status.Apps[0].URL, nil
}

// runCluster gives a new cluster a head on loopback, and waits for its addresses.
func (f *fleet) runCluster(ctx context.Context, cluster *rayv1.RayCluster) (access v1alpha1.RayAccess, err error) {
	err = f.Client.Create(ctx, cluster)
	head := fixture.Pod(cluster, names.NodeHead, cluster.Name+"-head")
	err = errors.Join(err, f.Client.Create(ctx, head), f.MarkRunning(ctx, head), harness.Wait(ctx, time.Minute, func() error {
		return errors.Join(f.Client.Get(ctx, client.ObjectKeyFromObject(cluster), &access),
			testenv.Expect("it has an address", access.Status.DashboardURL != "", true),
			testenv.Expect("published ports", len(access.Status.Apps), len(rayspec.PublishedNames(cluster))))
	}))
	return access, err
}

func (f *fleet) runSharedProxy(ctx context.Context) (*harness.Proxy, error) {
	return f.runSharedProxyThrough(ctx, f.Config)
}

func (f *fleet) runSharedProxyThrough(ctx context.Context, api *rest.Config) (*harness.Proxy, error) {
	var deployment appsv1.Deployment
	key := client.ObjectKey{Namespace: harness.OperatorNamespace, Name: names.Policy(f.policy.Name).Proxy()}
	if err := errors.Join(f.Client.Get(ctx, client.ObjectKeyFromObject(f.policy), f.policy), f.Client.Get(ctx, key, &deployment)); err != nil {
		return nil, err
	}
	return f.RunProxy(ctx, api, &deployment)
}

// measureHome takes each user's first visit, when no answer is cached.
func (f *fleet) measureHome(ctx context.Context, proxy *harness.Proxy) error {
	const role = "rayguard-dashboard-user"
	for user, namespaces := range map[string]int{"one": 1, "all": f.size / clustersPerNamespace} {
		token, err := harness.NewUser(ctx, f.Client, namespaceOf(0), user)
		if err := errors.Join(err, inParallel(ctx, namespaces, func(ctx context.Context, i int) error {
			return f.Client.Create(ctx, harness.Binding(namespaceOf(i*clustersPerNamespace), role, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespaceOf(0), Name: user}))
		})); err != nil {
			return err
		}
		started := time.Now()
		if err := call(ctx, proxy.HTTP, http.MethodGet, f.policy.Status.HomeURL, token, ""); err != nil {
			return err
		}
		summary.add("seconds for the home page, with rights in "+user+" of the namespaces", time.Since(started).Seconds())
	}
	return nil
}

func (f *fleet) compareWithPeers(ctx context.Context, proxy *harness.Proxy, url, upstream string) error {
	token, tokenErr := harness.NewUser(ctx, f.Client, namespaceOf(0), "caller", "rayguard-app-user")
	traefik, err := f.startTraefik(upstream)
	nginx, asking, nginxErr := f.startNginx(upstream)
	if err := errors.Join(tokenErr, err, nginxErr); err != nil {
		return err
	}
	prompt := strings.Repeat("x", 1024)
	rates, err := throughputs(ctx, []*http.Client{proxy.HTTP, traefik, nginx, asking}, func(c *http.Client) error {
		return call(ctx, c, http.MethodPost, url, token, prompt)
	})
	if err != nil {
		return err
	}
	summary.add("requests a second through a published port", rates[0])
	for i, peer := range []string{"Traefik", "nginx", "nginx with oauth2-proxy"} {
		summary.add("the same in per cent of "+peer, 100*rates[0]/rates[i+1])
	}

	var direct, proxied []float64
	timeCall := func(milliseconds *[]float64, c *http.Client, url string) error {
		started := time.Now()
		err := call(ctx, c, http.MethodPost, url, token, prompt)
		*milliseconds = append(*milliseconds, 1000*time.Since(started).Seconds())
		return err
	}
	for i := 0; i < 2000 && err == nil; i++ {
		err = errors.Join(timeCall(&direct, http.DefaultClient, "http://"+upstream), timeCall(&proxied, proxy.HTTP, url))
	}
	summary.add("milliseconds that a published port adds at the median", harness.Median(proxied)-harness.Median(direct))
	return err
}
