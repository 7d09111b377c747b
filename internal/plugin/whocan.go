package plugin

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/whocan"
	"github.com/rayguard/rayguard/internal/shared/names"
)

func (p *plugin) whoCanCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "who-can NAME",
		Short: "List who may read a cluster, run code on it or call its applications",
		Long: `List the users, groups, ServiceAccounts and keys that may read a cluster, run code on it or call
its applications. Rights on the RayJob or RayService that owns the cluster count too.

The column INDIRECT lists rights that lead round the proxy. Each can be turned into running code:
  create-pods    create pods in the namespace, also through a Deployment, a Job or a Ray object
  exec           run a command in a pod, attach to one, or change one
  port-forward   forward a port to a pod
  read-secrets   read Secrets, among which is the key of the cluster's CA
  edit-object    change the RayCluster or its owner

The exit code is 3 if you may not read enough for a complete list.`,
		Example:           "  kubectl rayguard who-can demo\n  kubectl rayguard who-can rayservice/chat -o json",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: p.completeCluster,
		RunE:              func(command *cobra.Command, args []string) error { return p.whoCan(command.Context(), args[0]) },
	}
	p.addOutputFlag(command)
	return command
}

func (p *plugin) whoCan(ctx context.Context, target string) error {
	access, err := p.access(ctx, target)
	if err != nil {
		return err
	}
	objects := whocan.ObjectsOf(access, p.ownerOf(ctx, access))
	report, err := whocan.Find(ctx, p.client, access.Namespace, objects)
	if err != nil {
		return err
	}
	if err := show(p, report, func() { p.printHolders(report) }); err != nil {
		return err
	}
	if !report.Complete {
		return exitAttention
	}
	return nil
}

// ownerOf also finds the owner of a cluster that is not its active one. It is empty for a user who may not read RayClusters.
func (p *plugin) ownerOf(ctx context.Context, access *v1alpha1.RayAccess) string {
	var cluster rayv1.RayCluster
	if err := p.client.Get(ctx, client.ObjectKeyFromObject(access), &cluster); err != nil {
		return ""
	}
	if owner := metav1.GetControllerOf(&cluster); owner != nil && names.ResourceOf(owner.Kind) != "" {
		return names.ResourceOf(owner.Kind) + "/" + owner.Name
	}
	return ""
}

func (p *plugin) printHolders(report whocan.Report) {
	var rows [][]string
	for _, holder := range report.Holders {
		through := strings.Join(holder.Through, ", ")
		if holder.Kind == whocan.KindKey {
			through = fmt.Sprintf("%s, until %s", holder.Creator, formatTime(holder.Expires))
		}
		rows = append(rows, []string{holder.Kind, holder.Name, formatWays(holder.Direct), formatWays(holder.Indirect), through})
	}
	p.printTable([]string{"KIND", "NAME", "DIRECT", "INDIRECT", "THROUGH"}, rows)
	p.print("\nThis list does not show:")
	for _, unseen := range report.Unseen {
		p.print("- %s", unseen)
	}
}

func formatWays(ways []whocan.Way) string {
	words := make([]string, len(ways))
	for i, way := range ways {
		words[i] = string(way)
	}
	return cmp.Or(strings.Join(words, ","), "-")
}
