// Package sidecar is `rayguard connect`, the container that lets a pod reach Ray clusters under its ServiceAccount.
package sidecar

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

// Run serves until ctx ends.
func Run(ctx context.Context, args []string, log *slog.Logger) error {
	address := func(port int) string { return net.JoinHostPort(names.SidecarAddress, strconv.Itoa(port)) }
	flags := flag.NewFlagSet("rayguard connect", flag.ContinueOnError)
	clusters := flags.String("clusters", "", "the Ray clusters, each as NAMESPACE/[rayjob/|rayservice/]NAME, separated by commas")
	domain := flags.String("cluster-domain", names.DefaultClusterDomain, "the DNS domain of Services")
	tokens := flags.String("token-dir", names.SidecarMountPath, "folder with the ServiceAccount's tokens")
	dashboardAddress := flags.String("dashboard-listen", address(rayspec.DefaultDashboardPort), "loopback address for the first cluster's job API")
	clientAddress := flags.String("client-listen", address(rayspec.DefaultClientPort), "loopback address for the first cluster's ray://")
	probe := flags.Bool("probe", false, "only check that a running sidecar has opened its ports")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *probe {
		return checkListening(ctx, *dashboardAddress)
	}
	targets, err := names.ParseTargets(*clusters, "")
	if err != nil {
		return fmt.Errorf("--clusters: %w", err)
	}
	var serving sync.WaitGroup
	for i, target := range slices.Backward(targets) { // The probe looks at the first one's job API, so that opens last.
		locator, err := newLocator(target, *tokens, names.SidecarProxyToken(i))
		if err != nil {
			return err
		}
		rayClient, clientErr := listen(ctx, *clientAddress, i)
		dashboard, dashboardErr := listen(ctx, *dashboardAddress, i)
		if err := errors.Join(clientErr, dashboardErr); err != nil {
			return err
		}
		host, _, _ := net.SplitHostPort(dashboard.Addr().String())
		c := &connector.Connector{
			Locate: locator.locate,
			Hosts:  append(target.HeadServiceHosts(*domain), host),
			Report: func(err error) { log.Error("cannot connect", "cluster", target.String(), "error", err) },
		}
		log.Info("serving", "cluster", target.String(), "dashboard", dashboard.Addr().String(), "client", rayClient.Addr().String())
		serving.Go(func() { c.ServeDashboard(ctx, dashboard) })
		serving.Go(func() { c.ServeClient(ctx, rayClient) })
	}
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

// listen opens the port of the target at index, given the address of the first.
func listen(ctx context.Context, address string, index int) (net.Listener, error) {
	first, err := netip.ParseAddrPort(address)
	own := netip.AddrPortFrom(names.AddressOfTarget(first.Addr(), index), first.Port())
	if err != nil || !own.Addr().IsLoopback() {
		return nil, fmt.Errorf("whoever reaches %q could use this pod's access to Ray: listen on a loopback address, such as %s:8265",
			address, names.SidecarAddress)
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", own.String())
}
