package render

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

func (p Proxy) config() proxyconfig.Config {
	limits := p.resources().Limits
	config := proxyconfig.Config{
		Listen:          fmt.Sprint(":", proxyconfig.Port),
		AdminListen:     fmt.Sprint(":", proxyconfig.AdminPort),
		SecretsDir:      secretsMountPath,
		Drain:           routersCatchUp,
		ShutdownTimeout: p.settings.Drain,
		OutageGrace:     p.settings.OutageGrace,
		TLS:             p.settings.TLSProfile,
		SignIn:          p.signIn(),
		MemoryLimit:     limits.Memory().Value(),
	}
	if p.relays() {
		config.RelayListen = fmt.Sprint(":", proxyconfig.RelayPort)
	}
	p.configure(&config)
	if config.SignIn != "" {
		_, config.CallbackHost = p.callback()
		config.SignOutURL = p.settings.SignOutURL
		config.PublicPort = p.settings.PublicPort()
		config.ClientID = "system:serviceaccount:" + p.Namespace + ":" + p.Name
	}
	if oidc := p.settings.Spec.Dashboard.OIDC; config.SignIn == proxyconfig.SignInOIDC {
		config.ClientID = oidc.ClientID
		config.OIDC = *oidc
		config.OIDC.UsernameClaim = cmp.Or(oidc.UsernameClaim, "email")
		config.OIDC.GroupsClaim = cmp.Or(oidc.GroupsClaim, "groups")
		if oidc.Scopes == nil {
			config.OIDC.Scopes = []string{"email", "profile"}
		}
	}
	return config
}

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
