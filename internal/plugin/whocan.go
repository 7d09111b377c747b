package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/plugin/whocan"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

func (p *plugin) whoCanCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "who-can NAME",
		Short: "List who may read a cluster, run code on it or call its applications",
		Long: `List the users, groups, ServiceAccounts and keys that may read a cluster, run code on it or call
its applications. Rights on the RayJob or RayService that owns the cluster count too.

The column INDIRECT lists rights that lead round the proxy. Each runs code, or removes a barrier:
  create-pods    create pods in the namespace, also by making or changing a Deployment, a Job or a Ray object
  exec           run a command in a pod, attach to one, or change one
  port-forward   forward a port to a pod
  read-secrets   read Secrets, among which is the key of the cluster's CA
  edit-object    change the RayCluster or its owner
  write-secrets  write Secrets, such as the cluster's CA and Ray's token
  open-network   write a NetworkPolicy, which can open any port
  api-proxy      call a pod or a Service through the API server

It also lists the Kubernetes rights that every job inherits from the ServiceAccounts of the cluster's pods.

The exit code is 3 if you may not read enough for a complete list.`,
		Example:           "  kubectl rayguard who-can demo\n  kubectl rayguard who-can rayservice/chat -o json",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: p.completeCluster,
		RunE:              p.online(func(ctx context.Context, args []string) error { return p.whoCan(ctx, args[0]) }),
	}
	p.addOutputFlag(command)
	return command
}

func (p *plugin) whoCan(ctx context.Context, target string) error {
	access, err := p.access(ctx, target)
	if err != nil {
		return err
	}
	var running *rayspec.Cluster
	var parent string
	if cluster := new(rayv1.RayCluster); p.client.Get(ctx, client.ObjectKeyFromObject(access), cluster) == nil {
		running = new(p.endpointCluster(access, connectOptions{}).AsRunning(ctx, cluster))
		if target, hasParent := rayspec.ParentTarget(cluster); hasParent { // Also if this is not its active cluster.
			parent = target.Object()
		}
	}
	report, err := whocan.Find(ctx, p.client, access.Namespace, whocan.ObjectsOf(access, parent), running)
	if err == nil {
		err = report.AddMembers(ctx, p.config)
	}
	if err != nil {
		return err
	}
	return cmp.Or(show(p, report, func() { p.printHolders(report) }), attentionIf(!report.Complete))
}

func (p *plugin) printHolders(report whocan.Report) {
	var rows [][]string
	for _, holder := range report.Holders {
		bindings := slices.Clone(holder.Through)
		for i, name := range bindings {
			if expires, isGrant := holder.Grants[name]; isGrant {
				bindings[i] += " until " + formatTime(expires)
			}
		}
		through := strings.Join(bindings, ", ")
		if holder.Kind == whocan.KindKey {
			through = fmt.Sprintf("%s, until %s", cmp.Or(holder.Creator, "a service key"), formatTime(holder.Expires))
		}
		rows = append(rows, []string{holder.Kind, holder.Name, formatWays(holder.Direct), formatWays(holder.Indirect), through})
	}
	p.printTable([]string{"KIND", "NAME", "DIRECT", "INDIRECT", "THROUGH"}, rows)
	for _, holder := range report.Holders {
		if len(holder.Members) > 0 {
			p.print("\nIn the group %s are: %s", holder.Name, strings.Join(holder.Members, ", "))
		}
	}
	p.printInherited(report.Inherited)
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

func (p *plugin) printInherited(all []whocan.Inherited) {
	const shownRules = 12
	for _, inherited := range all {
		p.print("\nEvery job also has the %s, through the %s to the ServiceAccount %s:", inherited.Role, inherited.Through, inherited.ServiceAccount)
		for _, rule := range inherited.Rules[:min(len(inherited.Rules), shownRules)] {
			objects := strings.Join(slices.Concat(rule.Resources, rule.NonResourceURLs), ", ")
			if len(rule.ResourceNames) > 0 {
				objects += " named " + strings.Join(rule.ResourceNames, ", ")
			}
			p.print("- %s: %s", strings.Join(rule.Verbs, ", "), objects)
		}
		if more := len(inherited.Rules) - shownRules; more > 0 {
			p.print("- and %d more rules, which -o json lists", more)
		}
	}
}
