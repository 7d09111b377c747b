package kubeauth

import (
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// The limits on what callers who are not yet known may cause, for each second. docs/reference/limits.md states them.
const (
	ratePerClientAndCluster = 20
	ratePerClient           = 100
	ratePerPeerAndCluster   = 100
	ratePerPeer             = 500
	burstSeconds            = 5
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
		client, _ := netip.ParseAddr(strings.TrimSpace(last[strings.LastIndexByte(last, ',')+1:]))
		if source.Client = hostNetwork(client); client.Is6() && !client.Is4In6() {
			source.Client, _ = client.Prefix(64) // One machine on the internet may hold all of these.
		}
	}
	return source
}

func hostNetwork(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }

type bucket struct {
	Source
	rate int
	// anyClient sets a peer's total apart from its requests that name no client.
	anyClient bool
}

// throttle keeps one source from using up what others need. A peer can make up
// clients, so it also has totals, which a client behind an honest router cannot reach alone.
type throttle struct {
	mu      sync.Mutex
	buckets *lru.Cache
}

func (t *throttle) allow(source Source, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	var limiters []*rate.Limiter
	for _, key := range []bucket{
		{Source{Peer: source.Peer}, ratePerPeer, true},
		{Source{Peer: source.Peer, Cluster: source.Cluster}, ratePerPeerAndCluster, true},
		{Source{Peer: source.Peer, Client: source.Client}, ratePerClient, false},
		{source, ratePerClientAndCluster, false},
	} {
		cached, _ := t.buckets.Get(key)
		limiter, known := cached.(*rate.Limiter)
		if !known {
			limiter = rate.NewLimiter(rate.Limit(key.rate), key.rate*burstSeconds)
			t.buckets.Add(key, limiter)
		}
		if limiter.TokensAt(now) < 1 {
			return false // A refusal costs the wider buckets nothing.
		}
		limiters = append(limiters, limiter)
	}
	for _, limiter := range limiters {
		limiter.AllowN(now, 1)
	}
	return true
}
