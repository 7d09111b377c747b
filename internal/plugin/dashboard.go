package plugin

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rayguard/rayguard/internal/plugin/sameuser"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

type dashboardAddress struct {
	URL string `json:"url"`
	Via string `json:"via"`
}

type dashboardOptions struct {
	connectOptions
	port      uint16
	noBrowser bool
	app       string
}

func (p *plugin) dashboardCommand() *cobra.Command {
	var o dashboardOptions
	command := &cobra.Command{
		Use:   "dashboard (NAME | --address URL)",
		Short: "Open the dashboard at a local address that carries your credentials",
		Long: `Open the dashboard at a local address that carries your credentials, until Ctrl-C.

Your own programs can use the address. Other users of this machine, and web pages from elsewhere, cannot.`,
		Example: `  kubectl rayguard dashboard demo
  kubectl rayguard dashboard demo --app tensorboard
  kubectl rayguard dashboard demo --port 8265 --no-browser &
  ray job submit --address http://127.0.0.1:8265 -- python train.py`,
		Args:              o.takesName,
		ValidArgsFunction: p.completeCluster,
		RunE: func(command *cobra.Command, args []string) error {
			return p.dashboard(command.Context(), o, args)
		},
	}
	command.Flags().Uint16Var(&o.port, "port", 0, "the local port; by default a free one")
	command.Flags().StringVar(&o.app, "app", "", "open this published port in place of the dashboard")
	command.Flags().BoolVar(&o.noBrowser, "no-browser", false, "only print the address")
	o.addFlags(command)
	p.addOutputFlag(command)
	return command
}

func (p *plugin) dashboard(ctx context.Context, o dashboardOptions, args []string) error {
	target, access, err := p.accessFor(ctx, o.connectOptions, args)
	if err != nil {
		return err
	}
	c, err := p.open(ctx, target, access, o.connectOptions)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.checkReaches(target, o.app); err != nil {
		return err
	}
	what := "dashboard"
	if o.app != "" {
		c.connector.App = o.app
		what = "port " + o.app
	}

	ctx, stop := catchSignals(ctx)
	defer stop()
	listener, err := listenLocally(ctx, o.port)
	if err != nil {
		return fmt.Errorf("%w; choose another --port", err)
	}
	url := c.serveDashboard(ctx, sameuser.Only(ctx, listener))
	if err := show(p, dashboardAddress{URL: url, Via: c.Description}, func() { p.print("%s", url) }); err != nil {
		return err
	}
	p.note("This is the %s of %s, %s. Ctrl-C ends it.", what, access.Name, c.Description)
	if !o.noBrowser && o.app != rayspec.ServeGRPCApp {
		go p.openBrowser(ctx, url)
	}
	<-ctx.Done()
	return nil
}

// checkReaches fails if the connection does not reach the published port app, or the dashboard if app is empty.
func (c *connection) checkReaches(target, app string) error {
	switch {
	case app == "":
		return c.DashboardErr
	case !c.ThroughProxy:
		return fmt.Errorf("published ports need the proxy, but the cluster is reached %s", c.Description)
	case !c.mayHaveApp(app):
		published := cmp.Or(strings.Join(c.apps, ", "), "nothing")
		return fmt.Errorf("--app: %s publishes %s, not %q; kubectl rayguard status %[1]s tells more", target, published, app)
	default:
		return nil
	}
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
