package render

import (
	"cmp"
	"fmt"

	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

func (p Proxy) config() proxyconfig.Config {
	limits := p.resources().Limits
	config := proxyconfig.Config{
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
		config.OIDC = proxyconfig.OIDC{
			Issuer:         oidc.Issuer,
			Scopes:         oidc.Scopes,
			UsernameClaim:  cmp.Or(oidc.UsernameClaim, "email"),
			UsernamePrefix: oidc.UsernamePrefix,
			GroupsClaim:    cmp.Or(oidc.GroupsClaim, "groups"),
			GroupsPrefix:   oidc.GroupsPrefix,
			Parameters:     oidc.AuthorizationParameters,
			ExtraClaims:    oidc.ExtraClaims,
		}
		if oidc.Scopes == nil {
			config.OIDC.Scopes = []string{"email", "profile"}
		}
	}
	return config
}
