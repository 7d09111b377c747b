package plugin

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rayguard/rayguard/internal/plugin/audit"
)

func (p *plugin) auditCommand() *cobra.Command {
	var allNamespaces bool
	command := &cobra.Command{
		Use:   "audit",
		Short: "List the Ray clusters that are open today, and how",
		Long: `List the Ray clusters that are open today, and how. It reads NetworkPolicies, pods,
Services and routes, so it works before rayguard is installed. Only rayguard's own test
shows whether the network plugin enforces those policies. It exits with 3 if it has a
finding. Its notes, on what a policy leaves open or blocks on purpose, do not count.`,
		Example: `  kubectl rayguard audit -A
  kubectl rayguard audit -n team-a -o json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := p.connect(allNamespaces); err != nil {
				return err
			}
			report, err := audit.Run(command.Context(), p.client, p.namespace)
			if err != nil {
				return err
			}
			if err := show(p, report, func() {
				for _, f := range report.Findings {
					p.print("%s/%s: %s: %s; %s", f.Namespace, f.Cluster, f.Kind, f.Detail, f.Remedy)
				}
				for _, f := range report.Notes {
					p.print("%s/%s: note: %s: %s", f.Namespace, f.Cluster, f.Kind, strings.TrimSuffix(f.Detail+"; "+f.Remedy, "; "))
				}
				p.print("%d findings in %d Ray clusters in %s.", len(report.Findings), report.Clusters, cmp.Or(p.namespace, "all namespaces"))
			}); err != nil || len(report.Findings) == 0 {
				return err
			}
			return exitAttention
		},
	}
	command.Flags().BoolVarP(&allNamespaces, "all-namespaces", "A", false, "audit every namespace")
	p.addOutputFlag(command)
	return command
}
