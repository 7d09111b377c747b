package plugin

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

type connectResult struct {
	Via string            `json:"via"`
	Env map[string]string `json:"env"`
}

func (p *plugin) connectCommand() *cobra.Command {
	var o connectOptions
	command := &cobra.Command{
		Use:   "connect (NAME | --address URL)",
		Short: "Keep a cluster connected to this machine, and print the variables that use it",
		Long: `Keep a cluster connected to this machine until Ctrl-C, and print the variables that use it.

Set them in another terminal, a notebook or an IDE. ray.init(), JobSubmissionClient(),
ray job, the state CLI and Serve's CLI then reach the cluster with your credentials.
A published port is at $RAYGUARD_APPS_URL/NAME, and Serve's gRPC port at $RAYGUARD_GRPC_ADDRESS.
Other users of this machine cannot use the addresses.`,
		Example: `  kubectl rayguard connect demo
  kubectl rayguard connect rayservice/model -o json`,
		Args:              o.takesName,
		ValidArgsFunction: p.completeCluster,
		RunE: func(command *cobra.Command, args []string) error {
			return p.stayConnected(command.Context(), o, args)
		},
	}
	o.addFlags(command)
	p.addOutputFlag(command)
	return command
}

func (p *plugin) stayConnected(ctx context.Context, o connectOptions, args []string) error {
	p.needs = v1alpha1.KeyRun
	target, access, err := p.accessFor(ctx, o, args)
	if err != nil {
		return err
	}
	c, err := p.open(ctx, target, access, o)
	if err != nil {
		return err
	}
	defer c.Close()

	ctx, stopCatching := catchSignals(ctx)
	defer stopCatching()
	env, stop, err := c.servePrivately(ctx)
	if err != nil {
		return err
	}
	defer stop()

	p.describe(c)
	if err := show(p, connectResult{Via: c.Description, Env: env}, func() { p.printExports(env) }); err != nil {
		return err
	}
	p.note("These variables work until Ctrl-C.")
	<-ctx.Done()
	return nil
}
