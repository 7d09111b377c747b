// Command rayguard is the operator, its proxy and its init container, in one binary.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/rayguard/rayguard/internal/issuecert"
	"github.com/rayguard/rayguard/internal/logging"
	"github.com/rayguard/rayguard/internal/operator"
	"github.com/rayguard/rayguard/internal/proxy"
	"github.com/rayguard/rayguard/internal/version"
)

const usage = `Usage: rayguard COMMAND [FLAGS]

  operator     secure the RayClusters that a RayGuardPolicy selects
  proxy        admit callers to Ray's dashboard by Kubernetes RBAC
  issue-cert   give a Ray pod its certificate
  version      print the version

rayguard COMMAND --help lists a command's flags.`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "rayguard:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("name a command\n\n%s", usage)
	}
	switch args[0] {
	case "operator":
		logging.Setup()
		return operator.Run(ctx, args[1:])
	case "proxy":
		return proxy.Run(ctx, args[1:], logging.Setup())
	case "issue-cert":
		return issuecert.Run(args[1:], os.Stdout)
	case "version":
		fmt.Println(version.String())
	case "help", "--help", "-h":
		fmt.Println(usage)
	default:
		return fmt.Errorf("unknown command %q\n\n%s", args[0], usage)
	}
	return nil
}
