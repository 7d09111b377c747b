package rayspec

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var (
	rayStart  = regexp.MustCompile(`\bray\s+start\b`)
	startFlag = regexp.MustCompile(`--([a-z-]+)[=\s]["']?((?:\$\([^)]*\)|[^\s"';&|-])(?:\$\([^)]*\)|[^\s"';&|])*)`)
)

// CommandParams returns the flags that this package reads of a `ray start` in a container's own command, or nil if it
// has none. KubeRay then adds no command of its own, so rayStartParams say nothing about that container.
func CommandParams(container *corev1.Container) map[string]string {
	command := strings.Join(slices.Concat(container.Command, container.Args), " ")
	start := rayStart.FindStringIndex(command)
	if start == nil {
		return nil
	}
	params := map[string]string{}
	for rest := command[start[1]:]; ; {
		match := startFlag.FindStringSubmatchIndex(rest)
		if match == nil {
			return params
		}
		if name := rest[match[2]:match[3]]; slices.Contains(readParams, name) {
			params[name] = clip(rest[match[4]:match[5]])
		}
		rest = rest[match[1]:]
	}
}

// trimCommand returns the shortest command with the same CommandParams.
func trimCommand(container *corev1.Container) []string {
	params := CommandParams(container)
	if params == nil {
		return nil
	}
	command := "ray start"
	for _, name := range slices.Sorted(maps.Keys(params)) {
		command += " --" + name + "=" + params[name]
	}
	return []string{command}
}

// AllParams returns the group's rayStartParams, and those of each `ray start` in its containers' commands.
func (g Group) AllParams() []map[string]string {
	all := []map[string]string{g.Params}
	for i := range g.Pod.Containers {
		if params := CommandParams(&g.Pod.Containers[i]); params != nil {
			all = append(all, params)
		}
	}
	return all
}
