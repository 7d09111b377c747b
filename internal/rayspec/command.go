package rayspec

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// maxStarts bounds what a command can make the cache hold.
const maxStarts = 8

var (
	// It ends where the shell's command does.
	rayStart  = regexp.MustCompile(`\bray\s+start\b((?:\$\([^)]*\)|'\{[^']*'|[^;&|\n])*)`)
	startFlag = regexp.MustCompile(`--([a-z-]+)(?:=|\s+)["']?((?:\$\([^)]*\)|[^\s"';&|-])(?:\$\([^)]*\)|[^\s"';&|])*)`)
)

// CommandParams returns the flags that this package reads of each `ray start` in a container's own command. If there
// is one, KubeRay adds no command of its own, so rayStartParams say nothing about that container.
func CommandParams(container *corev1.Container) []map[string]string {
	command := strings.ReplaceAll(strings.Join(slices.Concat(container.Command, container.Args), " "), "\\\n", " ")
	var starts []map[string]string
	for _, start := range rayStart.FindAllStringSubmatch(command, maxStarts) {
		params := map[string]string{}
		for rest := start[1]; ; {
			match := startFlag.FindStringSubmatchIndex(rest)
			if match == nil {
				break
			}
			if name := rest[match[2]:match[3]]; slices.Contains(readParams, name) {
				params[name] = clip(rest[match[4]:match[5]])
			}
			rest = rest[match[1]:]
		}
		starts = append(starts, params)
	}
	return starts
}

// trimCommand returns the shortest command with the same CommandParams.
func trimCommand(container *corev1.Container) (commands []string) {
	for _, params := range CommandParams(container) {
		command := "ray start"
		for _, name := range slices.Sorted(maps.Keys(params)) {
			command += " --" + name + "=" + params[name]
		}
		commands = append(commands, command+";")
	}
	return commands
}

// AllParams returns the group's rayStartParams, and those of each `ray start` in its containers' commands.
func (g Group) AllParams() []map[string]string {
	all := []map[string]string{g.Params}
	for i := range g.Pod.Containers {
		all = append(all, CommandParams(&g.Pod.Containers[i])...)
	}
	return all
}
