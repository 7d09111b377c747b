// Package charthooks holds the commands that the Helm chart runs: before an upgrade, and before it removes the operator.
package charthooks

import (
	"context"
	"flag"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	clientconfig "sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// maxNamed is how many clusters the error message names.
const maxNamed = 10

// CheckUninstall fails, with the steps to take, while a cluster depends on the operator.
func CheckUninstall(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("rayguard check-uninstall", flag.ContinueOnError)
	if err := flags.Parse(args); err != nil {
		return err
	}
	config, err := clientconfig.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the API server: set KUBECONFIG: %w", err)
	}
	api, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	rayAccesses := api.Resource(v1alpha1.GroupVersion.WithResource("rayaccesses"))
	reports, err := rayAccesses.List(ctx, metav1.ListOptions{Limit: maxNamed})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot tell whether clusters depend on rayguard; to uninstall anyway, add --no-hooks: %w", err)
	}
	if len(reports.Items) == 0 {
		return nil
	}
	var clusters []string
	for _, report := range reports.Items {
		clusters = append(clusters, report.Namespace+"/"+report.Name)
	}
	if reports.Continue != "" {
		clusters = append(clusters, "and more")
	}
	return fmt.Errorf(`these Ray clusters still depend on rayguard: %s.
Without it, their users would have no way in, and their new pods could not join them. Nothing was removed.
  1. Run: kubectl delete rayguardpolicies --all
     After 30 seconds the clusters are open to the pod network, as they were before rayguard.
  2. Run: kubectl get rayaccess -A
     It lists the clusters whose pods still use TLS. Restart or delete them, until the list is empty.
  3. Run helm uninstall again.
To uninstall without this check, add --no-hooks`, strings.Join(clusters, ", "))
}
