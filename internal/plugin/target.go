package plugin

import (
	"cmp"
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
	"github.com/rayguard/rayguard/internal/plugin/endpoint"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

// resolved is the cluster that a target stands for.
type resolved struct {
	client.ObjectKey
	target names.Target
	// job is nil unless the target is a RayJob that the user may read.
	job *rayv1.RayJob
	// trouble is set only for a RayService.
	trouble v1alpha1.Trouble
}

var errJobEnded = errors.New("it has ended, and its cluster is gone")

// notFoundError explains why the cluster does not exist. KubeRay names a parent's cluster before it creates it.
func (r resolved) notFoundError() error {
	name := strings.TrimSuffix(r.target.Resource, "s") + "/" + r.target.Name
	logs := fmt.Sprintf("kubectl logs job/%s -n %s", r.target.Name, r.Namespace)
	ended := r.job != nil && rayspec.JobOutcome(r.job) != ""
	switch {
	case r.target.Resource == names.RayClusters:
		return fmt.Errorf("there is no RayCluster %s in the namespace %s; kubectl rayguard status lists those that there are. "+
			"For a RayService or RayJob, write rayservice/%[1]s or rayjob/%[1]s",
			r.Name, r.Namespace)
	case ended && !rayspec.JobWasSubmitted(r.job):
		return fmt.Errorf("%s: %w. It never ran, so it has no output. KubeRay says: %s",
			name, errJobEnded, cmp.Or(rayspec.JobTrouble(r.job).String(), "nothing more"))
	case r.trouble.Reason != "":
		return fmt.Errorf("%s: %w. KubeRay says: %s", name, connector.ErrNoCluster, r.trouble)
	case ended && rayspec.HasSubmitter(r.job):
		return fmt.Errorf("%s: %w. Its output is in the log of the pod that submitted it: %s", name, errJobEnded, logs)
	case ended:
		return fmt.Errorf("%s: %w. In its submissionMode no pod keeps its output, so that is only in a log store that your cluster may have",
			name, errJobEnded)
	case r.target.Resource == names.RayJobs && r.job == nil:
		return fmt.Errorf("%s: %w. If it has ended, its output is in: %s", name, connector.ErrNoCluster, logs)
	default:
		return fmt.Errorf("%s: %w; see kubectl describe %[1]s -n %[3]s", name, connector.ErrNoCluster, r.Namespace)
	}
}

func parseTarget(text, namespace string) (names.Target, error) {
	kind, name, hasKind := strings.Cut(text, "/")
	if !hasKind {
		kind = names.RayClusters
		name = text
	}
	target := names.Target{Namespace: namespace, Resource: names.ResourceOf(kind), Name: name}
	if target.Resource == "" || name == "" {
		return target, usageError{fmt.Errorf("%q is not NAME, rayjob/NAME or rayservice/NAME", text)}
	}
	return target, nil
}

// resolve finds the cluster that NAME, rayjob/NAME or rayservice/NAME stands for.
func (p *plugin) resolve(ctx context.Context, text string) (resolved, error) {
	target, err := parseTarget(text, p.namespace)
	cluster := resolved{ObjectKey: client.ObjectKey{Namespace: p.namespace, Name: target.Name}, target: target}
	if err != nil {
		return cluster, err
	}
	parent, isParent := map[string]client.Object{names.RayJobs: &rayv1.RayJob{}, names.RayServices: &rayv1.RayService{}}[target.Resource]
	if !isParent {
		return cluster, nil
	}
	err = p.client.Get(ctx, cluster.ObjectKey, parent)
	if apierrors.IsForbidden(err) {
		return p.resolveByAccess(ctx, cluster)
	}
	if err != nil {
		return cluster, err
	}
	cluster.job, _ = parent.(*rayv1.RayJob)
	if service, isService := parent.(*rayv1.RayService); isService {
		cluster.trouble = rayspec.ServiceTrouble(service)
	}
	clusters := rayspec.ClustersOf(parent)
	if len(clusters) == 0 {
		return cluster, cluster.notFoundError()
	}
	cluster.Name = clusters[0]
	return cluster, nil
}

// resolveByAccess is for a user who has only one of rayguard's roles.
func (p *plugin) resolveByAccess(ctx context.Context, cluster resolved) (resolved, error) {
	access, err := connector.AccessOfParent(ctx, p.client, cluster.target)
	if errors.Is(err, connector.ErrNoCluster) {
		return cluster, cluster.notFoundError()
	}
	if err != nil {
		return cluster, p.withRemedy(ctx, cluster.target, err)
	}
	cluster.Name = access.Name
	return cluster, nil
}

// withRemedy replaces the API server's refusal to show a RayAccess.
func (p *plugin) withRemedy(ctx context.Context, target names.Target, err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	user := cmp.Or(endpoint.UserName(ctx, p.client), "YOUR-NAME")
	return fmt.Errorf("you are %s, and may not read the RayAccess objects in the namespace %s. %s",
		user, target.Namespace, connector.GrantAdvice(target, user, cmp.Or(p.needs, v1alpha1.KeyRead)))
}

// access returns the RayAccess of target.
func (p *plugin) access(ctx context.Context, target string) (*v1alpha1.RayAccess, error) {
	cluster, err := p.resolve(ctx, target)
	if err != nil {
		return nil, err
	}
	return p.accessOf(ctx, cluster)
}

func (p *plugin) accessOf(ctx context.Context, cluster resolved) (*v1alpha1.RayAccess, error) {
	access := &v1alpha1.RayAccess{}
	err := p.client.Get(ctx, cluster.ObjectKey, access)
	if !isAbsent(err) {
		return access, p.withRemedy(ctx, cluster.target, err)
	}
	clusterErr := p.client.Get(ctx, cluster.ObjectKey, &rayv1.RayCluster{})
	switch {
	case isAbsent(clusterErr):
		return nil, cluster.notFoundError()
	case apierrors.IsForbidden(clusterErr):
		return nil, fmt.Errorf("the namespace %s has no RayCluster %s that rayguard protects; kubectl rayguard status lists those that it has",
			cluster.Namespace, cluster.Name)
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

func (p *plugin) completeCluster(command *cobra.Command, args []string, _ string) (candidates []string, _ cobra.ShellCompDirective) {
	var accesses v1alpha1.RayAccessList
	if len(args) == 0 && p.connect() == nil {
		_ = p.client.List(command.Context(), &accesses, client.InNamespace(p.namespace)) // A shell cannot show an error here.
	}
	for _, access := range accesses.Items {
		candidates = append(candidates, access.Name)
	}
	return candidates, cobra.ShellCompDirectiveNoFileComp
}

// ownTarget returns the named Ray object if a right on it opens a cluster.
func (p *plugin) ownTarget(ctx context.Context, name string) (names.Target, *v1alpha1.RayAccess, error) {
	cluster, err := p.resolve(ctx, name)
	if err != nil {
		return names.Target{}, nil, err
	}
	access, err := p.accessOf(ctx, cluster)
	if err == nil && cluster.job != nil && len(cluster.job.Spec.ClusterSelector) > 0 {
		err = fmt.Errorf("%s runs on a cluster that it does not own: name %s in its place", cluster.target.Argument(), access.Name)
	}
	return cluster.target, access, err
}
