package plugin

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/removal"
	"github.com/rayguard/rayguard/internal/shared/names"
)

func (p *plugin) revokeCommand() *cobra.Command {
	var user string
	var o connectOptions
	command := &cobra.Command{
		Use:   "revoke --user USER",
		Short: "End a person's sessions, keys, grants and open streams",
		Long: `End a person's sessions, personal keys, grants and open streams. It works in each namespace that you
can see and may manage, or only in the one that you name with --namespace.
It then lists what is left: other bindings that name the user, jobs and RayJobs that have not ended, RayCronJobs,
and service keys that the user made. The exit code is 3 if anything is left.`,
		Example: "  kubectl rayguard revoke --user alice",
		Args:    cobra.NoArgs,
		RunE: p.online(func(ctx context.Context, _ []string) error {
			if user == "" {
				return usageError{errors.New("name the user with --user, as kubectl rayguard who-can shows it")}
			}
			return p.revoke(ctx, user, o)
		}),
	}
	command.Flags().StringVar(&user, "user", "", "whose access to end")
	o.addCAFlag(command)
	p.addOutputFlag(command)
	return command
}

func (p *plugin) revoke(ctx context.Context, user string, o connectOptions) (err error) {
	namespaces := []string{p.namespace}
	if *p.flags.Namespace == "" {
		namespaces, err = removal.Namespaces(ctx, p.client, p.namespace)
	}
	if err != nil {
		return err
	}

	run := removal.New(p.client, user)
	run.Jobs = func(ctx context.Context, access *v1alpha1.RayAccess) ([]removal.Item, error) {
		found, err := p.endpointCluster(access, o).Find(ctx)
		if err != nil {
			return nil, err
		}
		defer found.Close()
		return removal.JobsOf(ctx, user, access, found.Remote)
	}
	err = run.Run(ctx, namespaces)
	if len(run.Namespaces) > 0 {
		err = errors.Join(err, show(p, run.Report, func() { p.printRemoval(run.Report) }))
	}
	return cmp.Or(err, attentionIf(len(run.Left) > 0))
}

func (p *plugin) printRemoval(report removal.Report) {
	p.print("The sessions and open streams of %s end in: %s", report.User, strings.Join(report.Namespaces, ", "))
	for _, item := range report.Ended {
		p.print("Ended: %s %s/%s", item.Kind, item.Namespace, item.Name)
	}

	if len(report.Ended)+len(report.Left) == 0 {
		p.print("Nothing there names %s. If you expected something, write the name as kubectl rayguard who-can shows it.", report.User)
	}

	if len(report.Left) > 0 {
		p.print("\nThese are left:")
		var rows [][]string
		for _, item := range report.Left {
			rows = append(rows, []string{item.Kind, cmp.Or(item.Namespace, "(all)"), item.Name, item.Remedy})
		}
		p.printTable([]string{"KIND", "NAMESPACE", "NAME", "TO END IT"}, rows)
	}

	p.print("\nThis list does not show:")
	p.print("- Rights that the user has through a group. Remove the user from it at your identity provider.")
	p.print("- RayClusters and RayServices that the user created. They keep running, and their annotation %s names the user.", names.AnnotationCreatedBy)
	for _, unseen := range report.Unseen {
		p.print("- %s", strings.Join(strings.Fields(unseen), " "))
	}
}
