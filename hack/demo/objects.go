package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/harness"
)

type printWarnings struct{}

func (printWarnings) HandleWarningHeader(_ int, _, text string) { fmt.Println("Warning:", text) }

func isRay(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().Group == rayv1.GroupVersion.Group && slices.Contains([]string{"RayCluster", rayspec.KindRayJob, rayspec.KindRayService}, obj.GetKind())
}

// makesCluster is false for a RayJob that waits, or that runs on another's cluster.
func makesCluster(obj *unstructured.Unstructured) bool {
	if obj.GetKind() != rayspec.KindRayJob {
		return isRay(obj)
	}
	_, hasSpec, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "rayClusterSpec")
	suspended, _, _ := unstructured.NestedBool(obj.Object, "spec", "suspend")
	return hasSpec && !suspended
}

// apply creates the policy and the objects, and returns the clusters that come of them.
func (d *demo) apply(ctx context.Context, objects []*unstructured.Unstructured) ([]rayv1.RayCluster, error) {
	if err := d.applyPolicy(ctx); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(d.Config)
	config.WarningHandler = printWarnings{}
	user, err := harness.NewClient(config)
	if err != nil {
		return nil, err
	}
	expected := 0
	for _, obj := range objects {
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), namespace))
		obj.SetResourceVersion("") // The file may come from kubectl get.
		obj.SetOwnerReferences(nil)
		if err := d.ensureNamespace(ctx, obj.GetNamespace()); err != nil {
			return nil, err
		}
		switch err := user.Create(ctx, obj); {
		case meta.IsNoMatchError(err) && !isRay(obj):
			fmt.Printf("Leaving out the %s %s: its API is not installed here.\n", obj.GetKind(), obj.GetName())
		case isRay(obj) && err != nil, client.IgnoreAlreadyExists(err) != nil:
			return nil, fmt.Errorf("the %s was refused: %w", obj.GetKind(), err)
		default:
			fmt.Printf("%s/%s created\n", strings.ToLower(obj.GetKind()), obj.GetName())
		}
		if makesCluster(obj) {
			expected++
		}
	}
	var clusters rayv1.RayClusterList
	err = harness.Wait(ctx, patience, func() error {
		if err := d.Client.List(ctx, &clusters); err != nil || len(clusters.Items) >= expected {
			return err
		}
		return fmt.Errorf("KubeRay made %d of %d clusters", len(clusters.Items), expected)
	})
	if err != nil {
		err = errors.Join(err, d.kubectl(ctx, "events", "--all-namespaces", "--types=Warning"))
	}
	return clusters.Items, err
}

func (d *demo) applyPolicy(ctx context.Context) error {
	sample, err := harness.ReadObjects(filepath.Join(harness.Root(), "config", "samples", "policy.yaml"))
	if err != nil {
		return err
	}
	if err := harness.Apply(ctx, d.Client, "", sample...); err != nil {
		return err
	}
	if err := d.runProxy(ctx, names.Policy(sample[0].GetName())); err != nil {
		return err
	}
	return harness.Wait(ctx, patience, func() error {
		var policy v1alpha1.RayGuardPolicy
		if err := d.Client.Get(ctx, client.ObjectKey{Name: sample[0].GetName()}, &policy); err != nil || meta.IsStatusConditionTrue(policy.Status.Conditions, v1alpha1.ConditionReady) {
			return err
		}
		return fmt.Errorf("the policy is not ready: %v", policy.Status.Conditions)
	})
}

func (d *demo) waitForAccess(ctx context.Context, cluster *rayv1.RayCluster, ready bool) (*v1alpha1.RayAccess, error) {
	access := &v1alpha1.RayAccess{}
	return access, harness.Wait(ctx, patience, func() error {
		err := d.Client.Get(ctx, client.ObjectKeyFromObject(cluster), access)
		if err == nil && (len(access.Status.Conditions) == 0 || ready && !meta.IsStatusConditionTrue(access.Status.Conditions, v1alpha1.ConditionReady)) {
			err = fmt.Errorf("the RayAccess is not as expected: %v", access.Status.Conditions)
		}
		return err
	})
}

