package doctor

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/endpoint"
	"github.com/rayguard/rayguard/internal/plugin/keymaker"
	"github.com/rayguard/rayguard/internal/plugin/whocan"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

// credential finds out what the plugin would use. It tries a key only as a dry run.
func (d *Doctor) credential(ctx context.Context) Result {
	whyAKey := "The plugin would send no token of yours to this proxy"
	if d.PrefersToken(ctx) {
		d.Credential = endpoint.Token
		found, err := d.Find(ctx)
		_, lacksRight := errors.AsType[*connector.Refusal](err)
		if err == nil {
			d.ray = &found.Remote
		}
		switch {
		case err == nil || lacksRight:
			return passed("The proxy accepts your token.")
		case !endpoint.IsUnusableCredential(err):
			return skipped("The proxy cannot be reached, so your token cannot be tried.")
		}
		whyAKey = "The proxy does not accept your token"
	}
	if err := keymaker.Try(ctx, d.Client, d.trialKey(time.Now().Add(time.Minute))); err != nil {
		return failed(err.Error(), "%s, and no key can be made.", whyAKey)
	}
	return passed("%s, so it makes a short-lived key.", whyAKey)
}

func (d *Doctor) trialKey(expires time.Time) *v1alpha1.RayAccessKey {
	target := names.Target{Namespace: d.Namespace, Resource: names.RayClusters, Name: "doctor"}
	key := keymaker.New("", target, []v1alpha1.KeyAccess{v1alpha1.KeyRead}, expires)
	key.GenerateName = accesskey.TemporaryPrefix
	key.Spec.SecretHash = accesskey.Hash("")
	return key
}

func (d *Doctor) rights(ctx context.Context) Result {
	words := map[v1alpha1.KeyAccess]string{
		v1alpha1.KeyRead: "read the dashboard",
		v1alpha1.KeyRun:  "run code",
		v1alpha1.KeyApp:  "call published ports",
	}
	var held []string
	for _, access := range []v1alpha1.KeyAccess{v1alpha1.KeyRead, v1alpha1.KeyRun, v1alpha1.KeyApp} {
		allowed, err := whocan.CallerMay(ctx, d.Client, d.Namespace, whocan.ObjectsOf(d.Access, ""), access)
		if err != nil {
			return unreadable("your own rights", err)
		}
		if allowed {
			held = append(held, words[access])
		}
	}
	user := endpoint.UserName(ctx, d.Client)
	if held == nil {
		target := names.Target{Namespace: d.Namespace, Resource: names.RayClusters, Name: d.Access.Name}
		return failed(connector.GrantAdvice(target, user, v1alpha1.KeyRead), "You are %s, and have no right to %s.", user, d.Access.Name)
	}
	return passed("You are %s. On %s you may: %s.", user, d.Access.Name, strings.Join(held, ", "))
}
