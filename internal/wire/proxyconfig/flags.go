package proxyconfig

import (
	"errors"
	"flag"
	"fmt"
	"net/url"
	"strings"
)

// list is a flag whose items are separated by commas.
type list struct{ items *[]string }

func (l list) String() string {
	if l.items == nil {
		return ""
	}
	return strings.Join(*l.items, ",")
}

func (l list) Set(value string) error {
	*l.items = strings.Split(value, ",")
	return nil
}

// pairs is a flag that is written as a URL's query.
type pairs struct{ items *map[string]string }

func (p pairs) String() string {
	query := url.Values{}
	if p.items != nil {
		for key, value := range *p.items {
			query.Set(key, value)
		}
	}
	return query.Encode()
}

func (p pairs) Set(value string) error {
	query, err := url.ParseQuery(value)
	*p.items = map[string]string{}
	for key := range query {
		(*p.items)[key] = query.Get(key)
	}
	return err
}

// flags binds c's fields without changing them, so that it serves both Parse and Args.
func (c *Config) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("rayguard proxy", flag.ContinueOnError)
	text := func(field *string, name, usage string) { flags.StringVar(field, name, *field, usage) }
	text(&c.Listen, "listen", "address for users")
	text(&c.AdminListen, "admin-listen", "address for /healthz and /metrics")
	text(&c.RelayListen, "relay-listen", "address for TLS passthrough routes")
	text(&c.PublicListen, "public-listen", "Shared: address for a load balancer, which shows public.crt")
	flags.BoolVar(&c.PublicRelay, "public-relay", c.PublicRelay, "Shared: that address also serves the relay")
	text(&c.SecretsDir, "secrets-dir", "folder with tls.crt, tls.key and cookie.key")
	text(&c.SignOutURL, "sign-out-url", "where a user can also sign out of the single sign-on")
	flags.DurationVar(&c.Drain, "drain", c.Drain, "how long to keep accepting connections after SIGTERM")
	flags.DurationVar(&c.ShutdownTimeout, "shutdown-timeout", c.ShutdownTimeout, "how long open answers may go on after that")
	flags.DurationVar(&c.OutageGrace, "api-outage-grace", c.OutageGrace, "how long an allowed caller stays allowed while reviews fail")
	flags.Int64Var(&c.MemoryLimit, "memory-limit", c.MemoryLimit, "the container's memory limit in bytes, or 0 for none")
	flags.BoolVar(&c.HideSecrets, "hide-secrets", c.HideSecrets, "Dedicated: mask runtime_env for callers who may only read")
	text(&c.TLS.MinVersion, "tls-min-version", "lowest TLS version, such as VersionTLS13")
	flags.Var(list{items: &c.TLS.Ciphers}, "tls-ciphers", "cipher suites, by OpenSSL name")
	flags.Var(list{items: &c.TLS.Groups}, "tls-groups", "key exchange groups")
	text(&c.Cluster, "cluster", "Dedicated: the RayCluster, as NAMESPACE/NAME")
	text(&c.Parent, "parent", "Dedicated: its parent, as rayjobs/NAME or rayservices/NAME")
	text(&c.Upstream, "upstream", "Dedicated: the dashboard's HOST:PORT")
	flags.BoolVar(&c.UpstreamTLS, "upstream-tls", c.UpstreamTLS, "Dedicated: that port demands a certificate from the cluster's CA")
	text(&c.ClientUpstream, "client-upstream", "Dedicated: the client port's HOST:PORT")
	flags.BoolVar(&c.ClientTLS, "client-tls", c.ClientTLS, "Dedicated: the client port demands a certificate from the cluster's CA")
	text(&c.RelayHost, "relay-host", "Dedicated: the host name of the passthrough route")
	flags.Var(list{items: &c.Hosts}, "hosts", "Dedicated: the host names to answer to. Shared: the names of its own Service")
	text(&c.Name, "name", "Shared: the value of the sites' rayguard.io/proxy label")
	text(&c.Namespace, "namespace", "Shared: the sites' namespace")
	text(&c.HomeHost, "home-host", "Shared: the host of the home page")
	text(&c.LogsURL, "logs-url", "Shared: a link to the log store, with {namespace}, {kind}, {name} and {cluster}")
	text(&c.Archive.Endpoint, "archive-endpoint", "Shared: the URL of an S3 server")
	text(&c.Archive.Bucket, "archive-bucket", "Shared: the bucket there")
	text(&c.Archive.Prefix, "archive-prefix", "Shared: a folder in it")
	text(&c.Archive.SecretName, "archive-secret", "Shared: the Secret whose keys are among the files, if not the pod's own identity")
	text(&c.SignIn, "sign-in", "browser sign-in: openshift or oidc")
	text(&c.PublicPort, "public-port", "the port in browsers' URLs, if not 443")
	text(&c.CallbackHost, "callback-host", "the host in the redirect URI")
	text(&c.ClientID, "client-id", "the OAuth client's ID")
	text(&c.OIDC.Issuer, "oidc-issuer", "the provider's issuer URL")
	flags.Var(list{items: &c.OIDC.Scopes}, "oidc-scopes", "scopes beside openid")
	text(&c.OIDC.UsernameClaim, "oidc-username-claim", "the claim with the user's name")
	text(&c.OIDC.UsernamePrefix, "oidc-username-prefix", "put before the user's name")
	text(&c.OIDC.GroupsClaim, "oidc-groups-claim", "the claim with the user's groups")
	text(&c.OIDC.GroupsPrefix, "oidc-groups-prefix", "put before each group")
	flags.Var(pairs{items: &c.OIDC.Parameters}, "oidc-parameters", "more parameters for the authorization request, written as a URL's query")
	flags.Var(pairs{items: &c.OIDC.ExtraClaims}, "oidc-extra-claims", "the claim for each of the user's extra values, written as a URL's query")
	return flags
}

// Args returns the flags that Parse turns back into c.
func (c Config) Args() []string {
	var args []string
	c.flags().VisitAll(func(f *flag.Flag) {
		_, isSwitch := f.Value.(interface{ IsBoolFlag() bool })
		value := f.Value.String()
		isOff := isSwitch && value == "false"
		if value != "" && !isOff {
			args = append(args, "--"+f.Name+"="+value)
		}
	})
	return args
}

// Parse reads a command line.
func Parse(args []string) (Config, error) {
	c := Config{
		Listen:          fmt.Sprintf(":%d", Port),
		AdminListen:     fmt.Sprintf(":%d", AdminPort),
		ShutdownTimeout: DefaultShutdownTimeout,
	}
	if err := c.flags().Parse(args); err != nil {
		return c, err
	}
	servesDashboard := c.Upstream != "" && len(c.Hosts) > 0
	servesOneCluster := strings.Contains(c.Cluster, "/") && (c.RelayHost != "" || servesDashboard)
	switch {
	case c.SecretsDir == "":
		return c, errors.New("set --secrets-dir to the folder with tls.crt and tls.key")
	case (c.Name == "" || c.Namespace == "") && !servesOneCluster:
		return c, errors.New("set --cluster=NAMESPACE/NAME, --upstream and --hosts for one cluster, or --name and --namespace for many")
	case c.SignIn != "" && c.SignIn != SignInOpenShift && c.SignIn != SignInOIDC:
		return c, fmt.Errorf("--sign-in is %q: use openshift or oidc", c.SignIn)
	case c.SignIn != "" && (c.CallbackHost == "" || c.ClientID == ""):
		return c, errors.New("--sign-in needs --callback-host and --client-id")
	}
	return c, nil
}
