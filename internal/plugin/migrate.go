package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/migrate"
)

type migrateOptions struct {
	file, backup string
	yes, restart bool
	timeout      time.Duration
}

func (p *plugin) migrateCommand() *cobra.Command {
	var o migrateOptions
	command := &cobra.Command{
		Use:   "migrate (NAME | -f FILE)",
		Short: "Remove what the CodeFlare operator put into a RayCluster",
		Long: `Remove what the CodeFlare operator put into a RayCluster, and nothing else.

With -f it prints the cleaned file, and needs no cluster. With a NAME it prints a plan
for the live cluster, and carries it out only with --yes. It can be repeated at any
point. It exits with 3 while running pods keep it from finishing.

It lists these on standard error as it removes them:

  - The container oauth-proxy and the volume proxy-tls-secret, if that container mounts it.
  - The init container create-cert and the volumes ca-vol and server-cert, if it mounts ca-vol.
  - With that container, RAY_USE_TLS, RAY_TLS_* and MY_POD_IP, unless they point elsewhere
    or the group uses $MY_POD_IP itself.
  - From older SDKs, RAY_USE_TLS=0 and RAY_TLS_*, if they point into /home/ray/workspace/tls.
  - The ServiceAccount name NAME-oauth-proxy, the annotation ray.openshift.ai/version and
    the finalizer ray.openshift.ai/oauth-finalizer.

A file keeps its comments. Indentation, blank lines and anchors may be laid out differently, and the keys
of JSON are sorted. It reads Lists and AppWrappers too, within the limits of check.

Without --restart, jobs keep running and the new dashboard URL works. But until the pods are replaced, no
worker can join and ray:// is closed. Use this form for a cluster that a RayJob or another controller
owns. A running cluster under Kueue or the upgradeStrategy Recreate needs --restart, because any change
ends its pods.

An autoscaling cluster needs an admin of the namespace, because KubeRay's RoleBinding is replaced. Only a
cluster admin can remove CodeFlare's ClusterRoleBinding. A cluster that is stuck on CodeFlare's finalizer
is released, even without a policy.`,
		Example: `  kubectl rayguard migrate -f cluster.yaml > cleaned.yaml
  kubectl rayguard migrate demo
  kubectl rayguard migrate demo --yes --restart`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 || (len(args) == 1) == (o.file != "") {
				return errors.New("give either one NAME or -f FILE")
			}
			if o.file != "" && (o.yes || o.restart || o.backup != "" || p.output != "") {
				return errors.New("-f prints the file in its own format, and takes no --yes, --restart, --backup or --output")
			}
			return nil
		},
		ValidArgsFunction: p.completeCluster,
		RunE: func(command *cobra.Command, args []string) error {
			if o.file != "" {
				return p.migrateFile(o.file)
			}
			if err := p.connect(); err != nil {
				return err
			}
			return p.migrateLive(command.Context(), o, args[0])
		},
	}
	command.Flags().StringVarP(&o.file, "filename", "f", "", "a manifest in YAML or JSON, or - for standard input")
	command.Flags().BoolVar(&o.yes, "yes", false, "carry out the plan")
	command.Flags().BoolVar(&o.restart, "restart", false, "suspend and resume the cluster to finish at once; this ends its running jobs")
	command.Flags().StringVar(&o.backup, "backup", "", "where to save the original (default NAMESPACE-NAME.codeflare.yaml)")
	addDurationFlag(command, &o.timeout, "timeout", 5*time.Minute, "how long --restart waits for the pods to end")
	p.addOutputFlag(command)
	return command
}

func (p *plugin) migrateFile(path string) error {
	text, err := p.readFile(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	text, removed, err := migrate.Strip(text)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if len(removed) == 0 {
		p.note("Nothing in it comes from the CodeFlare operator.")
	}
	for _, what := range removed {
		p.note("Removed %s", what)
	}
	_, err = p.Out.Write(text)
	return err
}

// asOpenAsBefore are the reasons for a lack of isolation that migrating does not make worse.
// CodeFlare's own NetworkPolicies show up as OpenedByOtherPolicy.
var asOpenAsBefore = []string{v1alpha1.ReasonHostNetwork, v1alpha1.ReasonNotEnforced, v1alpha1.ReasonOpenedByOtherPolicy}

// migratable returns target's cluster, unless that would lose CodeFlare's protection and gain none.
func (p *plugin) migratable(ctx context.Context, target string) (*rayv1.RayCluster, error) {
	named, err := p.resolve(ctx, target)
	if err != nil {
		return nil, err
	}
	cluster := &rayv1.RayCluster{}
	err = p.client.Get(ctx, named.ObjectKey, cluster)
	if isAbsent(err) {
		return nil, named.notFoundError()
	}
	if err != nil || cluster.DeletionTimestamp != nil {
		return cluster, err
	}
	access, err := p.accessOf(ctx, named)
	if err != nil {
		return nil, err
	}
	isolation := meta.FindStatusCondition(access.Status.Conditions, v1alpha1.ConditionNetworkIsolated)
	if isolation == nil || (isolation.Status != metav1.ConditionTrue && !slices.Contains(asOpenAsBefore, isolation.Reason)) {
		return nil, fmt.Errorf("rayguard has not isolated %s, so it would be left open; see kubectl rayguard status %[1]s -n %s",
			cluster.Name, cluster.Namespace)
	}
	return cluster, nil
}

func (p *plugin) migrateLive(ctx context.Context, o migrateOptions, target string) error {
	cluster, err := p.migratable(ctx, target)
	if err != nil {
		return err
	}
	plan, err := migrate.NewPlan(ctx, p.client, cluster, migrate.Options{
		Restart: o.restart,
		Timeout: o.timeout,
		Backup:  cmp.Or(o.backup, cluster.Namespace+"-"+cluster.Name+".codeflare.yaml"),
	})
	if err != nil {
		return err
	}
	if err := show(p, plan, func() { p.printPlan(cluster.Name, plan) }); err != nil {
		return err
	}
	if len(plan.Steps) > 0 && !o.yes {
		p.note("Nothing was changed. Add --yes to carry this out.")
		return nil
	}
	ctx, stop := catchSignals(ctx) // To say where it stopped.
	defer stop()
	for i, step := range plan.Steps {
		if err := step.Do(ctx); err != nil {
			return fmt.Errorf("step %d: %w\nIt is safe to run this command again", i+1, err)
		}
		p.note("Step %d is done.", i+1)
	}
	return attentionIf(len(plan.Waiting) > 0)
}

func (p *plugin) printPlan(name string, plan *migrate.Plan) {
	if len(plan.Steps)+len(plan.Waiting) == 0 {
		p.print("Nothing of CodeFlare's is left on %s.", name)
	}
	for i, step := range plan.Steps {
		p.print("%d. %s", i+1, step.Title)
		for _, item := range step.Items {
			p.print("     %s", item)
		}
	}
	if len(plan.Waiting) > 0 {
		p.print("These stay while the cluster's pods use them:")
		for _, item := range plan.Waiting {
			p.print("     %s", item)
		}
	}
	for _, note := range plan.Notes {
		p.print("%s", note)
	}
}
