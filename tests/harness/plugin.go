package harness

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"os/exec"
	"time"
)

// Plugin is kubectl-rayguard as one user runs it in one namespace.
type Plugin struct {
	Kubeconfig, Namespace string
	// Dir is the working folder, and the home.
	Dir string
	Env []string
	// Program replaces the plugin under test.
	Program string
}

// Outcome is how a run ended.
type Outcome struct {
	Code           int
	Stdout, Stderr string
}

func (p Plugin) program() string {
	return cmp.Or(p.Program, os.Getenv("PLUGIN_BINARY"), Bin("kubectl-rayguard"))
}

func (p Plugin) args(args []string) []string {
	return append([]string{"--kubeconfig=" + p.Kubeconfig, "--namespace=" + p.Namespace}, args...)
}

// Run waits for the plugin to end. The code is -1 if it did not start.
func (p Plugin) Run(ctx context.Context, args ...string) Outcome {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, p.program(), p.args(args)...)
	command.Dir, command.Stdout, command.Stderr, command.WaitDelay = p.Dir, &stdout, &stderr, 5*time.Second
	command.Env = append([]string{"HOME=" + p.Dir, "TMPDIR=" + p.Dir, "PATH=" + os.Getenv("PATH"), coverageEnv()}, p.Env...)
	if err := command.Run(); command.ProcessState == nil {
		return Outcome{-1, "", err.Error()}
	}
	return Outcome{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Start leaves the plugin running.
func (p Plugin) Start(args ...string) (*Process, error) {
	return StartProcess(p.Dir, p.program(), p.Env, p.args(args)...)
}
