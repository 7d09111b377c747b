package render

import (
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// env passes on the cluster's HTTP proxy, which only sign-in uses. Its password stays out of tenants' namespaces.
func (p Proxy) env() []corev1.EnvVar {
	if p.signIn() == "" {
		return nil
	}
	variables := p.operator.ProxyEnv
	hasOwnProxy := slices.ContainsFunc(variables, func(v corev1.EnvVar) bool { return v.Name != "NO_PROXY" })
	if !hasOwnProxy && len(p.settings.HTTPProxy.Env) > 0 {
		variables = p.settings.HTTPProxy.Env
	}
	var env []corev1.EnvVar
	for _, variable := range variables {
		if variable.Name != "NO_PROXY" && p.cluster != nil {
			variable.Value = withoutUserinfo(variable.Value)
		}
		env = append(env, variable)
	}
	return env
}

// httpProxyCA does not depend on the variables, since an HTTP proxy may intercept traffic without any.
func (p Proxy) httpProxyCA() string {
	if p.signIn() == "" {
		return ""
	}
	return p.settings.HTTPProxy.TrustedCA
}

func withoutUserinfo(proxyURL string) string {
	for _, spelling := range []string{proxyURL, "http://" + proxyURL} { // The scheme may be left out.
		if parsed, err := url.Parse(spelling); err == nil && parsed.Host != "" {
			parsed.User = nil
			return parsed.String()
		}
	}
	return ""
}
