package render

import (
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
		HideSecrets:     p.settings.HideSecrets,
	}
	if p.relays() {
		config.RelayListen = fmt.Sprint(":", proxyconfig.RelayPort)
	}
	if p.hasLoadBalancer() {
		config.PublicListen = fmt.Sprint(":", proxyconfig.PublicPort)
		config.PublicRelay = p.settings.RelaysOnPublicPort()
	}
	if c := p.cluster; c == nil {
		config.Routes = routeResources[p.routeKind()]
		config.EarlierRoutes = p.earlierRouteResources()
		config.Name = p.Name
		config.Namespace = p.Namespace
		config.Hosts = p.serviceNames()
		config.HomeHost = p.homeHost()
		config.PublicPort = publicPort(p.settings)
		config.LogsURL = p.settings.Spec.Dashboard.LogsURL
	} else {
		config.Cluster = c.names().String()
		config.Parent = c.Parent
		config.ClientUpstream = c.clientUpstream()
		config.ClientTLS = c.Encryption.HeadUsesOurTLS()
		config.RelayHost = c.relayHost()
	}
	if c := p.cluster; c != nil && c.WantsDashboard() {
		config.Upstream = c.dashboardUpstream()
		config.UpstreamTLS = c.dashboardTLS()
		config.Hosts = append(p.serviceNames(), "localhost", "127.0.0.1")
		if p.settings.Exposed() {
			config.Hosts = append(config.Hosts, c.DashboardHost())
		}
	}
	if config.SignIn != "" {
		_, config.CallbackHost = p.callback()
		config.SignOutURL = p.settings.SignOutURL
		config.PublicPort = publicPort(p.settings)
		config.ClientID = "system:serviceaccount:" + p.Namespace + ":" + p.Name
	}
	if oidc := p.settings.Spec.Dashboard.OIDC; config.SignIn == proxyconfig.SignInOIDC {
		config.ClientID = oidc.ClientID
		config.OIDC = proxyconfig.OIDC{
			Issuer:         oidc.Issuer,
			Scopes:         oidc.Scopes,
			UsernameClaim:  oidc.UsernameClaim,
			UsernamePrefix: oidc.UsernamePrefix,
			GroupsClaim:    oidc.GroupsClaim,
			GroupsPrefix:   oidc.GroupsPrefix,
			Parameters:     oidc.AuthorizationParameters,
			ExtraClaims:    oidc.ExtraClaims,
		}
	}
	return config
}
