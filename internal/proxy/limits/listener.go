package limits

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"sync"
)

// What a connection is taken to cost while it carries no request that was allowed.
const (
	connectionCost = 48 << 10
	// A header of five bytes takes a hundred once it is parsed.
	costPerByteRead   = 20
	maxConnectionCost = connectionCost + costPerByteRead*HeaderBytes
)

// Listener bounds the memory that callers can hold without any right. Past
// its budget it closes the oldest such connection of the peer that holds the most.
// Refusing new ones instead would let a few slow callers shut everyone out.
type Listener struct {
	net.Listener
	budget int64

	mu    sync.Mutex
	used  int64
	peers map[string]*peerConnections
}

type peerConnections struct {
	used int64
	// waiting holds *connection, the oldest first.
	waiting list.List
}

type connection struct {
	net.Conn
	listener *Listener
	peer     string
	// ended is done once the connection is closed.
	ended context.Context
	end   func()

	// The listener's lock guards these. place is nil while the connection is not counted.
	place  *list.Element
	cost   int64
	closed bool
	// allowed counts its open requests that were allowed. HTTP/2 has several at once.
	allowed int
}

// NewListener lets connections without a right hold at most budget bytes.
func NewListener(inner net.Listener, budget int64) *Listener {
	return &Listener{Listener: inner, budget: max(budget, 2*maxConnectionCost), peers: map[string]*peerConnections{}}
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	peer, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	c := &connection{Conn: conn, listener: l, peer: peer}
	c.ended, c.end = context.WithCancel(context.Background())
	c.startWaiting()
	return c, nil
}

func (c *connection) startWaiting() {
	l := c.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.closed || c.allowed > 0 {
		return
	}
	l.release(c)
	if l.peers[c.peer] == nil {
		l.peers[c.peer] = &peerConnections{}
	}
	c.place = l.peers[c.peer].waiting.PushBack(c)
	l.charge(c, connectionCost)
}

func (c *connection) Read(buffer []byte) (int, error) {
	count, err := c.Conn.Read(buffer)
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	if c.place != nil {
		c.listener.charge(c, min(int64(count)*costPerByteRead, maxConnectionCost-c.cost))
	}
	return count, err
}

func (c *connection) Close() error {
	c.listener.mu.Lock()
	c.closed = true
	c.listener.release(c)
	c.listener.mu.Unlock()
	c.end()
	return c.Conn.Close()
}

func (l *Listener) charge(c *connection, cost int64) {
	c.cost += cost
	l.peers[c.peer].used += cost
	l.used += cost
	for l.used > l.budget {
		l.evictOne()
	}
}

// evictOne closes the oldest waiting connection of the peer that holds the most.
func (l *Listener) evictOne() {
	var largest *peerConnections
	for _, peer := range l.peers {
		if largest == nil || peer.used > largest.used {
			largest = peer
		}
	}
	oldest := largest.waiting.Front().Value.(*connection)
	oldest.closed = true
	l.release(oldest)
	oldest.end()
	_ = oldest.Conn.Close()
}

func (l *Listener) release(c *connection) {
	if c.place == nil {
		return
	}
	peer := l.peers[c.peer]
	peer.waiting.Remove(c.place)
	peer.used -= c.cost
	if peer.waiting.Len() == 0 {
		delete(l.peers, c.peer)
	}
	l.used -= c.cost
	c.place = nil
	c.cost = 0
}

// accepted returns the Listener's own connection, from below TLS and other wrappers.
func accepted(conn net.Conn) *connection {
	if wrapper, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return accepted(wrapper.NetConn())
	}
	return conn.(*connection)
}

// TrackState counts a connection's age and cost from its last request, since a router reuses one for many callers.
func TrackState(conn net.Conn, state http.ConnState) {
	c := accepted(conn)
	if state == http.StateIdle {
		c.startWaiting()
		return
	}
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	if state == http.StateActive && c.place != nil {
		c.listener.peers[c.peer].waiting.MoveToBack(c.place)
	}
}

// KeepOpen takes a Listener's connection out of its budget, for a request that was allowed. Call done when that has ended.
func KeepOpen(conn net.Conn) (done func()) {
	c := accepted(conn)
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	c.listener.release(c)
	c.allowed++
	return func() {
		c.listener.mu.Lock()
		c.allowed--
		c.listener.mu.Unlock()
		c.startWaiting()
	}
}
