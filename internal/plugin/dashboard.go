package plugin

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/endpoint"
)

type dashboardAddress struct {
	URL string `json:"url"`
	Via string `json:"via"`
}

func addCAFlag(command *cobra.Command, file *string) {
	command.Flags().StringVar(file, "dashboard-ca", "", "a file with CAs to trust for the dashboard's URL, beside the system's and the kubeconfig's")
}

func (p *plugin) dashboardCommand() *cobra.Command {
	var port uint16
	var noBrowser bool
	var caFile string
	command := &cobra.Command{
		Use:   "dashboard NAME",
		Short: "Open the dashboard at a local address that carries your credentials",
		Long: `Open the dashboard at a local address that carries your credentials, until Ctrl-C.

Web pages from elsewhere cannot use the address. Other programs on this machine can.`,
		Example: `  kubectl rayguard dashboard demo
  kubectl rayguard dashboard demo --port 8265 --no-browser &
  ray job submit --address http://127.0.0.1:8265 -- python train.py`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: p.completeCluster,
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			access, err := p.access(ctx, args[0])
			if err != nil {
				return err
			}
			local, description, err := p.serveDashboard(ctx, access, caFile, port, "")
			if err != nil {
				return err
			}
			defer local.Close()
			ctx, stop := catchSignals(ctx)
			defer stop()
			if err := show(p, dashboardAddress{local.URL, description}, func() { p.print("%s", local.URL) }); err != nil {
				return err
			}
			p.note("This is the dashboard of %s, %s. Ctrl-C ends it.", access.Name, description)
			if !noBrowser {
				go p.openBrowser(ctx, local.URL)
			}
			<-ctx.Done()
			return nil
		},
	}
	command.Flags().Uint16Var(&port, "port", 0, "the local port; by default a free one")
	command.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address")
	addCAFlag(command, &caFile)
	p.addOutputFlag(command)
	return command
}

func (p *plugin) cluster(access *v1alpha1.RayAccess) endpoint.Cluster {
	return endpoint.Cluster{Config: p.config, Client: p.client, Access: access}
}

func (p *plugin) serveDashboard(ctx context.Context, access *v1alpha1.RayAccess, caFile string, port uint16, secretPath string) (*endpoint.Local, string, error) {
	remote, err := p.cluster(access).Dashboard(ctx, caFile)
	if err != nil {
		return nil, "", fmt.Errorf("%w\nkubectl rayguard status %s -n %s tells more", err, access.Name, access.Namespace)
	}
	local, err := endpoint.Serve(ctx, remote, port, secretPath)
	return local, remote.Description, err
}

func (p *plugin) openBrowser(ctx context.Context, url string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	// The browser outlives us.
	if err := exec.CommandContext(context.WithoutCancel(ctx), opener, url).Run(); err != nil {
		p.note("No browser opened (%v). Open the address yourself.", err)
	}
}
