package harness

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	pollInterval = 50 * time.Millisecond
	stopGrace    = 15 * time.Second
	// A program with the race detector would sleep for a second before it exits.
	exitAtOnce = "GORACE=atexit_sleep_ms=0"
)

// Process is a program in a process group of its own, with its output in a file.
type Process struct {
	command *exec.Cmd
	logPath string
	ended   chan struct{}
}

// StartProcess starts path with only env, and logs to a new file in dir.
func StartProcess(dir, path string, env []string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(dir, filepath.Base(path)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &Process{command: exec.Command(path, args...), logPath: log.Name(), ended: make(chan struct{})} //nolint:noctx,gosec // Stop ends it, and the programs are the tests' own.
	p.command.Env, p.command.Stdout, p.command.Stderr = append([]string{"HOME=" + dir, coverageEnv(), exitAtOnce}, env...), log, log
	p.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.command.Start(); err != nil {
		return nil, fmt.Errorf("%w (the Makefile's targets install what they need: run this through one)", err)
	}
	go func() {
		_ = p.command.Wait()
		close(p.ended)
	}()
	return p, nil
}

// coverageEnv tells the programs that make cover builds where to write their counters.
func coverageEnv() string { return "GOCOVERDIR=" + os.Getenv("COVER_DIR") }

// PID is the process's ID.
func (p *Process) PID() int { return p.command.Process.Pid }

// Log returns what the process has printed.
func (p *Process) Log() string {
	content, _ := os.ReadFile(p.logPath)
	return string(content)
}

// Ended reports whether the process has exited.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Stop asks the process to end, and then kills what is left of its group.
func (p *Process) Stop() {
	_ = p.command.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.ended:
	case <-time.After(stopGrace):
	}
	p.Kill()
}

// Kill ends the process group at once.
func (p *Process) Kill() {
	if p.command.SysProcAttr != nil {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL)
		<-p.ended
		p.command.SysProcAttr = nil // The ID may now be someone else's.
	}
}

// WaitUntil is Wait, but gives up when the process ends, and then shows its log.
func (p *Process) WaitUntil(ctx context.Context, timeout time.Duration, check func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.ended:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := Wait(ctx, timeout, check); err != nil {
		log := p.Log()
		return fmt.Errorf("%s did not come up: %w\n%s", filepath.Base(p.command.Path), err, log[max(0, len(log)-4000):])
	}
	return nil
}

// Wait calls check until it returns nil, and otherwise returns its last error.
func Wait(ctx context.Context, timeout time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for interval := pollInterval; ; interval = min(interval*5/4, 10*pollInterval) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-time.After(interval):
		}
	}
}

var handedOut sync.Map

// FreePort returns a loopback port that is free now, and that no earlier call returned. It lies
// below the range that the kernel gives to other sockets, which could else take it in the meantime.
func FreePort() int {
	const first, count = 20000, 12000
	for {
		port := first + rand.IntN(count) //nolint:gosec // No secret.
		if _, taken := handedOut.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

// Loopback is the address of a port on this machine.
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
