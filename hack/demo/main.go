// Command demo shows rayguard at work on this machine. Run it with make demo.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rayguard/rayguard/tests/harness"
)

const (
	namespace = "team-a"
	patience  = time.Minute
)

type demo struct {
	*harness.Cluster
	proxy *harness.Proxy
	steps int
}

func main() {
	manifest := flag.String("cluster", "", "a manifest of your own, in place of the sample")
	keep := flag.Bool("keep", false, "stay up until Ctrl-C")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *manifest, *keep)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "\ndemo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, ownManifest string, keep bool) error {
	path := ownManifest
	if path == "" {
		path = filepath.Join(harness.Root(), "config", "samples", "raycluster.yaml")
	}
	objects, err := readRayObjects(path)
	if err != nil {
		return err
	}
	ray := harness.Ray{DashboardPort: harness.FreePort(), ClientPort: harness.FreePort()}
	if ownManifest == "" {
		if err := moveToPorts(objects[0], ray); err != nil {
			return err
		}
	}
	d := &demo{}
	d.step("Starting etcd, the API server, the controller manager, KubeRay and rayguard")
	if d.Cluster, err = harness.Start(ctx, harness.KubeRay); err != nil {
		return err
	}
	defer func() {
		fmt.Println("\nStopping everything.")
		d.Stop()
	}()
	if err := d.startOperators(ctx); err != nil {
		return err
	}
	d.step("Applying the sample policy and " + filepath.Base(path))
	clusters, err := d.apply(ctx, objects)
	if err != nil {
		return err
	}
	for i := range clusters {
		if err := d.show(ctx, &clusters[i]); err != nil {
			return err
		}
	}
	if ownManifest == "" {
		if err := d.runJobs(ctx, &clusters[0], ray); err != nil {
			return err
		}
	}
	fmt.Println("\nEvery step went as it should.")
	if keep {
		fmt.Printf("Staying up until Ctrl-C. In another terminal:\n\n  export KUBECONFIG=%s\n  %s get rayaccess -A\n", d.Kubeconfig, kubectlPath())
		<-ctx.Done()
	}
	return nil
}

func readRayObjects(path string) ([]*unstructured.Unstructured, error) {
	objects, err := harness.ReadObjects(path)
	for _, obj := range objects {
		if isRay(obj) {
			return objects, nil
		}
	}
	if err == nil {
		err = fmt.Errorf("%s has no RayCluster, RayJob or RayService: name a manifest with one", path)
	}
	return nil, err
}

func (d *demo) startOperators(ctx context.Context) error {
	_, managerErr := d.StartControllerManager()
	_, kubeRayErr := d.StartKubeRay()
	rayguard, err := d.InstallRayguard(ctx)
	if err := errors.Join(managerErr, kubeRayErr, err); err != nil {
		return err
	}
	if _, err := rayguard.Start(ctx); err != nil {
		return err
	}
	fmt.Println("rayguard runs with the RBAC and the webhooks of its OLM bundle.")
	return nil
}

func (d *demo) ensureNamespace(ctx context.Context, name string) error {
	return harness.Apply(ctx, d.Client, "", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func (d *demo) step(title string) {
	d.steps++
	fmt.Printf("\n== %d. %s\n", d.steps, title)
}

func kubectlPath() string { return filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl") }

func (d *demo) kubectl(ctx context.Context, args ...string) error {
	fmt.Println("$ kubectl", strings.Join(args, " "))
	command := exec.CommandContext(ctx, kubectlPath(), args...)
	command.Env = []string{"KUBECONFIG=" + d.Kubeconfig, "HOME=" + d.Dir}
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	return command.Run()
}
