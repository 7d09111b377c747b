package sameuser

import (
	"context"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// established is a socket's state in /proc. In later states it shows root as its owner, whoever made it.
const established = 1

// procReadings allows for a socket that is skipped, since the kernel's list may change while it is read.
const procReadings = 3

// byProc also admits root, who could read our credentials anyway, and whose programs forward ports under WSL.
func byProc(_ context.Context, peer, local netip.AddrPort) bool {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return false
	}
	is := func(address netip.AddrPort, ip net.IP, port uint64) bool {
		return port == uint64(address.Port()) && ip.Equal(address.Addr().AsSlice())
	}
	for range procReadings {
		// A program with an IPv6 socket may call an IPv4 address too.
		for _, read := range []func() (procfs.NetTCP, error){proc.NetTCP, proc.NetTCP6} { //nolint:staticcheck // Its successor needs netlink, which many containers forbid.
			sockets, _ := read()
			for _, socket := range sockets {
				if is(peer, socket.LocalAddr, socket.LocalPort) && is(local, socket.RemAddr, socket.RemPort) {
					return socket.St == established && (socket.UID == 0 || socket.UID == uint64(os.Geteuid())) //nolint:gosec // It is not negative.
				}
			}
		}
	}
	return false
}

// byLsof is for macOS, which has no /proc and ships that program.
func byLsof(ctx context.Context, peer, local netip.AddrPort) bool {
	listed, _ := exec.CommandContext(ctx, "/usr/sbin/lsof", "-nP", "-Fn", "-a", "-u", strconv.Itoa(os.Geteuid()), "-iTCP@"+peer.String()).Output()
	return slices.Contains(strings.Fields(string(listed)), "n"+peer.String()+"->"+local.String())
}
