// Command rayguard is the operator, its proxy, its sidecars and its init container, in one binary.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rayguard/rayguard/controllers/manager"
	"github.com/rayguard/rayguard/internal/charthooks"
	"github.com/rayguard/rayguard/internal/dashboardtls"
	"github.com/rayguard/rayguard/internal/issuecert"
	"github.com/rayguard/rayguard/internal/proxy"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/version"
	"github.com/rayguard/rayguard/internal/sidecar"
)

const usage = `Usage: rayguard COMMAND [FLAGS]

  operator        secure the RayClusters that a RayGuardPolicy selects
  proxy           admit callers to Ray by Kubernetes RBAC
  connect         let a pod reach a Ray cluster under its ServiceAccount
  issue-cert      give a Ray pod its certificate
  dashboard-tls   put mutual TLS in front of a head's dashboard
  check-uninstall fail while Ray clusters depend on the operator
  apply-crds      update the CRDs before the Helm chart is upgraded
  version         print the version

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
		setUpLogging(os.Stderr)
		return manager.Run(ctx, args[1:])
	case "proxy":
		return proxy.Run(ctx, args[1:], setUpLogging(audit.NewOutput(os.Stderr, limits.AuditTimeout)))
	case "connect":
		return sidecar.Run(ctx, args[1:], setUpLogging(os.Stderr))
	case "dashboard-tls":
		return dashboardtls.Run(ctx, args[1:], setUpLogging(os.Stderr))
	case "issue-cert":
		return issuecert.Run(args[1:], os.Stdout)
	case "check-uninstall":
		return charthooks.CheckUninstall(ctx, args[1:])
	case "apply-crds":
		return charthooks.ApplyCRDs(ctx, args[1:])
	case "version":
		fmt.Println(version.String())
	case "help", "--help", "-h":
		fmt.Println(usage)
	default:
		return fmt.Errorf("unknown command %q\n\n%s", args[0], usage)
	}
	return nil
}

// setUpLogging writes one JSON object a line. LOG_LEVEL=debug adds detail,
// but never so much that client-go would print request bodies, which hold tokens and keys.
func setUpLogging(output io.Writer) *slog.Logger {
	level := slog.LevelInfo
	if os.Getenv("LOG_LEVEL") == "debug" {
		level = slog.LevelDebug
	}
	handler := slog.NewJSONHandler(output, &slog.HandlerOptions{Level: level})
	logger := slog.New(handler)
	slog.SetDefault(logger)
	log.SetLogger(logr.FromSlogHandler(handler))
	klog.SetSlogLogger(logger)
	return logger
}
