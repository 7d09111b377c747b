package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// moveToPorts gives the sample's head ports that are free on this machine.
func moveToPorts(cluster *unstructured.Unstructured, ray harness.Ray) error {
	params := map[string]string{"dashboard-port": strconv.Itoa(ray.DashboardPort), "ray-client-server-port": strconv.Itoa(ray.ClientPort)}
	return unstructured.SetNestedStringMap(cluster.Object, params, "spec", "headGroupSpec", "rayStartParams")
}

// runProxy runs one replica of the Shared proxy as a local process, and reports its pods as ready.
func (d *demo) runProxy(ctx context.Context, policy names.Policy) (err error) {
	var deployment appsv1.Deployment
	var pods corev1.PodList
	key := client.ObjectKey{Namespace: harness.OperatorNamespace, Name: policy.Proxy()}
	if err := harness.Wait(ctx, patience, func() error {
		return errors.Join(
			d.Client.Get(ctx, key, &deployment),
			d.Client.List(ctx, &pods, client.InNamespace(key.Namespace), client.MatchingLabels{names.LabelProxy: key.Name}),
			testenv.Expect("the proxy has a pod", len(pods.Items) > 0, true))
	}); err != nil {
		return err
	}
	if d.proxy, err = d.RunProxy(ctx, d.Config, &deployment); err != nil {
		return err
	}
	fmt.Println("The proxy is up at https://" + d.proxy.Address)
	return d.MarkRunning(ctx, &pods.Items[0])
}

func (d *demo) runHead(ctx context.Context, cluster *rayv1.RayCluster, ray harness.Ray) error {
	head, err := d.head(ctx, cluster)
	if err != nil {
		return err
	}
	tlsDir, issued, err := d.RunHead(ctx, head, ray.ClientPort)
	if err != nil {
		return err
	}
	fmt.Print("\nissue-cert: ", issued)
	var secret corev1.Secret
	if name := rayspec.Declared(cluster).Auth.TokenSecret; name != "" {
		if err := d.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: name}, &secret); err != nil {
			return err
		}
	}
	token := string(secret.Data[rayspec.AuthTokenKey])
	if _, err := d.StartRay(ctx, tlsDir, token, ray.DashboardPort, fmt.Sprint("--ray-client-server-port=", ray.ClientPort)); err != nil {
		return err
	}
	fmt.Println("Ray is up under that certificate.")
	if token != "" {
		fmt.Println("It also demands the token that KubeRay made for it. The proxy adds that, so no user handles it.")
	}
	return nil
}
