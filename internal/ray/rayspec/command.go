package rayspec

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
)

// maxStarts bounds what a command can make the cache hold.
const maxStarts = 8

// CommandParams returns the flags that this package reads of each `ray start` in a container's own command. If there
// is one, KubeRay adds no command of its own, so rayStartParams say nothing about that container.
func CommandParams(container *corev1.Container) []map[string]string {
	return startParams(commandLine(container))
}

func commandLine(container *corev1.Container) string {
	return strings.Join(slices.Concat(container.Command, container.Args), " ")
}

// startParams reads each byte of line a fixed number of times.
func startParams(line string) []map[string]string {
	if !strings.Contains(line, "start") {
		return nil
	}
	var starts []map[string]string
	words := newShellWords(line)
	previous := ""
	for word, more := words.next(); more && len(starts) < maxStarts; word, more = words.next() {
		if endsInRay(previous) && strings.TrimRight(word, `"')`) == "start" {
			starts = append(starts, readFlags(words))
		}
		previous = word
	}
	return starts
}

// endsInRay also takes a path, and the start of a quoted script.
func endsInRay(word string) bool {
	before, found := strings.CutSuffix(word, "ray")
	last, _ := utf8.DecodeLastRuneInString(before)
	return found && last != '_' && !unicode.IsLetter(last) && !unicode.IsDigit(last)
}

// readFlags reads up to the end of the shell's command.
func readFlags(words *shellWords) map[string]string {
	params := map[string]string{}
	awaitsValue := ""
	for word, more := words.next(); more && word != commandEnd; word, more = words.next() {
		name := awaitsValue
		value := word
		awaitsValue = ""
		if flag, isFlag := strings.CutPrefix(strings.TrimLeft(word, `"'`), "--"); isFlag {
			var hasValue bool
			name, value, hasValue = strings.Cut(flag, "=")
			if !hasValue {
				awaitsValue = name
			}
		}
		value = strings.Trim(value, `"'`)
		if value != "" && slices.Contains(readParams, name) {
			params[name] = clip(value)
		}
	}
	return params
}

// startCommand returns the shortest command with these parameters.
func startCommand(params map[string]string) string {
	var command strings.Builder
	command.WriteString("ray start")
	for _, name := range slices.Sorted(maps.Keys(params)) {
		command.WriteString(" --" + name + "=" + params[name])
	}
	return command.String() + ";"
}

// trimCommand returns the shortest command for which this package gives the same answers as for the container's.
func trimCommand(container *corev1.Container) (commands []string) {
	if !RunsOwnCommand(container) {
		return nil
	}
	line := commandLine(container)
	for _, params := range startParams(line) {
		commands = append(commands, startCommand(params))
	}
	if strings.Contains(line, EnvUseTLS) {
		commands = append(commands, EnvUseTLS)
	}
	if commands == nil {
		return []string{"true"}
	}
	return commands
}

// generatedPrefix is what KubeRay puts before its `ray start`.
var generatedPrefix = regexp.MustCompile(`^ulimit -n [-${}:\w]+; $`)

// RunsOwnCommand reports whether a template's or a pod's container runs anything but the command that KubeRay generates.
func RunsOwnCommand(container *corev1.Container) bool {
	generated := envValue(container, EnvStartCommand)
	if generated == "" || len(container.Args) != 1 {
		return len(container.Command)+len(container.Args) > 0
	}
	prefix, found := strings.CutSuffix(container.Args[0], generated)
	inShell := len(container.Command) == 3 && container.Command[0] == "/bin/bash" && container.Command[2] == "--"
	return !found || !inShell || !generatedPrefix.MatchString(prefix)
}

// CommandMentionsTLS reports whether a container's command names Ray's switch for TLS, and so may turn it off.
func CommandMentionsTLS(container *corev1.Container) bool {
	return strings.Contains(commandLine(container), EnvUseTLS)
}

// CommandDigest is a label value that stands for a container's command.
func CommandDigest(container *corev1.Container) string {
	sum := sha256.Sum256([]byte(commandLine(container)))
	return hex.EncodeToString(sum[:12])
}

// envValue returns the last value of a variable, as the kubelet does.
func envValue(container *corev1.Container, name string) string {
	return lastEnv(container, name).Value
}

func lastEnv(container *corev1.Container, name string) corev1.EnvVar {
	for _, variable := range slices.Backward(container.Env) {
		if variable.Name == name {
			return variable
		}
	}
	return corev1.EnvVar{}
}

// AllParams returns the group's rayStartParams, and those of each `ray start` in its containers' commands.
func (g Group) AllParams() []map[string]string {
	all := []map[string]string{g.Params}
	for i := range g.Pod.Containers {
		all = append(all, CommandParams(&g.Pod.Containers[i])...)
	}
	return all
}
