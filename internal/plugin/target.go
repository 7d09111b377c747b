package plugin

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

// resolved is the cluster that a target stands for.
type resolved struct {
	client.ObjectKey
	// owner is the rayjob/NAME or rayservice/NAME that led here, if any.
	owner string
}

// absent allows for KubeRay, which names an owner's cluster before it creates it.
func (r resolved) absent() error {
	if r.owner != "" {
		return fmt.Errorf("%s: %w; see kubectl describe %[1]s -n %[3]s", r.owner, errNoClusterYet, r.Namespace)
	}
	return fmt.Errorf("there is no RayCluster %s in the namespace %s; kubectl rayguard status lists those that there are", r.Name, r.Namespace)
}

// resolve finds the cluster that NAME, rayjob/NAME or rayservice/NAME stands for.
func (p *plugin) resolve(ctx context.Context, target string) (resolved, error) {
	kind, name, hasKind := strings.Cut(target, "/")
	if !hasKind {
		kind, name = "raycluster", target
	}
	cluster := resolved{ObjectKey: client.ObjectKey{Namespace: p.namespace, Name: name}}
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
		return cluster, usageError{fmt.Errorf("%q is not NAME, rayjob/NAME or rayservice/NAME", target)}
	}
	if owner == nil {
		return cluster, nil
	}
	if err := p.client.Get(ctx, cluster.ObjectKey, owner); err != nil {
		return cluster, err
	}
	cluster.owner = target
	clusters := rayspec.ClustersOf(owner)
	if len(clusters) == 0 {
		return cluster, cluster.absent()
	}
	cluster.Name = clusters[0]
	return cluster, nil
}

func (p *plugin) connectTo(ctx context.Context, target string) (resolved, error) {
	if err := p.connect(false); err != nil {
		return resolved{}, err
	}
	return p.resolve(ctx, target)
}

// access connects, and returns the RayAccess of target.
func (p *plugin) access(ctx context.Context, target string) (*v1alpha1.RayAccess, error) {
	cluster, err := p.connectTo(ctx, target)
	if err != nil {
		return nil, err
	}
	return p.accessOf(ctx, cluster)
}

func (p *plugin) accessOf(ctx context.Context, cluster resolved) (*v1alpha1.RayAccess, error) {
	access := &v1alpha1.RayAccess{}
	err := p.client.Get(ctx, cluster.ObjectKey, access)
	if !isAbsent(err) {
		return access, err
	}
	if err := p.client.Get(ctx, cluster.ObjectKey, &rayv1.RayCluster{}); isAbsent(err) {
		return nil, cluster.absent()
	}
	return nil, fmt.Errorf("rayguard does not cover %s: %s", cluster.Name, uncoveredAdvice(err))
}

func isAbsent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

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
