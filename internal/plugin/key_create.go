package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/keymaker"
	"github.com/rayguard/rayguard/internal/plugin/whocan"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

const defaultKeyValidity = 30 * day

type keyOptions struct {
	target   string
	access   []string
	validity time.Duration
	limits   v1alpha1.KeyLimits
	service  bool
}

type createdKey struct {
	keyRow
	Secret string `json:"secret"`
	// URL is where the key works. It is empty while the target has no such address.
	URL string `json:"url,omitempty"`
}

func (p *plugin) keyCreateCommand() *cobra.Command {
	var o keyOptions
	command := &cobra.Command{
		Use:   "create KEY --for NAME",
		Short: "Create a key, and print its secret once",
		Long: `Create a key, and print its secret once. Only the secret's hash is stored.

The access Read is for the dashboard, Run for the dashboard, jobs and ray://, and App for
published ports. In a personal key, each works only for as long as you have that right yourself.
A right that you have through a group counts for 12 hours.
A service key has only the access App, and depends on no person.`,
		Example: `  kubectl rayguard key create acme --service --for rayservice/chat --requests-per-minute 600
  kubectl rayguard key create nightly --for demo --access Run --valid-for 24h`,
		Args: cobra.ExactArgs(1),
		RunE: p.online(func(ctx context.Context, args []string) error { return p.createKey(ctx, args[0], o) }),
	}
	flags := command.Flags()
	flags.StringVar(&o.target, "for", "", "what the key opens: a RayCluster's name, rayjob/NAME or rayservice/NAME")
	flags.BoolVar(&o.service, "service", false, "make a key that belongs to the target; you must be allowed to update that")
	flags.StringSliceVar(&o.access, "access", nil, "any of Read, Run and App (default App for a RayService or with --service, else Read)")
	addDurationFlag(command, &o.validity, "valid-for", defaultKeyValidity, "how long the key works")
	flags.Int32Var(&o.limits.RequestsPerMinute, "requests-per-minute", 0,
		"how many requests may start in a minute, on each replica of the proxy")
	flags.Int32Var(&o.limits.OpenRequests, "open-requests", 0, "how many requests may be open at once, on each replica of the proxy")
	p.addOutputFlag(command)
	return command
}

// validate checks the key's name and the options, and returns the access that they ask for.
func (o keyOptions) validate(name string) ([]v1alpha1.KeyAccess, error) {
	switch {
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		return nil, fmt.Errorf("%q cannot name a key: use lower-case letters, digits, dots and dashes", name)
	case accesskey.IsTemporary(name):
		return nil, fmt.Errorf("names that start with %s are for the plugin's own keys: choose another", accesskey.TemporaryPrefix)
	case o.target == "":
		return nil, errors.New("say with --for what the key opens: NAME, rayjob/NAME or rayservice/NAME")
	case o.validity < time.Second:
		return nil, fmt.Errorf("--valid-for is %s: use a time such as 12h or 30d", o.validity)
	case o.limits.RequestsPerMinute < 0 || o.limits.OpenRequests < 0:
		return nil, errors.New("--requests-per-minute and --open-requests cannot be negative: leave them out for no limit")
	}
	wanted := sets.New[v1alpha1.KeyAccess]()
	for _, word := range o.access {
		access, err := parseAccess(word)
		if err != nil {
			return nil, err
		}
		wanted.Insert(access)
	}
	if o.service {
		wanted.Insert(v1alpha1.KeyApp)
	}
	if o.service && wanted.Len() > 1 {
		return nil, errors.New("a service key opens only published ports: leave out --access, or --service")
	}
	return sets.List(wanted), nil
}

func parseAccess(word string) (v1alpha1.KeyAccess, error) {
	for _, access := range []v1alpha1.KeyAccess{v1alpha1.KeyRead, v1alpha1.KeyRun, v1alpha1.KeyApp} {
		if strings.EqualFold(strings.TrimSpace(word), string(access)) {
			return access, nil
		}
	}
	return "", fmt.Errorf("--access has %q: use Read, Run or App", word)
}

func defaultAccess(target names.Target) []v1alpha1.KeyAccess {
	if target.Resource == names.RayServices {
		return []v1alpha1.KeyAccess{v1alpha1.KeyApp}
	}
	return []v1alpha1.KeyAccess{v1alpha1.KeyRead}
}

