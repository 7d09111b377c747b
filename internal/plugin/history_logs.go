package plugin

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/plugin/endpoint"
)

func (p *plugin) historyLogsCommand() *cobra.Command {
	var caFile string
	command := &cobra.Command{
		Use:     "logs RUN",
		Short:   "Print a job's log from the archive",
		Example: "  kubectl rayguard history logs job-qk3v7zr2m5ta",
		Args:    cobra.ExactArgs(1),
		RunE:    p.online(func(ctx context.Context, args []string) error { return p.printLog(ctx, args[0], caFile) }),
	}
	command.Flags().StringVar(&caFile, "dashboard-ca", "", "a file with the CA of the home page's certificate, if that is private")
	return command
}

func (p *plugin) printLog(ctx context.Context, name, caFile string) error {
	var run v1alpha1.RayRun
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: name}, &run); err != nil {
		return err
	}
	switch {
	case run.Status.Log == "" && history.IsRunning(&run):
		return fmt.Errorf("%s has not ended, so its log is still on its cluster", name)
	case run.Status.Log == "":
		return fmt.Errorf("no log of %s is in the archive; that takes a job, and the policy's history.archive while it ran", name)
	case run.Status.LogURL == "":
		return fmt.Errorf("the proxy has no home page that could serve the log; set the policy's exposure, or read %s in the bucket", run.Status.Log)
	}
	log, err := endpoint.Cluster{Config: p.config, Client: p.client, CAFile: caFile}.FetchFromHome(ctx, run.Status.LogURL)
	if err != nil {
		return err
	}
	defer log.Close()
	if !printers.IsTerminal(p.Out) {
		_, err = io.Copy(p.Out, log)
		return err
	}
	_, err = io.Copy(escapingWriter{p.Out}, log)
	return err
}

// escapingWriter keeps a job's output from steering the terminal.
type escapingWriter struct{ io.Writer }

func (w escapingWriter) Write(text []byte) (int, error) {
	return len(text), printers.WriteEscaped(w.Writer, string(text))
}