func (d *demo) show(ctx context.Context, cluster *rayv1.RayCluster) error {
	d.step("What rayguard made for " + cluster.Name)
	access, err := d.waitForAccess(ctx, cluster, false)
	if err != nil {
		return err
	}
	if err := errors.Join(
		d.kubectl(ctx, "get", "rayaccess", cluster.Name, "-n", cluster.Namespace),
		d.kubectl(ctx, "get", "networkpolicy,secret,service", "--all-namespaces", "-o", "name",
			"-l", names.LabelClusterName+"="+cluster.Name+","+names.LabelClusterNamespace+"="+cluster.Namespace),
	); err != nil {
		return err
	}
	for _, condition := range access.Status.Conditions[1:] {
		fmt.Printf("%s=%s (%s): %s\n", condition.Type, condition.Status, condition.Reason, condition.Message)
	}
	if err := d.showHead(ctx, cluster); err != nil {
		return err
	}
	return d.showRepair(ctx, cluster)
}

func (d *demo) head(ctx context.Context, cluster *rayv1.RayCluster) (*corev1.Pod, error) {
	var pods corev1.PodList
	if err := harness.Wait(ctx, patience/3, func() error {
		err := d.Client.List(ctx, &pods, client.InNamespace(cluster.Namespace), client.MatchingLabels{
			names.LabelRayCluster:  cluster.Name,
			names.LabelRayNodeType: names.NodeHead,
		})
		if err == nil && len(pods.Items) == 0 {
			err = errors.New("KubeRay made no head pod; its events above say why")
		}
		return err
	}); err != nil {
		return nil, errors.Join(err, d.kubectl(ctx, "events", "-n", cluster.Namespace, "--types=Warning"))
	}
	return &pods.Items[0], nil
}

func (d *demo) showHead(ctx context.Context, cluster *rayv1.RayCluster) error {
	if rayspec.Suspended(&cluster.Spec) || rayspec.ManagedElsewhere(&cluster.Spec) {
		return nil
	}
	d.step("The head pod, as KubeRay created it and the webhook changed it")
	head, err := d.head(ctx, cluster)
	if err != nil {
		return err
	}
	if rayspec.ClusterTLS(&cluster.Spec) != rayspec.TLSUnset {
		fmt.Println("The cluster brings its own TLS, so its pods are left alone.")
		return nil
	}
	if !rayspec.HasCertificate(head) {
		return fmt.Errorf("the pod %s was given no certificate", head.Name)
	}
	fmt.Printf("init container %s: rayguard %s\n", head.Spec.InitContainers[0].Name, strings.Join(head.Spec.InitContainers[0].Args, " "))
	for _, container := range head.Spec.Containers {
		for _, variable := range container.Env {
			if rayspec.IsTLSVariable(variable.Name) {
				fmt.Printf("container %s: %s=%s\n", container.Name, variable.Name, variable.Value)
			}
		}
	}
	return nil
}

func (d *demo) showRepair(ctx context.Context, cluster *rayv1.RayCluster) error {
	d.step("Deleting a NetworkPolicy by hand")
	key := client.ObjectKey{Namespace: cluster.Namespace, Name: names.Of(cluster).HeadPolicy()}
	if err := d.kubectl(ctx, "delete", "networkpolicy", key.Name, "-n", key.Namespace, "--wait=false"); err != nil {
		return err
	}
	if err := harness.Wait(ctx, patience, func() error { return d.Client.Get(ctx, key, &networkingv1.NetworkPolicy{}) }); err != nil {
		return fmt.Errorf("it did not come back: %w", err)
	}
	fmt.Println("It is back:")
	return d.kubectl(ctx, "get", "networkpolicy", key.Name, "-n", key.Namespace)
}
