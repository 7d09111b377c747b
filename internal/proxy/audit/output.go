package audit

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"time"
)

var errStalled = errors.New("nothing reads the log")

// Output gives up on a write that hangs, and fails all later ones at once until that has ended.
type Output struct {
	to      io.Writer
	timeout time.Duration

	mu sync.Mutex
	// hanging gets the result of the write that was given up. It is nil if there is none.
	hanging chan error
}

// NewOutput is for standard error, whose reader may stop.
func NewOutput(to io.Writer, timeout time.Duration) *Output { return &Output{to: to, timeout: timeout} }

// Write implements io.Writer.
func (o *Output) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.hanging != nil && len(o.hanging) == 0 {
		return 0, errStalled
	}
	o.hanging = nil

	done := make(chan error, 1)
	line = bytes.Clone(line) // The caller reuses it once we return.
	go func() {
		_, err := o.to.Write(line)
		done <- err
	}()
	select {
	case err := <-done:
		return len(line), err
	case <-time.After(o.timeout):
		o.hanging = done
		return 0, errStalled
	}
}
