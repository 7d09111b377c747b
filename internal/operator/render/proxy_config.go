package render

import (
	"cmp"
	"fmt"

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
