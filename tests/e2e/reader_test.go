//go:build e2e && matrix

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// reader types the commands of the manual into a shell.
type reader struct {
	stage
	// dir is the working directory, and home holds the shell's variables.
	dir, home string
	// shown is the output that the page shows below a command.
	shown map[string]string
}

// note says what a reader expects or does at a command. Without one, the command must just succeed.
type note struct {
	// at is a part of the command.
	at string
	// skip is why the command cannot run here.
	skip string
	// fillIn has pairs of a placeholder and its value.
	fillIn []string
	// prints is a regular expression.
	prints string
	exits  int
	// repeats is for a command that the reader runs until it gives the right answer.
	repeats bool
	// staysOpen is for a command that the reader ends.
	staysOpen bool
	before    func()
	after     func(output string)
}

var (
	codeBlock    = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	continuation = regexp.MustCompile(`\\\n|(\|)\n`)
	variable     = regexp.MustCompile(`-[a-z2-7]{12}\b|\d[\dms.]*`)
)

// allBlocks returns the text, language and content of each of a page's code blocks.
func (r reader) allBlocks(page string) [][]string {
	text, err := os.ReadFile(filepath.Join(harness.Root(), page))
	r.Must(err)
	return codeBlock.FindAllStringSubmatch(string(text), -1)
}

// blocks returns a page's code blocks in one language.
func (r reader) blocks(page, language string) (found []string) {
	for _, block := range r.allBlocks(page) {
		if block[1] == language {
			found = append(found, block[2])
		}
	}
	return found
}

func (r reader) commands(page string) (found []string) {
	for line := range strings.Lines(continuation.ReplaceAllString(strings.Join(r.blocks(page, "sh"), ""), "$1")) {
		found = append(found, strings.TrimSpace(line))
	}
	return found
}

// reading returns a reader who expects the output that a page shows. A block of text belongs to the last command before it.
func (r reader) reading(page string) reader {
	r.shown = map[string]string{}
	var command string
	for _, block := range r.allBlocks(page) {
		switch content := strings.TrimSpace(block[2]); block[1] {
		case "sh":
			command = content[strings.LastIndexByte(content, '\n')+1:]
		case "text":
			r.shown[command] = content
		}
	}
	return r
}

// hasLinesOf checks that output has each shown line, apart from its numbers and hashes. A page may leave lines out.
func hasLinesOf(shown, output string) error {
	steady := func(line string) string {
		return strings.Join(strings.Fields(variable.ReplaceAllString(line, "#")), " ")
	}
	var printed []string
	for line := range strings.Lines(output) {
		printed = append(printed, steady(line))
	}
	for line := range strings.Lines(shown) {
		if line := steady(line); line != "…" && !slices.Contains(printed, line) {
			return fmt.Errorf("the page shows %q, but the command printed:\n%s", line, output)
		}
	}
	return nil
}

// openShell forgets the variables that earlier commands exported.
func (r reader) openShell() {
	rayEnv, err := harness.RayEnv(r.home)
	r.Must(err)
	goEnv, err := run("", nil, "go", "env")
	r.Must(err)
	ca := os.Getenv("SSL_CERT_FILE")
	variables := slices.Concat(rayEnv, regexp.MustCompile(`(?m)^GO(MOD)?CACHE=.*`).FindAllString(goEnv, -1), []string{
		"PATH=" + strings.Join([]string{r.home, harness.Bin("env", "ray", "bin"), harness.Bin("env", "helm", "bin"), os.Getenv("PATH")}, ":"),
		"KUBECONFIG=" + os.Getenv("KUBECONFIG"),
		"SANDBOX_STATE=" + os.Getenv("SANDBOX_STATE"),
		"SSL_CERT_FILE=" + ca,
		"REQUESTS_CA_BUNDLE=" + ca,
		"LOCALDOMAIN=" + clusterDomain, // As in a pod, names may end in .svc.
		"GOBIN=" + r.home,
		"CGO_ENABLED=0",
		"BIN=" + harness.Bin(),
		"ARCHES=$(go env GOARCH)",
	})
	r.write(r.variables(), "export "+strings.Join(variables, "\nexport "))
}

func (r reader) variables() string { return filepath.Join(r.home, "variables") }

func (r reader) write(path, content string) { r.Must(os.WriteFile(path, []byte(content), 0o600)) }

// enter runs one command, and keeps what it exports.
func (r reader) enter(command string) (output string, status int) {
	script := fmt.Sprintf("source %s\ncd %s\n%s\nstatus=$?\nexport -p >%[1]s\nexit $status", r.variables(), r.dir, command)
	output, err := run("", nil, "env", "-i", "bash", "-o", "pipefail", "-c", script)
	if failure, exited := errors.AsType[*exec.ExitError](err); exited {
		return output, failure.ExitCode()
	}
	r.Must(err)
	return output, 0
}

// do is for a step that a page gives in words.
func (r reader) do(format string, args ...any) string {
	r.T.Helper()
	output, status := r.enter(fmt.Sprintf(format, args...))
	assert.Equal(r.T, status, 0, output)
	return output
}

// follow runs commands in order. Each note must belong to one of them.
func (r reader) follow(commands []string, notes ...note) {
	r.T.Helper()
	assert.Assert(r.T, len(commands) > 0)
	for _, command := range commands {
		var n note
		if len(notes) > 0 && strings.Contains(command, notes[0].at) {
			n = notes[0]
			notes = notes[1:]
		}
		if n.skip != "" {
			r.T.Logf("not run, because %s: %s", n.skip, command)
			continue
		}
		r.typeIn(command, n)
	}
	for _, n := range notes {
		r.T.Errorf("no command has %q", n.at)
	}
}

func (r reader) typeIn(command string, n note) {
	r.T.Helper()
	r.T.Log("$", command)
	command = strings.NewReplacer(n.fillIn...).Replace(command)
	if n.before != nil {
		n.before()
	}
	var output string
	printed := func() error {
		return testenv.Expect(fmt.Sprintf("%s\nhas %q", output, n.prints), regexp.MustCompile(n.prints).MatchString(output), true)
	}
	attempt := func() error {
		var status int
		output, status = r.enter(command)
		return errors.Join(printed(), hasLinesOf(r.shown[command], output), testenv.Expect(output+"\nthe exit status", status, n.exits))
	}
	switch {
	case n.staysOpen:
		process, err := harness.StartProcess(r.home, "bash", nil, "-c", fmt.Sprintf("source %s\nexec %s", r.variables(), command))
		r.Must(err)
		defer process.Stop()
		r.Must(process.WaitUntil(ctx, patience, func() error {
			output = process.Log()
			return printed()
		}))
	case n.repeats:
		r.Eventually(attempt)
	default:
		assert.Check(r.T, attempt())
	}
	if n.after != nil {
		n.after(output)
	}
}
