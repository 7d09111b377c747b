package rates

import (
	"net/http"
	"net/netip"
	"strings"
)

// Source says where a request comes from and where it goes.
type Source struct {
	Cluster string
	// Peer is at the other end of the connection: often a router. Client is whom Peer says that it serves.
	Peer, Client netip.Prefix
}

// SourceOf reads a request's source. Routers append their caller to X-Forwarded-For, so only its last entry counts.
func SourceOf(r *http.Request, cluster string) Source {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	source := Source{Cluster: cluster, Peer: hostNetwork(peer.Addr())}
	if lists := r.Header["X-Forwarded-For"]; len(lists) > 0 {
		last := lists[len(lists)-1]
		lastEntry := last[strings.LastIndexByte(last, ',')+1:]
		client, _ := netip.ParseAddr(strings.TrimSpace(lastEntry))
		source.Client = hostNetwork(client)
		if client.Is6() && !client.Is4In6() {
			source.Client, _ = client.Prefix(64) // One machine on the internet may hold all of these.
		}
	}
	return source
}

func hostNetwork(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }

// IsPrivate is true of an address that no caller on the internet has.
func IsPrivate(address netip.Addr) bool {
	address = address.Unmap()
	return address.IsPrivate() || !address.IsGlobalUnicast() || carrierRange.Contains(address)
}

var carrierRange = netip.MustParsePrefix("100.64.0.0/10")
