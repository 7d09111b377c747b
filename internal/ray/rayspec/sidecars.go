package rayspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var signInPrograms = []string{"oauth2-proxy", "oauth-proxy", "kube-rbac-proxy", "auth-proxy", "oidc-proxy", "oathkeeper", "pomerium"}

// SignsUsersIn reports whether a container is a well-known proxy that asks who is calling.
func SignsUsersIn(container *corev1.Container) bool {
	return slices.ContainsFunc(signInPrograms, func(program string) bool {
		return strings.Contains(container.Name, program) || strings.Contains(container.Image, program)
	})
}

// debugpyPort is the usual one of Python's debugger.
const debugpyPort = 5678

// IsDebuggers reports whether a debugger seems to listen on a port.
func IsDebuggers(port corev1.ContainerPort) bool {
	return port.ContainerPort == debugpyPort || strings.Contains(port.Name, "debug") || strings.Contains(port.Name, "pdb")
}
