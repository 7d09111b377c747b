package render

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// env passes on the cluster's HTTP proxy, which only sign-in uses.
func (p Proxy) env() []corev1.EnvVar {
	if p.signIn() == "" {
		return nil
	}
	variables := p.operator.ProxyEnv
	hasOwnProxy := slices.ContainsFunc(variables, func(v corev1.EnvVar) bool { return v.Name != "NO_PROXY" })
	if !hasOwnProxy && len(p.settings.HTTPProxy.Env) > 0 {
		variables = p.settings.HTTPProxy.Env
	}
	return slices.Clone(variables)
}

// httpProxyCA does not depend on the variables, since an HTTP proxy may intercept traffic without any.
func (p Proxy) httpProxyCA() string {
	if p.signIn() == "" {
		return ""
	}
	return p.settings.HTTPProxy.TrustedCA
}
