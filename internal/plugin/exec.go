package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayaddress"
	"github.com/rayguard/rayguard/internal/shared/names"
)

func (p *plugin) execCommand() *cobra.Command {
	var o connectOptions
	command := &cobra.Command{
		Use:   "exec (NAME | --address URL) -- COMMAND [ARGS]",
		Short: "Run a local command that is connected to a cluster",
		Long: `Run a local command that is connected to a cluster.

Its RAY_* variables make ray.init(), JobSubmissionClient(), ray job, the state CLI and
Serve's CLI reach the cluster with your credentials.
A published port is at $RAYGUARD_APPS_URL/NAME, and Serve's gRPC port at $RAYGUARD_GRPC_ADDRESS.
The connection ends with the command.

It refuses a command that names another cluster's address.`,
		Example: `  kubectl rayguard exec demo -- ray job submit --working-dir . -- python train.py
  kubectl rayguard exec demo -- python train.py
  RAYGUARD_KEY=rayguard_ci_… kubectl rayguard exec --address https://DASHBOARD -- python train.py`,
		Args: func(command *cobra.Command, args []string) error {
			dash := command.ArgsLenAtDash()
			if dash < 0 || dash == len(args) {
				return errors.New("give a NAME, then --, then the command")
			}
			return o.takesName(command, args[:dash])
		},
		ValidArgsFunction: p.completeCluster,
		RunE: func(command *cobra.Command, args []string) error {
			dash := command.ArgsLenAtDash()
			return p.exec(command.Context(), o, args[:dash], args[dash:])
		},
	}
	o.addFlags(command)
	o.addValidityFlag(command, "the life of the client certificate that --direct uses for ray://")
	return command
}

func (p *plugin) exec(ctx context.Context, o connectOptions, args, command []string) error {
	p.needs = v1alpha1.KeyRun
	target, access, err := p.accessFor(ctx, o, args)
	if err != nil {
		return err
	}
	if err := refuseOtherCluster(command, access); err != nil {
		return err
	}
	isRayCLI := filepath.Base(command[0]) == "ray"
	if isRayCLI {
		if err := refuseGCSCommand(command[1:], access); err != nil {
			return err
		}
	}
	c, err := p.open(ctx, target, access, o)
	if err != nil {
		return err
	}
	defer c.Close()
	if isRayCLI && c.DashboardErr != nil {
		return c.DashboardErr
	}
	ctx, stopCatching := catchSignals(ctx)
	defer stopCatching()
	env, stop, err := c.servePrivately(ctx)
	if err != nil {
		return err
	}
	defer stop()
	if isRayCLI { // Older versions of Ray read no other variable.
		env[rayaddress.EnvAddress] = env[rayaddress.EnvAPIServer]
	}
	p.describe(c)
	return p.runChild(ctx, command, env)
}

// refuseOtherCluster finds an address that our variables would replace with that of the cluster in access.
func refuseOtherCluster(command []string, access *v1alpha1.RayAccess) error {
	cluster := names.Target{Namespace: access.Namespace, Resource: names.RayClusters, Name: access.Name}
	owner, _ := names.ParseTarget(access.Status.ActiveFor, access.Namespace)
	internal, _ := url.Parse(access.Status.InternalURL)
	for _, host := range rayaddress.InCommand(command) {
		// A Shared proxy's host is the same for all clusters.
		isInternal := internal != nil && host == internal.Host && strings.Contains(strings.Join(command, " "), access.Status.InternalURL)
		isGiven := strings.HasPrefix(access.Status.DashboardURL+"/", "https://"+host+"/") && strings.Contains(strings.Join(command, " "), access.Status.DashboardURL)
		if !rayaddress.IsOf(host, cluster) && !rayaddress.IsOf(host, owner) && !isInternal && !isGiven {
			return usageError{fmt.Errorf("the command names %s, but exec would send its jobs to %s: "+
				"remove that address, and give exec the NAME of the cluster that you mean", host, access.Name)}
		}
	}
	return nil
}

// runChild waits for the child whatever signal comes, so that the connection outlasts it.
func (p *plugin) runChild(ctx context.Context, command []string, env map[string]string) error {
	child := exec.CommandContext(context.WithoutCancel(ctx), command[0], command[1:]...)
	child.Env = os.Environ()
	for name, value := range env {
		child.Env = append(child.Env, name+"="+value)
	}
	child.Stdin = p.In
	child.Stdout = p.Out
	child.Stderr = p.ErrOut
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
