package plugin

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

type execOptions struct {
	caFile   string
	validity time.Duration
}

func (p *plugin) execCommand() *cobra.Command {
	var o execOptions
	command := &cobra.Command{
		Use:   "exec NAME -- COMMAND [ARGS]",
		Short: "Run a local command that is connected to a cluster",
		Long: `Run a local command that is connected to a cluster.

RAY_API_SERVER_ADDRESS leads to the job API with your credentials. RAY_ADDRESS and
the RAY_*TLS* variables make ray.init() connect by ray://. Both end with the command.`,
		Example: `  kubectl rayguard exec demo -- ray job submit --working-dir . -- python train.py
  kubectl rayguard exec demo -- python train.py`,
		Args: func(command *cobra.Command, args []string) error {
			if command.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("give a NAME, then --, then the command")
			}
			return nil
		},
		ValidArgsFunction: p.completeCluster,
		RunE: func(command *cobra.Command, args []string) error {
			return p.exec(command.Context(), o, args[0], args[1:])
		},
	}
	addCAFlag(command, &o.caFile)
	addValidityFlag(command, &o.validity)
	return command
}

func (p *plugin) exec(ctx context.Context, o execOptions, target string, command []string) error {
	access, err := p.access(ctx, target)
	if err != nil {
		return err
	}
	ctx, stop := catchSignals(ctx)
	defer stop()
	dir, err := os.MkdirTemp("", "rayguard-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	env := map[string]string{}
	// The random path keeps other users of this machine out.
	local, description, jobsErr := p.serveDashboard(ctx, access, o.caFile, 0, "/"+rand.Text())
	if jobsErr == nil {
		defer local.Close()
		env["RAY_API_SERVER_ADDRESS"], env["RAY_ADDRESS"] = local.URL, local.URL
		p.note("The job API is reached %s.", description)
	}
	// Ray's CLI needs no certificate, and older ones read RAY_ADDRESS only.
	if filepath.Base(command[0]) == "ray" {
		if jobsErr != nil {
			return jobsErr
		}
		return p.runChild(ctx, command, env)
	}
	closeClient, clientErr := p.connectClient(ctx, access, dir, o.validity, env)
	switch {
	case jobsErr != nil && clientErr != nil:
		return errors.Join(jobsErr, clientErr)
	case jobsErr != nil:
		p.note("The job API will not work: %v", jobsErr)
	case clientErr != nil:
		p.note("ray.init() will not work: %v", clientErr)
	}
	defer closeClient()
	return p.runChild(ctx, command, env)
}

func (p *plugin) connectClient(ctx context.Context, access *v1alpha1.RayAccess, dir string, validity time.Duration, env map[string]string) (func(), error) {
	issued, err := p.issue(ctx, access, dir, validity)
	if err != nil {
		return func() {}, err
	}
	address, description, closeEndpoint, err := p.cluster(access).RayClient(ctx)
	if err != nil {
		return func() {}, err
	}
	maps.Copy(env, issued.Env)
	env["RAY_ADDRESS"] = address
	p.note("ray:// is reached %s.", description)
	return closeEndpoint, nil
}

func environ(env map[string]string) []string {
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		variables = append(variables, name+"="+env[name])
	}
	return variables
}

// runChild waits for the child whatever signal comes, so that the credentials are removed after it.
func (p *plugin) runChild(ctx context.Context, command []string, env map[string]string) error {
	child := exec.CommandContext(context.WithoutCancel(ctx), command[0], command[1:]...)
	child.Env, child.Stdin, child.Stdout, child.Stderr = append(os.Environ(), environ(env)...), p.In, p.Out, p.ErrOut
	// The terminal sends Ctrl-C to the child itself.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP)
	defer close(signals)
	defer signal.Stop(signals)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err := child.Start(); err != nil {
		return err
	}
	go func() {
		for received := range signals {
			_ = child.Process.Signal(received)
		}
	}()
	err := child.Wait()
	ended, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, ok := ended.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitCode(128 + int(status.Signal()))
	}
	return exitCode(ended.ExitCode())
}
