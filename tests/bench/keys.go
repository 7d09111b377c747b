package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/keymaker"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// measureKeys compares a key with a cached token, on a published port whose namespace has as many keys as it may.
func measureKeys(ctx context.Context) error {
	model, port := startUpstream()
	defer model.Close()
	return withModel(ctx, 1, port, func(f *fleet, proxy *harness.Proxy, url string) error {
		token, err := harness.NewUser(ctx, f.Client, namespaceOf(0), "caller", "rayguard-app-user")
		if err != nil {
			return err
		}
		before := memoryMiB(proxy.PID(), "RssAnon")
		config := rest.AnonymousClientConfig(f.Config)
		config.BearerToken = token
		secret, err := createKeys(ctx, config, accesskey.MaxPerNamespace)
		if err := errors.Join(err, f.waitForKeys(ctx)); err != nil {
			return err
		}
		summary.add("MiB that 10,000 keys add to a Shared proxy", memoryMiB(proxy.PID(), "RssAnon")-before)

		withToken, withKey := proxy.HTTP, new(*proxy.HTTP)
		credentials := map[*http.Client]string{withToken: token, withKey: secret}
		prompt := strings.Repeat("x", 1024)
		rates, err := throughputs(ctx, []*http.Client{withToken, withKey}, func(c *http.Client) error {
			return call(ctx, c, http.MethodPost, url, credentials[c], prompt)
		})
		if err != nil {
			return err
		}
		summary.add("requests a second with a key", rates[1])
		summary.add("the same in per cent of a cached token's", 100*rates[1]/rates[0])
		return nil
	})
}

// createKeys makes the keys of one user, and returns one secret.
func createKeys(ctx context.Context, config *rest.Config, count int) (secret string, err error) {
	api, err := harness.NewClient(config)
	if err != nil {
		return "", err
	}
	newKey := func(name string) *v1alpha1.RayAccessKey {
		target := names.Target{Namespace: namespaceOf(0), Resource: names.RayClusters, Name: "model"}
		key := keymaker.New(name, target, []v1alpha1.KeyAccess{v1alpha1.KeyApp}, time.Now().Add(time.Hour))
		key.Spec.SecretHash = accesskey.Hash(name)
		key.Spec.Limits = v1alpha1.KeyLimits{RequestsPerMinute: math.MaxInt32, OpenRequests: 1000} // Counted, but never reached.
		return key
	}
	var measured *v1alpha1.RayAccessKey
	err = harness.Wait(ctx, time.Minute, func() (err error) {
		measured = newKey("measured")
		secret, err = keymaker.Create(ctx, api, measured)
		return err
	})
	if err != nil {
		return "", err
	}
	return secret, inParallel(ctx, count-1, func(ctx context.Context, i int) error {
		key := newKey(fmt.Sprint("key-", i))
		key.Spec.Creator = measured.Spec.Creator.DeepCopy()
		return api.Create(ctx, key)
	})
}

// waitForKeys waits until the operator has accepted them all.
func (f *fleet) waitForKeys(ctx context.Context) error {
	return harness.Wait(ctx, 10*time.Minute, func() error {
		var keys v1alpha1.RayAccessKeyList
		err := f.Client.List(ctx, &keys, client.InNamespace(namespaceOf(0)))
		isPending := func(key v1alpha1.RayAccessKey) bool { return !key.Status.CreatorVerified }
		return errors.Join(err, testenv.Expect("a key is pending", slices.ContainsFunc(keys.Items, isPending), false))
	})
}
