package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/rayspec"
)

var errNoClusterYet = errors.New("it has no RayCluster now")

// resolve finds the cluster that NAME, rayjob/NAME or rayservice/NAME stands for.
func (p *plugin) resolve(ctx context.Context, target string) (client.ObjectKey, error) {
	kind, name, hasKind := strings.Cut(target, "/")
	if !hasKind {
		kind, name = "raycluster", target
	}
	key := client.ObjectKey{Namespace: p.namespace, Name: name}
	var owner client.Object
	switch strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(kind), ".ray.io"), "s") {
	case "raycluster":
	case "rayjob":
		owner = &rayv1.RayJob{}
	case "rayservice":
		owner = &rayv1.RayService{}
	default:
		name = ""
	}
	if name == "" {
		return key, usageError{fmt.Errorf("%q is not NAME, rayjob/NAME or rayservice/NAME", target)}
	}
	if owner == nil {
		return key, nil
	}
	if err := p.client.Get(ctx, key, owner); err != nil {
		return key, err
	}
	clusters := rayspec.ClustersOf(owner)
	if len(clusters) == 0 {
		return key, fmt.Errorf("%s: %w; see kubectl describe %[1]s -n %[3]s", target, errNoClusterYet, p.namespace)
	}
	key.Name = clusters[0]
	return key, nil
}

// access connects, and returns the RayAccess of target.
func (p *plugin) access(ctx context.Context, target string) (*v1alpha1.RayAccess, error) {
	if err := p.connect(false); err != nil {
		return nil, err
	}
	key, err := p.resolve(ctx, target)
	if err != nil {
		return nil, err
	}
	access := &v1alpha1.RayAccess{}
	if err = p.client.Get(ctx, key, access); !isAbsent(err) {
		return access, err
	}
	if err := p.client.Get(ctx, key, &rayv1.RayCluster{}); isAbsent(err) {
		return nil, noSuchCluster(key)
	}
	return nil, fmt.Errorf("rayguard does not cover %s: %s", key.Name, uncoveredAdvice(err))
}

func isAbsent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

func noSuchCluster(key client.ObjectKey) error {
	return fmt.Errorf("there is no RayCluster %s in the namespace %s; kubectl rayguard status lists those that there are", key.Name, key.Namespace)
}

func uncoveredAdvice(accessErr error) string {
	if meta.IsNoMatchError(accessErr) {
		return "rayguard is not installed. Ask an admin to install it; kubectl rayguard audit shows what is open."
	}
	return "No RayGuardPolicy selects the namespace, or the operator is not running. Ask an admin to check: kubectl get rayguardpolicies"
}

func (p *plugin) completeCluster(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var candidates []string
	var accesses v1alpha1.RayAccessList
	if len(args) == 0 && p.connect(false) == nil && p.client.List(command.Context(), &accesses, client.InNamespace(p.namespace)) == nil {
		for _, access := range accesses.Items {
			candidates = append(candidates, access.Name)
		}
	}
	return candidates, cobra.ShellCompDirectiveNoFileComp
}