func (p *plugin) createKey(ctx context.Context, name string, o keyOptions) error {
	wanted, err := o.validate(name)
	if err != nil {
		return usageError{err}
	}
	target, access, err := p.ownTarget(ctx, o.target)
	if errors.Is(err, connector.ErrNoCluster) { // A RayService or RayJob keeps its keys while it is suspended or being corrected.
		target, err = parseTarget(o.target, p.namespace)
		access = &v1alpha1.RayAccess{}
	}
	if err != nil {
		return err
	}
	if len(wanted) == 0 {
		wanted = defaultAccess(target)
	}

	key := keymaker.New(name, target, wanted, time.Now().Add(o.validity))
	key.Spec.Limits = o.limits
	key.Spec.Service = o.service
	ctx, stop := catchSignals(ctx) // So that no key is left whose secret nobody has seen.
	defer stop()
	secret, err := keymaker.Create(ctx, p.client, key)
	if err != nil {
		return err
	}
	address, testPath := keyAddress(access, key)
	created := createdKey{keyRow: newKeyRow(key), Secret: secret, URL: address}
	p.note("The key %s gives the access %s to %s until %s. Its secret is shown only now.",
		name, accesskey.FormatAccess(wanted), created.Target, formatTime(created.Expires))
	if o.limits != (v1alpha1.KeyLimits{}) {
		p.note("Each replica of the proxy counts by itself, so the two of a Shared proxy allow up to twice its limits.")
	}
	if !created.StopsAt.IsZero() {
		p.note("%s", created.Problem)
	}
	if pod, _ := accesskey.PodOf(*key.Spec.Creator); pod != "" && !o.service {
		p.note("The key ends with the pod %s, whose token made it. For a key that lasts, use --service.", pod)
	}
	if !o.service {
		p.note("It works only while you have that access yourself.")
		p.warnOfMissingRights(ctx, access, key)
	}
	p.warnOfAddress(address, access)
	return show(p, created, func() {
		p.printExports(map[string]string{accesskey.EnvKey: secret})
		if testPath != "" {
			p.print(`curl -H "Authorization: Bearer $RAYGUARD_KEY" %s`, connector.ShellQuote(address+testPath))
		}
	})
}

// keyAddress returns where a key works, and a path there that is safe to get. The path is empty if there is none.
func keyAddress(access *v1alpha1.RayAccess, key *v1alpha1.RayAccessKey) (address, testPath string) {
	if slices.Contains(key.Spec.Access, v1alpha1.KeyApp) {
		for _, app := range access.Status.Apps {
			switch app.Name {
			case rayspec.ServeApp:
				return app.URL, "/-/routes"
			case rayspec.ServeGRPCApp:
				address = app.URL
			default:
				return app.URL, "/"
			}
		}
	}
	switch {
	case !accesskey.Allows(key.Spec.Access, v1alpha1.KeyRead) || access.Status.DashboardURL == "":
		return address, ""
	case connector.FollowsParent(access, accesskey.TargetOf(key)):
		return access.Status.StableURL, "/api/version"
	default:
		return access.Status.DashboardURL, "/api/version"
	}
}

func (p *plugin) warnOfAddress(address string, access *v1alpha1.RayAccess) {
	parsed, err := url.Parse(address)
	switch {
	case access.Name == "":
		p.note("The target has no cluster now. The key works once it has one, and kubectl rayguard status then shows the address.")
	case err != nil || address == "":
		p.note("The target has no address for this key yet. The access App needs a port in the annotation %s.", rayspec.AnnotationPublish)
	case strings.HasSuffix(parsed.Hostname(), ".svc"):
		p.note("The address works only in pods. Give curl the caBundle of the RayAccess %s with --cacert.", access.Name)
	}
}

func (p *plugin) warnOfMissingRights(ctx context.Context, access *v1alpha1.RayAccess, key *v1alpha1.RayAccessKey) {
	target := accesskey.TargetOf(key)
	objects := whocan.ObjectsOf(access, target.Object())
	for _, wanted := range key.Spec.Access {
		allowed, err := whocan.CallerMay(ctx, p.client, key.Namespace, objects, wanted)
		if err == nil && !allowed {
			right := accesskey.RightFor(wanted)
			p.note("The access %s will not work until you may %s %s/%s yourself.", wanted, right.Verb, target.Resource, right.Subresource)
		}
	}
}
