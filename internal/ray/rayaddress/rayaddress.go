// Package rayaddress finds the addresses that a command gives to Ray's job client. The variables that
// connect a pod or a command to a cluster outrank those, so a job for another cluster would run on that one.
package rayaddress

import (
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// The variables from which Ray's clients take a cluster's address.
const (
	EnvAddress   = "RAY_ADDRESS"
	EnvAPIServer = "RAY_API_SERVER_ADDRESS"
	EnvDashboard = "RAY_DASHBOARD_ADDRESS"
)

// maxText bounds the work for one command or variable.
const maxText = 256 << 10

const (
	// literalURL does not match a host with a variable in it.
	literalURL = `["']?(?:https?|ray)://([-\w.]+)(?:[:/\s"';)]|$)`
	inCommand  = `[^\n;&|]*?`
)

var (
	// An entrypoint runs on the cluster, without our variables.
	entrypoint = regexp.MustCompile(`(\bray\s+job\s+submit\b` + inCommand + `)\s--\s[^\n;&|]*`)

	jobAddresses = []*regexp.Regexp{
		regexp.MustCompile(`\bray\s+(?:job|list|get|summary)\b` + inCommand + `--address[=\s]+` + literalURL),
		regexp.MustCompile(`JobSubmissionClient\(\s*(?:address\s*=\s*)?` + literalURL),
		regexp.MustCompile(`\b` + EnvAddress + `=` + literalURL),
		regexp.MustCompile(`(?:^|[^-\w.$})])(\w[-\w]*-head-svc(?:\.[-\w]+)*):8265\b`),
	}
)

// InCommand returns the hosts that a program's arguments name for the job client, without those of this machine.
func InCommand(words []string) []string {
	if end := slices.Index(words, "--"); end >= 0 && slices.Contains(words[:end], "submit") {
		words = words[:end]
	}
	return inText(strings.Join(words, " "))
}

// InVariable is InCommand for a variable.
func InVariable(name, value string) []string { return inText(name + "=" + value) }

func inText(text string) (hosts []string) {
	text = strings.ReplaceAll(text[:min(len(text), maxText)], "\\\n", " ")
	text = entrypoint.ReplaceAllString(text, "$1")
	const maxMatches = 64
	for _, pattern := range jobAddresses {
		for _, match := range pattern.FindAllStringSubmatch(text, maxMatches) {
			host := strings.ToLower(strings.TrimSuffix(match[1], "."))
			if host != "localhost" && !net.ParseIP(host).IsLoopback() && !slices.Contains(hosts, host) {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// IsOf reports whether host is one of the names of a cluster, RayJob or RayService.
func IsOf(host string, target names.Target) bool {
	service, rest, _ := strings.Cut(host, ".")
	namespace, _, _ := strings.Cut(rest, ".")
	isHeadService := service == target.Name+"-head-svc" && (namespace == "" || namespace == target.Namespace)
	return isHeadService || service == target.AddressLabel("")
}
