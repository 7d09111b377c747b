package plugin

import (
	"cmp"
	"context"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rayguard/rayguard/internal/plugin/audit"
)

func (p *plugin) auditCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "audit",
		Short: "List the Ray clusters that are open today, and how",
		Long: `List the Ray clusters that are open today, and how. It reads NetworkPolicies, pods,
Services and routes, so it works before rayguard is installed. Only rayguard's own test
shows whether the network plugin enforces those policies. It exits with 3 if it has a
finding. Its notes, on what a policy leaves open or blocks on purpose, do not count.

Its JSON has the counts clusters and pods, which covers all pods with Ray's labels, and the lists
findings and notes. Each entry has namespace, cluster, kind and detail, and may have remedy and object.`,
		Example: `  kubectl rayguard audit -A
  kubectl rayguard audit -n team-a -o json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return p.audit(command.Context()) },
	}
	p.addAllNamespacesFlag(command, "audit every namespace")
	p.addOutputFlag(command)
	return command
}

func (p *plugin) audit(ctx context.Context) error {
	live, err := p.liveSurvey()
	if err != nil {
		return err
	}
	found, err := live.ForAudit(ctx)
	if err != nil {
		return err
	}
	report := audit.Of(found)
	return cmp.Or(show(p, report, func() { p.printAudit(report) }), attentionIf(len(report.Findings) > 0))
}

func (p *plugin) printAudit(report audit.Report) {
	for _, f := range report.Findings {
		p.print("%s: %s: %s; %s", path.Join(f.Namespace, f.Cluster), f.Kind, f.Detail, f.Remedy)
	}
	for _, f := range report.Notes {
		about := cmp.Or(path.Join(f.Namespace, f.Cluster), f.Object)
		p.print("%s: note: %s: %s", about, f.Kind, strings.TrimSuffix(f.Detail+"; "+f.Remedy, "; "))
	}
	p.print("Ray clusters in %s: %d. Pods with Ray's labels: %d. Findings: %d.",
		cmp.Or(p.namespace, "all namespaces"), report.Clusters, report.Pods, len(report.Findings))
}
