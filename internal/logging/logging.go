// Package logging sends the logs of rayguard and its libraries to standard error, one JSON object a line.
package logging

import (
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Setup returns the process's logger. LOG_LEVEL=debug adds detail, but never so
// much that client-go would print request bodies, which hold tokens and keys.
func Setup() *slog.Logger {
	level := slog.LevelInfo
	if os.Getenv("LOG_LEVEL") == "debug" {
		level = slog.LevelDebug
	}
	handler := slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level})
	logger := slog.New(handler)
	slog.SetDefault(logger)
	log.SetLogger(logr.FromSlogHandler(handler))
	klog.SetSlogLogger(logger)
	return logger
}
