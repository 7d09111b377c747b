package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// catchSignals is for a command that must clean up before it ends. Everywhere else a signal ends the program at once.
func catchSignals(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}
