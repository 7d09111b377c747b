// Package sidecar is `rayguard connect`, the container that lets a pod reach one Ray cluster under its ServiceAccount.
package sidecar

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"sync"

	"github.com/rayguard/rayguard/internal/shared/connector"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/rayspec"
)

// Run serves until ctx ends.
func Run(ctx context.Context, args []string, log *slog.Logger) error {
	address := func(port int) string { return net.JoinHostPort(names.SidecarAddress, strconv.Itoa(port)) }
	flags := flag.NewFlagSet("rayguard connect", flag.ContinueOnError)
	cluster := flags.String("cluster", "", "the Ray cluster, as NAMESPACE/[rayjob/|rayservice/]NAME")
	domain := flags.String("cluster-domain", names.DefaultClusterDomain, "the DNS domain of Services")
	tokens := flags.String("token-dir", names.SidecarMountPath, "folder with the ServiceAccount's tokens")
	dashboardAddress := flags.String("dashboard-listen", address(rayspec.DefaultDashboardPort), "loopback address for the job API")
	clientAddress := flags.String("client-listen", address(rayspec.DefaultClientPort), "loopback address for ray://")
	probe := flags.Bool("probe", false, "only check that a running sidecar has opened its ports")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *probe {
		return checkListening(ctx, *dashboardAddress)
	}
	target, err := names.ParseTarget(*cluster, "")
	if err != nil {
		return fmt.Errorf("--cluster: %w", err)
	}
	locator, err := newLocator(target, *tokens)
	if err != nil {
		return err
	}
	rayClient, clientErr := listen(ctx, *clientAddress)
	dashboard, dashboardErr := listen(ctx, *dashboardAddress) // Last, since the probe looks at it.
	if err := errors.Join(clientErr, dashboardErr); err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(*dashboardAddress)
	c := &connector.Connector{
		Locate: locator.locate,
		Hosts:  append(target.HeadServiceHosts(*domain), host),
		Report: func(err error) { log.Error("cannot connect", "cluster", target.String(), "error", err) },
	}
	log.Info("serving", "cluster", target.String(), "dashboard", *dashboardAddress, "client", *clientAddress)
	var serving sync.WaitGroup
	serving.Go(func() { c.ServeDashboard(ctx, dashboard) })
	serving.Go(func() { c.ServeClient(ctx, rayClient) })
	serving.Wait()
	return nil
}

func checkListening(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func listen(ctx context.Context, address string) (net.Listener, error) {
	if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
		return nil, fmt.Errorf("whoever reaches %q could use this pod's access to Ray: listen on a loopback address, such as %s:8265",
			address, names.SidecarAddress)
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}
