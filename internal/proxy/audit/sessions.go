package audit

import (
	"log/slog"
	"net/http"

	"github.com/rayguard/rayguard/internal/proxy/directory"
)

// Session is one ray:// connection.
type Session struct {
	User, Key, Cluster, Peer string
	// Via is tunnel or relay.
	Via string
}

// Open logs the start of a session, and the returned function its end. That is nil if the session must not start.
func (l *Log) Open(s Session) (end func()) {
	start := l.clock.Now()
	if !l.sessionLine(s, opened, slog.Attr{}) {
		return nil
	}
	l.count(directory.VerbWrite, Allowed, http.StatusSwitchingProtocols)
	return func() {
		seconds := int(l.clock.Since(start).Seconds())
		l.sessionLine(s, closed, slog.Int("seconds", seconds))
	}
}

// Refuse counts and logs a session that did not open.
func (l *Log) Refuse(s Session, result Result, reason error) {
	l.count(directory.VerbWrite, result, 0)
	// The limit on lines ignores the user's name, which whoever has the CA's key can choose freely.
	if l.earnsLine(Entry{}, result) {
		l.sessionLine(s, result, slog.String("reason", reason.Error()))
	}
}

func (l *Log) sessionLine(s Session, result Result, detail slog.Attr) (written bool) {
	who := tally{user: s.User, cluster: s.Cluster, verb: directory.VerbWrite, key: s.Key}
	return l.line(who, slog.String("via", s.Via), result.attr(), slog.String("peer", s.Peer), detail)
}
