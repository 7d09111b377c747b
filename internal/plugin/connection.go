package plugin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/endpoint"
	"github.com/rayguard/rayguard/internal/ray/rayaddress"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

func (p *plugin) endpointCluster(access *v1alpha1.RayAccess, o connectOptions) endpoint.Cluster {
	return endpoint.Cluster{
		Config:     p.config,
		Client:     p.client,
		Access:     access,
		Credential: endpoint.Credential(o.credential),
		Direct:     o.direct,
		CAFile:     o.caFile,
		Validity:   cmp.Or(o.validity, defaultValidity),
		Warn:       p.note,
	}
}

// connection serves one cluster on this machine.
type connection struct {
	endpoint.Endpoint
	connector *connector.Connector
	// apps names the published ports that this way reaches.
	apps []string
	// appsUnknown is set if only the proxy can say which there are.
	appsUnknown bool
}

// accessFor returns the RayAccess of the NAME in args. With --address, it returns one that holds only that address.
func (p *plugin) accessFor(ctx context.Context, o connectOptions, args []string) (target string, _ *v1alpha1.RayAccess, _ error) {
	if o.address == "" {
		if err := p.connect(); err != nil {
			return "", nil, err
		}
		access, err := p.access(ctx, args[0])
		return args[0], access, err
	}
	address, err := url.Parse(o.address)
	if err != nil || address.Scheme != "https" || address.Host == "" || address.User != nil || accesskey.IsIn(o.address) {
		return "", nil, usageError{errors.New("--address must be the dashboard's URL, which starts with https:// and holds no secret")}
	}
	if accesskey.NameIn(strings.TrimSpace(os.Getenv(accesskey.EnvKey))) == "" {
		return "", nil, usageError{fmt.Errorf("--address needs a key's secret in the variable %s, as kubectl rayguard key create prints it", accesskey.EnvKey)}
	}
	access := &v1alpha1.RayAccess{}
	access.Name = address.Host
	access.Status.DashboardURL = "https://" + address.Host + strings.TrimSuffix(address.EscapedPath(), "/") // A pasted one names a page.
	return address.Host, access, nil
}

// open finds a way to the cluster. Close the connection when it is no longer needed.
func (p *plugin) open(ctx context.Context, target string, access *v1alpha1.RayAccess, o connectOptions) (*connection, error) {
	cluster := p.endpointCluster(access, o)
	if o.address != "" {
		cluster.Config = &rest.Config{}
		found, err := cluster.WithOwnKey(ctx, strings.TrimSpace(os.Getenv(accesskey.EnvKey)))
		c := p.connectionTo(found)
		c.appsUnknown = true
		return c, err
	}

	cluster.Target, _ = parseTarget(target, access.Namespace) // It was parsed before, to find access.
	found, err := cluster.Find(ctx)
	if err != nil {
		_, refused := errors.AsType[*connector.Refusal](err)
		if !refused && !meta.IsStatusConditionTrue(access.Status.Conditions, v1alpha1.ConditionReady) {
			err = fmt.Errorf("%w\nkubectl rayguard status %s -n %s tells more", err, access.Name, access.Namespace)
		}
		return nil, err
	}
	c := p.connectionTo(found)
	if found.ThroughProxy {
		for _, app := range access.Status.Apps {
			c.apps = append(c.apps, app.Name)
		}
	}
	return c, nil
}

func (p *plugin) connectionTo(found endpoint.Endpoint) *connection {
	return &connection{Endpoint: found, connector: &connector.Connector{
		Locate: func(context.Context) (connector.Remote, error) { return found.Remote, nil },
		Hosts:  []string{"127.0.0.1", "localhost"},
		Report: func(err error) { p.note("kubectl rayguard: %v", err) },
	}}
}

func (c *connection) mayHaveApp(name string) bool {
	return c.appsUnknown || slices.Contains(c.apps, name)
}

// listenLocally takes a free port for 0.
func listenLocally(ctx context.Context, port uint16) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
}

// serveDashboard returns the URL.
func (c *connection) serveDashboard(ctx context.Context, listener net.Listener) string {
	go c.connector.ServeDashboard(ctx, listener)
	return "http://" + listener.Addr().String() + c.connector.PathPrefix
}

// servePrivately returns the variables that lead Ray's clients to the cluster, and a function that stops serving. Other users
// of this machine are kept out of the job API by a random path, and out of ray:// by a socket in a folder that only we can enter.
func (c *connection) servePrivately(ctx context.Context) (env map[string]string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "rayguard-")
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx)) // A child may still need it after Ctrl-C.
	stop = func() {
		cancel()
		_ = os.RemoveAll(dir)
	}
	rayClient, clientErr := new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(dir, "ray.sock"))
	grpc, grpcErr := new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(dir, "grpc.sock"))
	web, webErr := listenLocally(ctx, 0)
	if err := cmp.Or(clientErr, grpcErr, webErr); err != nil {
		stop()
		return nil, nil, fmt.Errorf("%w; set TMPDIR to a folder with a short path", err)
	}
	c.connector.PathPrefix = "/" + rand.Text()
	go c.connector.ServeClient(ctx, rayClient)
	go c.connector.ServeGRPC(ctx, grpc)
	jobAPI := c.serveDashboard(ctx, web)

	env = c.clientEnv(rayClient.Addr().String())
	env[rayaddress.EnvAPIServer] = jobAPI
	env[rayaddress.EnvDashboard] = jobAPI
	if len(c.apps) > 0 || c.appsUnknown {
		env[names.EnvApps] = jobAPI + strings.TrimSuffix(proxyconfig.AppsPrefix, "/")
	}
	if c.mayHaveApp(rayspec.ServeGRPCApp) {
		env[names.EnvGRPC] = "unix:" + grpc.Addr().String()
	}
	return env, stop, nil
}

// clientEnv returns the variables that lead ray:// to socket.
func (c *connection) clientEnv(socket string) map[string]string {
	env := map[string]string{
		rayaddress.EnvAddress: "ray://unix:" + socket,
		rayspec.EnvUseTLS:     "0", // The command credentials may have left it on in this shell.
		rayspec.EnvAuthMode:   authMode(c.TokenMode),
	}
	if c.RayToken != "" || (c.TokenMode && !hasOwnRayToken()) {
		env[rayspec.EnvAuthToken] = cmp.Or(c.RayToken, "added-by-the-proxy") // Ray's clients insist on one.
	}
	return env
}

const envAuthTokenPath = "RAY_AUTH_TOKEN_PATH" //nolint:gosec // A variable's name.

func authMode(tokenMode bool) string {
	if tokenMode {
		return "token"
	}
	return "disabled"
}

// hasOwnRayToken looks where Ray does. A cluster that sets up token mode by hand needs the user's own token.
func hasOwnRayToken() bool {
	home, _ := os.UserHomeDir()
	_, err := os.Stat(filepath.Join(home, ".ray", "auth_token"))
	return err == nil || os.Getenv(rayspec.EnvAuthToken) != "" || os.Getenv(envAuthTokenPath) != ""
}

func (p *plugin) describe(c *connection) {
	p.note("The cluster is reached %s.", c.Description)
	if c.DashboardErr != nil {
		p.note("The job API will not work: %v", c.DashboardErr)
	}
}

func (p *plugin) printExports(env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		p.print("export %s=%s", name, connector.ShellQuote(env[name]))
	}
}
